#pragma once

#include <baton/base/function.hpp>
#include <baton/rpc/stats.hpp>

#include "weak_set.hpp"

#include <atomic>
#include <map>

namespace baton::detail {

/// The counters and gauges that endpoints and libraries publish. Thread-safe.
class MetricRegistry {
 public:
  std::atomic<std::int64_t>& counter(const std::string& name, const std::string& help);
  std::shared_ptr<void> gauge(const std::string& name, const std::string& help, Function<std::int64_t()> read);
  /// By name.
  [[nodiscard]] std::vector<Metric> read() const;

 private:
  struct Counter {
    std::string help;
    std::atomic<std::int64_t> value{0};
  };
  struct Gauge {
    std::string name;
    std::string help;
    Function<std::int64_t()> read;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Counter> counters_;
  WeakSet<Gauge> gauges_;
};

}  // namespace baton::detail
