#include <baton/endpoints/spark/shuffle_service.hpp>

#include "common_flags.hpp"
#include "subcommands.hpp"

namespace baton::cli {
namespace {

struct ShuffleServiceArguments {
  CommonFlags common;
  ShuffleServiceOptions service;
};

int runShuffleService(const ShuffleServiceArguments& arguments) {
  if (arguments.service.roots.empty()) throw UsageError("--root is required");
  RpcEnvConfig config = arguments.common.config("baton-shuffle-service");
  config.maxChannelFrameSize = std::size_t{32} << 20;  // It takes no uploads.
  config.pollTime = {};  // Reducers ask far ahead, so polling would only take CPU from the executors beside it.
  const std::shared_ptr<ShuffleFiles> files = ShuffleServiceEndpoint::open(arguments.service);
  RpcEnv env(config);
  env.setupEndpoint<ShuffleServiceEndpoint>(ShuffleServiceEndpoint::kName, files);
  return serveUntilSignal(env, arguments.common);
}

}  // namespace

void addShuffleService(Command& baton) {
  const Command command =
      baton.subcommand("shuffle-service", "Take the place of Spark's external shuffle service",
                       "  baton shuffle-service --root /tmp\n"
                       "  baton shuffle-service --root /data1 /data2 --state /var/lib/baton-shuffle \\\n"
                       "      --host 0.0.0.0 --spark-auth --secret-file secret");
  const auto arguments = std::make_shared<ShuffleServiceArguments>();
  ShuffleServiceOptions& service = arguments->service;
  command.repeatedOption("--root", "DIR", "Serve and delete only below these, which hold spark.local.dir (required)",
                         [&service](const std::string& text) { service.roots.emplace_back(parseDirectory(text)); });
  command.option("--state", "DIR", "Keep registrations here, so that running jobs outlast a restart",
                 into(service.stateDirectory, parseDirectory));
  command.option("--index-cache", "SIZE", "The most memory for index files (default 8M)",
                 into(service.indexCacheBytes, parseSize));
  addServerFlags(command, arguments->common, ShuffleServiceEndpoint::kDefaultPort);
  command.action([arguments] { return runShuffleService(*arguments); });
}

}  // namespace baton::cli
