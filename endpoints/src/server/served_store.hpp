#pragma once

#include <baton/rpc/rpc_env.hpp>

#include "block_rules.hpp"

namespace baton::blocks {

/// A store and the RpcEnv that serves it, as work on any thread needs them. Thread-safe.
struct ServedStore {
  ServedStore(RpcEnv& rpcEnv, std::shared_ptr<BlockDataManager> blocks)
      : env(rpcEnv.share()),
        store(std::move(blocks)),
        readsAtOnce(store->readsAtOnce()),
        waitsForCommits(env->config().clock != nullptr),
        bytesServed(env->counter("block_served_bytes", "Bytes of blocks read for peers")),
        bytesTaken(env->counter("block_uploaded_bytes", "Bytes of blocks taken from peers")) {}

  /// Runs `work` here if it never waits, and otherwise on the pool.
  template <class Work>
  void run(bool atOnce, Work work) const {
    if (atOnce) {
      work();
    } else {
      env->offload(std::move(work));
    }
  }

  const std::shared_ptr<RpcEnv> env;
  const std::shared_ptr<BlockDataManager> store;
  const bool readsAtOnce;
  /// A stepped clock sees only the RpcEnv's threads, and would run on to a timeout while the store's own was syncing.
  const bool waitsForCommits;
  std::atomic<std::int64_t>& bytesServed;
  std::atomic<std::int64_t>& bytesTaken;
};

}  // namespace baton::blocks
