#pragma once

#include <baton/endpoints/block_transfer_service.hpp>
#include <baton/rpc/rpc_env.hpp>

#include "client/budget.hpp"
#include "client/dialect.hpp"
#include "client/watchdog.hpp"

#include <map>

namespace baton::blocks {

/// What the transfers of one BlockTransferService share. Thread-safe.
class ClientContext {
 public:
  ClientContext(RpcEnv& rpcEnv, BlockTransferConfig settings);

  /// How to talk to a peer, or null if that has yet to be found out with `RpcEnv::speaksBaton`.
  [[nodiscard]] std::shared_ptr<Dialect> knownDialect(const RpcAddress& peer, const std::string& sparkExecutorId);
  std::shared_ptr<Dialect> learnDialect(const RpcAddress& peer, bool speaksBaton);
  /// After a failure, since something else may listen there next.
  void forgetDialect(const RpcAddress& peer);

  [[nodiscard]] Duration timeout() const { return config.timeout.value_or(env->config().askTimeout); }
  [[nodiscard]] std::filesystem::path spillDirectory() const;

  const std::shared_ptr<RpcEnv> env;
  const BlockTransferConfig config;
  const std::shared_ptr<Executor> envThreads;
  const std::shared_ptr<Budget> budget;
  const std::shared_ptr<Watchdog> watchdog;
  std::atomic<std::int64_t>& retries;
  std::atomic<std::int64_t>& failovers;
  std::atomic<std::int64_t>& checksumFailures;

 private:
  struct PeerDialects {
    std::shared_ptr<Dialect> own;
    std::map<std::string, std::shared_ptr<Dialect>> byExecutor;
  };

  SpinLock lock_;
  std::unordered_map<RpcAddress, PeerDialects> dialects_;
};

}  // namespace baton::blocks
