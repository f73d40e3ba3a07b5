#include "metric_registry.hpp"

namespace baton::detail {

std::atomic<std::int64_t>& MetricRegistry::counter(const std::string& name, const std::string& help) {
  const std::scoped_lock lock(mutex_);
  Counter& counter = counters_[name];
  counter.help = help;
  return counter.value;
}

std::shared_ptr<void> MetricRegistry::gauge(const std::string& name, const std::string& help,
                                            Function<std::int64_t()> read) {
  auto gauge = std::make_shared<Gauge>(Gauge{name, help, std::move(read)});
  gauges_.add(gauge);
  return gauge;
}

std::vector<Metric> MetricRegistry::read() const {
  std::map<std::string, Metric> byName;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, counter] : counters_) byName[name] = {name, counter.help, true, counter.value};
  }
  for (const auto& gauge : gauges_.living()) {
    byName.try_emplace(gauge->name, Metric{gauge->name, gauge->help}).first->second.value += gauge->read();
  }
  std::vector<Metric> metrics;
  metrics.reserve(byName.size());
  for (auto& [name, metric] : byName) metrics.push_back(std::move(metric));
  return metrics;
}

}  // namespace baton::detail
