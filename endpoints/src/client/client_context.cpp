#include "client/client_context.hpp"

#include "client/baton/baton_dialect.hpp"
#include "spark/spark_dialect.hpp"

#include <mutex>

namespace baton::blocks {
namespace {

std::shared_ptr<Executor> threadsOf(RpcEnv& env) {
  const DetachedScope detached;
  return env.currentExecutor();
}

std::shared_ptr<Dialect> sparkDialect(const ClientContext& context, const RpcAddress& peer,
                                      const std::string& executorId) {
  return spark::makeDialect(context.env, peer, context.config.sparkAppId, executorId);
}

}  // namespace

ClientContext::ClientContext(RpcEnv& rpcEnv, BlockTransferConfig settings)
    : env(rpcEnv.share()),
      config(std::move(settings)),
      envThreads(threadsOf(*env)),
      budget(std::make_shared<Budget>(env, config.maxBytesInFlight)),
      watchdog(std::make_shared<Watchdog>(env)),
      retries(env->counter("block_retries", "Times that a fetch or an upload was tried again")),
      failovers(env->counter("block_failovers", "Blocks that were sought at another replica")),
      checksumFailures(env->counter("block_checksum_failures", "Fetched pieces that did not match their checksums")) {}

std::shared_ptr<Dialect> ClientContext::knownDialect(const RpcAddress& peer, const std::string& sparkExecutorId) {
  const std::scoped_lock lock(lock_);
  if (sparkExecutorId.empty()) {
    const auto found = dialects_.find(peer);
    return found != dialects_.end() ? found->second.own : nullptr;
  }
  // Only a shuffle service knows executors, and it has Spark's block protocol even where it is Baton's.
  std::shared_ptr<Dialect>& dialect = dialects_[peer].byExecutor[sparkExecutorId];
  if (dialect == nullptr) dialect = sparkDialect(*this, peer, sparkExecutorId);
  return dialect;
}

std::shared_ptr<Dialect> ClientContext::learnDialect(const RpcAddress& peer, bool speaksBaton) {
  auto made = speaksBaton ? makeBatonDialect(env, peer, config.endpointName) : sparkDialect(*this, peer, {});
  const std::scoped_lock lock(lock_);
  std::shared_ptr<Dialect>& dialect = dialects_[peer].own;
  if (dialect == nullptr) dialect = made;
  return dialect;
}

void ClientContext::forgetDialect(const RpcAddress& peer) {
  std::unique_lock lock(lock_);
  const auto forgotten = dialects_.extract(peer);
  lock.unlock();
}

std::filesystem::path ClientContext::spillDirectory() const {
  return config.spillDirectory.empty() ? std::filesystem::temp_directory_path() : config.spillDirectory;
}

}  // namespace baton::blocks
