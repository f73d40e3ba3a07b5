#pragma once

#include <baton/rpc/rpc_env_config.hpp>

namespace baton {

namespace testkit {
class World;
}  // namespace testkit

/// An in-memory network and a stepped clock for testing several RpcEnvs, which run their real code on them.
///
/// Bytes and time move only while the thread that made the Simulation is in `settle` or `advance`, or waits for
/// something of its RpcEnvs: a Future, room to send, or their end. Such a wait skips ahead through time as far as it
/// needs. Each step waits until every handler has returned or waits for a Future, and steps come in a fixed order.
/// Only that thread may call the members. The RpcEnvs may outlive it.
class Simulation {
 public:
  Simulation();

  /// `config`, set to use this network and clock. The members below know a node by its `name`, and a restarted one may
  /// take the same. Every host name stands for 127.0.0.1.
  [[nodiscard]] RpcEnvConfig node(RpcEnvConfig config);

  /// Runs all that can happen without time passing.
  void settle() { advance({}); }
  /// Moves the clock on, and runs all that falls due on the way, in order.
  void advance(Duration span);
  /// How far the clock has moved.
  [[nodiscard]] std::chrono::nanoseconds elapsed() const;

  /// Makes what is written from now on take `span` to cross between two nodes, in either direction.
  void delay(const std::string& first, const std::string& second, Duration span);
  /// Lets nothing cross between two nodes, and tells neither: a partition.
  void cut(const std::string& first, const std::string& second);
  /// Ends a cut. As on TCP, what was held up arrives if its connection is still open.
  void heal(const std::string& first, const std::string& second);
  /// Breaks the connections between two nodes and loses what is on its way. Both notice at once, and may reconnect.
  void disconnect(const std::string& first, const std::string& second);
  /// Takes a node off the network for good, as if its process were killed. Its port is free at once.
  void kill(const std::string& name);

  /// The connections that have been attempted from one node to another.
  [[nodiscard]] std::size_t dials(const std::string& from, const std::string& to) const;

 private:
  std::shared_ptr<testkit::World> world_;
};

}  // namespace baton
