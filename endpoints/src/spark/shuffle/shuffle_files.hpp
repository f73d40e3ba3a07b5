#pragma once

#include "spark/shuffle/executor_registry.hpp"
#include "spark/shuffle/index_cache.hpp"

namespace baton {

/// What the connections of one shuffle service share. Thread-safe.
class ShuffleFiles {
 public:
  explicit ShuffleFiles(const ShuffleServiceOptions& options)
      : executors(options), indexes(options.indexCacheBytes), sweepInterval(options.sweepInterval) {}

  spark::ExecutorRegistry executors;
  spark::IndexCache indexes;
  const Duration sweepInterval;
  std::atomic<std::int64_t> openStreams{0};
};

}  // namespace baton
