#pragma once

#include "spark/shuffle/shuffle_files.hpp"

namespace baton::spark {

/// A shuffle service's counters, which `env` publishes from the time that one of these is first made.
struct ShuffleCounters {
  explicit ShuffleCounters(RpcEnv& env);

  std::atomic<std::int64_t>& bytesServed;
  std::atomic<std::int64_t>& failedChunks;
};

/// Answers what a Spark client asks of a shuffle service on `channel`. Each request is answered before the next is
/// taken, waiting for the disk if need be, so it belongs in a concurrent endpoint.
std::unique_ptr<ChannelHandler> serveShuffle(RpcEndpoint& endpoint, std::shared_ptr<ShuffleFiles> files,
                                             const Channel& channel);

}  // namespace baton::spark
