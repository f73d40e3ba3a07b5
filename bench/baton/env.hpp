#pragma once

#include "harness/program.hpp"
#include "harness/run.hpp"

#include <baton/baton.hpp>

namespace bench {

/// Baton's defaults, but for what the row asks: `tcp_only`, `encrypted` or `no_polling`.
inline baton::RpcEnvConfig clientConfig(const Settings& settings) {
  baton::RpcEnvConfig config{.secret = settings.text("secret"), .sameHost = !settings.flag("tcp_only")};
  if (settings.flag("no_polling")) config.pollTime = {};
  return config;
}

inline baton::RpcEnvConfig serverConfig(const Settings& settings) {
  baton::RpcEnvConfig config = clientConfig(settings);
  config.port = 0;
  return config;
}

inline baton::RpcAddress serverAddress(const Settings& settings) { return {"127.0.0.1", settings.port()}; }

/// Tells the driver the port and any `figures`, and serves until it is killed.
inline void serveForever(baton::RpcEnv& env, Figures figures = {}) {
  figures["port"] = env.address().port;
  print(figures);
  env.awaitTermination();
}

template <class T>
const T& valueOf(const baton::Result<T>& outcome) {
  if (!outcome) fail(outcome.error().what());
  return *outcome;
}

}  // namespace bench
