#include "families.hpp"

#include <baton/base/text.hpp>

#include <algorithm>
#include <map>

namespace baton {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using enum prometheus::MetricType;

/// Gathers figures. One series twice, or one byte out of place, would make Prometheus drop the whole page.
class Page {
 public:
  explicit Page(const std::string& env) : env_(printable(env)) {}

  void add(std::string name, const std::string& help, prometheus::MetricType type, double value, Labels labels = {}) {
    const auto forbidden = [](char c) { return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9'); };
    std::ranges::replace_if(name, forbidden, '_');
    if (!name.starts_with("baton_")) name.insert(0, "baton_");
    if (type == Counter && !name.ends_with("_total")) name += "_total";
    for (auto& label : labels) label.value = printable(label.value);
    labels.insert(labels.begin(), {"env", env_});
    families_.try_emplace(name, Family{help, type}).first->second.series[labels] += value;
  }

  /// Adds one figure of each of `rows`, which differ by the label that `labelOf` gives.
  template <class Row, class Figure>
  void addColumn(const std::vector<Row>& rows, Figure Row::* figure, prometheus::MetricType type,
                 const std::string& name, const std::string& help) {
    for (const Row& row : rows) add(name, help, type, static_cast<double>(row.*figure), {labelOf(row)});
  }

  [[nodiscard]] std::vector<prometheus::MetricFamily> families() const {
    std::vector<prometheus::MetricFamily> result;
    for (const auto& [name, family] : families_) {
      // The serializer does not escape help, where a backslash begins an escape.
      std::string help = printable(family.help);
      std::ranges::replace(help, '\\', '/');
      result.push_back({name, help, family.type, {}});
      for (const auto& [labels, value] : family.series) {
        prometheus::ClientMetric& metric = result.back().metric.emplace_back();
        metric.label = labels;
        metric.counter.value = metric.gauge.value = value;
      }
    }
    return result;
  }

 private:
  struct Family {
    std::string help;
    prometheus::MetricType type;
    std::map<Labels, double> series{};
  };

  static Labels::value_type labelOf(const EndpointStats& endpoint) { return {"endpoint", endpoint.name}; }
  static Labels::value_type labelOf(const PeerStats& peer) { return {"peer", peer.address.toString()}; }

  std::string env_;
  std::map<std::string, Family> families_;
};

}  // namespace

std::vector<prometheus::MetricFamily> toFamilies(const RpcStats& stats) {
  Page page(stats.name);
  page.add("threads", "Threads that run handlers and loops.", Gauge, stats.threads);
  page.add("connections", "Open connections.", Gauge, stats.connections);
  page.add("refused_connections", "Connections refused by a limit or authentication.", Counter,
           stats.refusedConnections);

  const auto& endpoints = stats.endpoints;
  page.addColumn(endpoints, &EndpointStats::inboxDepth, Gauge, "endpoint_inbox_depth", "Work waiting or running.");
  page.addColumn(endpoints, &EndpointStats::handled, Counter, "endpoint_handled", "Messages and callbacks run.");
  page.addColumn(endpoints, &EndpointStats::errors, Counter, "endpoint_errors", "Errors, and asks not taken.");
  page.addColumn(endpoints, &EndpointStats::queueSeconds, Counter, "endpoint_queue_seconds", "Time in the Inbox.");
  page.addColumn(endpoints, &EndpointStats::handlerSeconds, Counter, "endpoint_handler_seconds", "Time running.");

  const auto& peers = stats.peers;
  page.addColumn(peers, &PeerStats::connections, Gauge, "peer_connections", "Open connections.");
  page.addColumn(peers, &PeerStats::sharedMemoryLinks, Gauge, "peer_shared_memory_links", "Those in shared memory.");
  page.addColumn(peers, &PeerStats::bytesSent, Counter, "peer_sent_bytes", "Bytes sent.");
  page.addColumn(peers, &PeerStats::bytesReceived, Counter, "peer_received_bytes", "Bytes received.");
  page.addColumn(peers, &PeerStats::reconnects, Counter, "peer_reconnects", "Connections made again.");
  page.addColumn(peers, &PeerStats::pendingAsks, Gauge, "peer_pending_asks", "Asks that await a reply.");
  page.addColumn(peers, &PeerStats::outboxBytes, Gauge, "peer_outbox_bytes", "Bytes waiting to be sent.");

  for (const Metric& metric : stats.metrics)
    page.add(metric.name, metric.help, metric.counter ? Counter : Gauge, metric.value);
  return page.families();
}

}  // namespace baton
