// Uses what baton::metrics and baton::testkit add to baton::baton.
#include <baton/baton.hpp>
#include <baton/metrics/metrics_server.hpp>
#include <baton/testkit/simulation.hpp>

int main() {
  baton::Simulation simulation;
  const baton::RpcEnv env(simulation.node({.name = "simulated"}));
  const baton::MetricsServer metrics(env, {.port = 0});
  simulation.advance(std::chrono::hours(1));
  return metrics.address().port != 0 && simulation.elapsed() == std::chrono::hours(1) ? 0 : 1;
}
