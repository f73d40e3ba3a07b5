#include "stats_report.hpp"

#include <baton/base/text.hpp>

#include "output.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <map>

namespace baton::cli {
namespace {

using TableRow = std::vector<std::string>;

/// Prints rows under a heading: text in the first and last columns, and figures, set to the right, in between.
void printTable(std::vector<TableRow> rows, const TableRow& heading) {
  if (rows.empty()) return;
  // One long name must not push the figures of every row off the screen.
  constexpr std::size_t kWidest = 48;
  rows.insert(rows.begin(), heading);
  std::vector<std::size_t> widths(heading.size());
  for (TableRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidest));
    }
  }
  printLine("");
  for (const TableRow& row : rows) {
    std::string line = fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t column = 1; column + 1 < row.size(); ++column) {
      line += fmt::format("  {:>{}}", row[column], widths[column]);
    }
    printLine(row.back().empty() ? line : line + "  " + row.back());
  }
}

/// Shows figures that only grow, with how fast they have grown since an earlier snapshot.
template <class Row, class Key>
class Rates {
 public:
  Rates(const EarlierStats* earlier, std::vector<Row> RpcStats::* rows, Key Row::* key) : key_(key) {
    if (earlier == nullptr) return;
    seconds_ = earlier->age.seconds();
    for (const Row& row : earlier->stats.*rows) before_[row.*key] = &row;
  }

  /// How much `figure` has grown. All of it, if it is new or has started again from zero.
  template <class Figure>
  Figure growth(const Row& row, Figure Row::* figure) const {
    const auto found = before_.find(row.*key_);
    const bool continues = found != before_.end() && found->second->*figure <= row.*figure;
    return continues ? row.*figure - found->second->*figure : row.*figure;
  }

  template <class Figure, class Format>
  std::string show(const Row& row, Figure Row::* figure, Format format) const {
    if (seconds_ == 0) return format(row.*figure);
    const auto rate = static_cast<Figure>(std::round(static_cast<double>(growth(row, figure)) / seconds_));
    return fmt::format("{} ({}/s)", format(row.*figure), format(rate));
  }

 private:
  Key Row::* key_;
  double seconds_ = 0;
  std::map<Key, const Row*> before_;
};

constexpr auto kAsCount = [](auto count) { return std::to_string(count); };

void printEndpoints(const RpcStats& stats, const EarlierStats* earlier) {
  const Rates rates(earlier, &RpcStats::endpoints, &EndpointStats::name);
  std::vector<TableRow> rows;
  for (const EndpointStats& endpoint : stats.endpoints) {
    const auto mean = [&](double EndpointStats::* seconds) -> std::string {
      const auto handled = static_cast<double>(rates.growth(endpoint, &EndpointStats::handled));
      return handled == 0
                 ? "-"
                 : toString(Duration(std::chrono::duration<double>(rates.growth(endpoint, seconds) / handled)));
    };
    rows.push_back({endpoint.name, kAsCount(endpoint.inboxDepth),
                    rates.show(endpoint, &EndpointStats::handled, kAsCount), kAsCount(endpoint.errors),
                    mean(&EndpointStats::queueSeconds), mean(&EndpointStats::handlerSeconds),
                    endpoint.messages.empty() ? "" : endpoint.messages.front()});
    for (std::size_t next = 1; next < endpoint.messages.size(); ++next) {
      rows.push_back({"", "", "", "", "", "", endpoint.messages[next]});
    }
  }
  printTable(std::move(rows), {"ENDPOINT", "INBOX", "HANDLED", "ERRORS", "MEAN WAIT", "MEAN RUN", "MESSAGES"});
}

void printPeers(const RpcStats& stats, const EarlierStats* earlier) {
  const Rates rates(earlier, &RpcStats::peers, &PeerStats::address);
  std::vector<TableRow> rows;
  rows.reserve(stats.peers.size());
  for (const PeerStats& peer : stats.peers) {
    const std::string shared = fmt::format(", {} in shared memory", peer.sharedMemoryLinks);
    rows.push_back({peer.address.toString(), rates.show(peer, &PeerStats::bytesSent, formatBytes),
                    rates.show(peer, &PeerStats::bytesReceived, formatBytes), kAsCount(peer.pendingAsks),
                    formatBytes(peer.outboxBytes), kAsCount(peer.reconnects),
                    kAsCount(peer.connections) + (peer.sharedMemoryLinks > 0 ? shared : "")});
  }
  printTable(std::move(rows), {"PEER", "SENT", "RECEIVED", "PENDING ASKS", "OUTBOX", "RECONNECTS", "CONNECTIONS"});
}

void printMetrics(const RpcStats& stats, const EarlierStats* earlier) {
  const Rates rates(earlier, &RpcStats::metrics, &Metric::name);
  std::vector<TableRow> rows;
  for (const Metric& metric : stats.metrics) {
    const auto format = [&](std::int64_t value) {
      return metric.name.ends_with("_bytes") && value >= 0 ? formatBytes(value) : kAsCount(value);
    };
    const bool grows = metric.counter && metric.value >= 0;
    rows.push_back(
        {metric.name, grows ? rates.show(metric, &Metric::value, format) : format(metric.value), metric.help});
  }
  printTable(std::move(rows), {"METRIC", "VALUE", "MEANING"});
}

/// An object that begins with `name`, and goes on with `fields`.
nlohmann::ordered_json named(const std::string& name, const nlohmann::ordered_json& fields) {
  nlohmann::ordered_json object;
  setText(object, "name", name);
  object.update(fields);
  return object;
}

}  // namespace

void printStatsTables(const RpcAddress& address, const RpcStats& stats, const EarlierStats* earlier) {
  printLine(printable(fmt::format("{} at {}   threads {}   connections {}   refused {}", stats.name, address.toString(),
                                  stats.threads, stats.connections, stats.refusedConnections)));
  printEndpoints(stats, earlier);
  printPeers(stats, earlier);
  printMetrics(stats, earlier);
}

void printStatsJson(const RpcAddress& address, const RpcStats& stats) {
  using Json = nlohmann::ordered_json;
  Json all = named(stats.name, {{"address", address.toString()},
                                {"threads", stats.threads},
                                {"connections", stats.connections},
                                {"refusedConnections", stats.refusedConnections},
                                {"endpoints", Json::array()},
                                {"peers", Json::array()},
                                {"metrics", Json::array()}});
  for (const EndpointStats& endpoint : stats.endpoints) {
    all["endpoints"].push_back(named(endpoint.name, {{"messages", endpoint.messages},
                                                     {"inboxDepth", endpoint.inboxDepth},
                                                     {"handled", endpoint.handled},
                                                     {"errors", endpoint.errors},
                                                     {"queueSeconds", endpoint.queueSeconds},
                                                     {"handlerSeconds", endpoint.handlerSeconds}}));
  }
  for (const PeerStats& peer : stats.peers) {
    all["peers"].push_back({{"address", peer.address.toString()},
                            {"connections", peer.connections},
                            {"sharedMemoryLinks", peer.sharedMemoryLinks},
                            {"bytesSent", peer.bytesSent},
                            {"bytesReceived", peer.bytesReceived},
                            {"reconnects", peer.reconnects},
                            {"pendingAsks", peer.pendingAsks},
                            {"outboxBytes", peer.outboxBytes}});
  }
  for (const Metric& metric : stats.metrics) {
    all["metrics"].push_back(
        named(metric.name, {{"help", metric.help}, {"counter", metric.counter}, {"value", metric.value}}));
  }
  printJson(all);
}

}  // namespace baton::cli
