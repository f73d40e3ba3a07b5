#include <baton/base/text.hpp>
#include <baton/metrics/metrics_server.hpp>
#include <baton/rpc/rpc_env.hpp>
#include <baton/transport/network.hpp>

#include "families.hpp"

#include <prometheus/exposer.h>
#include <prometheus/text_serializer.h>

#include <thread>

namespace baton {
namespace {

class StatsCollector final : public prometheus::Collectable {
 public:
  explicit StatsCollector(const RpcEnv& env) : env_(env.share()) {}
  std::vector<prometheus::MetricFamily> Collect() const override { return toFamilies(env_->stats()); }

 private:
  std::shared_ptr<RpcEnv> env_;
};

void check(const MetricsOptions& options) {
  const auto refuse = [](const std::string& reason) { throw Error(ErrorCode::invalidArgument, reason); };
  if (options.port < 0 || options.port > 65535) refuse("a port is 0 to 65535");
  if (!transport::isNumeric(options.host)) refuse("the host is not an IPv4 or IPv6 number");
  if (!transport::isLoopback(options.host) && !options.insecure) {
    refuse("metrics are not authenticated, so any address but loopback needs insecure");
  }
  // The HTTP server does not say why it cannot listen.
  orThrow(transport::Network().listen({options.host, options.port}));
}

}  // namespace

struct MetricsServer::Exposition {
  Exposition(const RpcEnv& env, const RpcAddress& address)
      : collector(std::make_shared<StatsCollector>(env)),
        exposer({"listening_ports", address.toString(), "num_threads", "2", "request_timeout_ms", "5000"}) {
    exposer.RegisterCollectable(collector);
  }

  std::shared_ptr<prometheus::Collectable> collector;
  prometheus::Exposer exposer;
};

MetricsServer::MetricsServer(const RpcEnv& env, const MetricsOptions& options) : address_(options.host, options.port) {
  try {
    check(options);
    exposition_ = std::make_unique<Exposition>(env, address_);
    address_.port = exposition_->exposer.GetListeningPorts().at(0);
  } catch (...) {
    throw currentError(ErrorCode::io).within("serve metrics on " + printable(address_.toString()));
  }
}

MetricsServer::~MetricsServer() {
  // The HTTP server learns that it should stop only when a peer connects, or after two seconds.
  const std::jthread waker([this](const std::stop_token& stopped) {
    for (; !stopped.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
      std::ignore = transport::Network().connect(address_);
    }
  });
  exposition_.reset();
}

std::string toPrometheusText(const RpcStats& stats) {
  return prometheus::TextSerializer().Serialize(toFamilies(stats));
}

}  // namespace baton
