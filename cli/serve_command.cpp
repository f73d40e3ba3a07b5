#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/block_transfer_endpoint.hpp>

#include "common_flags.hpp"
#include "subcommands.hpp"

namespace baton::cli {
namespace {

constexpr int kServePort = 7070;

struct ServeArguments {
  CommonFlags common;
  BlockManagerConfig store;
};

int serve(const ServeArguments& arguments) {
  if (arguments.store.diskQuota && arguments.store.directory.empty()) throw UsageError("--disk-quota needs --dir");
  const RpcEnvConfig config = arguments.common.config("baton-serve");
  // Before listening, so that no client meets a server without its endpoint.
  const std::shared_ptr<BlockManager> store = BlockManager::open(arguments.store);
  RpcEnv env(config);
  env.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, store);
  return serveUntilSignal(env, arguments.common);
}

}  // namespace

void addServe(Command& baton) {
  const Command command = baton.subcommand("serve", "Keep blocks for Baton and Spark clients",
                                           "  baton serve --dir blocks --port 7070\n"
                                           "  baton serve --memory-quota 1.5GiB\n"
                                           "  baton serve --dir blocks --host 0.0.0.0 --secret-file secret");
  const auto arguments = std::make_shared<ServeArguments>();
  command.option("--dir", "DIR", "Keep blocks durably here; without it, only in memory",
                 into(arguments->store.directory, parseDirectory));
  command.option("--memory-quota", "SIZE", "Refuse blocks beyond this much memory (default half of it)",
                 into(arguments->store.memoryQuota, parseSize));
  command.option("--disk-quota", "SIZE", "Refuse blocks beyond this much disk, such as 512M or 1.5TiB",
                 into(arguments->store.diskQuota, parseSize));
  addServerFlags(command, arguments->common, kServePort);
  command.action([arguments] { return serve(*arguments); });
}

}  // namespace baton::cli
