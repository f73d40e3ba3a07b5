#pragma once

#include <baton/transport/address.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace baton {

/// One endpoint, since it was set up.
struct EndpointStats {
  std::string name{};
  std::vector<std::string> messages{};  ///< The names of the messages that it takes.
  std::uint64_t inboxDepth = 0;         ///< Messages and callbacks waiting or running now.
  std::uint64_t handled = 0;            ///< Messages and callbacks that have run.
  std::uint64_t errors = 0;             ///< Calls of `onError`, and asks that it could not take.
  double queueSeconds = 0;              ///< Spent by them all in the Inbox.
  double handlerSeconds = 0;            ///< Spent by them all running.
};

/// One peer, over all its lanes.
struct PeerStats {
  RpcAddress address{};
  std::uint64_t connections = 0;        ///< Open now.
  std::uint64_t sharedMemoryLinks = 0;  ///< Those of them that run through shared memory.
  std::uint64_t bytesSent = 0;
  std::uint64_t bytesReceived = 0;
  std::uint64_t reconnects = 0;
  std::uint64_t pendingAsks = 0;
  std::uint64_t outboxBytes = 0;  ///< Waiting for a connection or for credit.
};

/// A number that an endpoint or a library publishes.
struct Metric {
  std::string name{};
  std::string help{};
  bool counter = false;  ///< It only grows; otherwise it is a gauge.
  std::int64_t value = 0;
};

/// A snapshot of one RpcEnv.
struct RpcStats {
  std::string name{};
  std::vector<EndpointStats> endpoints{};
  std::vector<PeerStats> peers{};
  std::vector<Metric> metrics{};
  std::uint64_t threads = 0;
  std::uint64_t connections = 0;         ///< Open now, Channels included.
  std::uint64_t refusedConnections = 0;  ///< For a limit, or for failing to authenticate.
};

}  // namespace baton
