#pragma once

#include <baton/rpc/stats.hpp>

#include <memory>

namespace baton {

class RpcEnv;

/// Where a MetricsServer listens.
struct MetricsOptions {
  /// An IPv4 or IPv6 number. Any but loopback needs `insecure`.
  std::string host = "127.0.0.1";
  /// 0 takes any free port.
  int port = 9464;
  /// Listen beyond loopback although anyone who reaches the port can read the names of endpoints and peers.
  bool insecure = false;
};

/// Serves an RpcEnv's `stats()` to Prometheus at `http://host:port/metrics` while it lives. It may outlive the RpcEnv.
class MetricsServer {
 public:
  /// Throws Error if it cannot listen.
  explicit MetricsServer(const RpcEnv& env, const MetricsOptions& options = {});
  ~MetricsServer();

  [[nodiscard]] const RpcAddress& address() const { return address_; }

 private:
  struct Exposition;
  std::unique_ptr<Exposition> exposition_;
  RpcAddress address_;
};

/// `stats` in Prometheus's text format, for a program that has its own HTTP server.
std::string toPrometheusText(const RpcStats& stats);

}  // namespace baton
