#pragma once

#include <baton/base/time.hpp>
#include <baton/transport/network.hpp>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

namespace baton::testkit {

/// One RpcEnv's attachment to the Fabric.
struct Node {
  std::string name;
  bool killed = false;
};

/// An eventfd that stands for a socket in a poll.
class Readiness {
 public:
  enum class State : std::uint8_t { connecting, quiet, readable };

  explicit Readiness(State state);
  void set(State state);
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
  State state_ = State::quiet;
};

/// Something on its way to an End.
struct Packet {
  enum class Kind : std::uint8_t { dial, answer, bytes, end };

  Kind kind;
  TimePoint due;
  std::string bytes{};
};

/// One end of a connection.
struct End {
  std::shared_ptr<Node> node{};
  RpcAddress address{};
  Readiness readiness{Readiness::State::connecting};
  std::deque<Packet> coming{};
  std::string arrived{};
  std::size_t taken = 0;  ///< Of `arrived`.
  bool open = false;
  bool closed = false;            ///< Nobody will read it any more.
  std::optional<Error> ending{};  ///< What follows the last byte.
};

struct Wire {
  End dialler;
  End acceptor;

  End& opposite(const End& end) { return &end == &dialler ? acceptor : dialler; }
};

/// A bound port.
struct Port {
  std::shared_ptr<Node> node;
  RpcAddress address;
  Readiness readiness{Readiness::State::quiet};
  std::deque<std::shared_ptr<Wire>> backlog{};
};

/// The state of the in-memory network. Writing only queues a Packet: nothing arrives before `deliverNext`.
/// Thread-safe, under one lock, which also guards its Nodes, Wires and Ports.
class Fabric {
 public:
  /// How things stand between two nodes.
  struct Path {
    Duration delay{};
    bool cut = false;
  };

  /// Away from zero, which code may take for "not set".
  static constexpr TimePoint kStart{std::chrono::hours(24)};

  [[nodiscard]] TimePoint now() const { return now_; }
  void setNow(TimePoint now) { now_ = now; }

  /// @name For the Simulation
  /// @{
  std::shared_ptr<Node> addNode(const std::string& name);
  void setDelay(const std::string& first, const std::string& second, Duration delay);
  void setCut(const std::string& first, const std::string& second, bool cut);
  void disconnect(const std::string& first, const std::string& second);
  void kill(const std::string& name);
  std::size_t dials(const std::string& from, const std::string& to);
  /// When the next Packet can arrive, or kNever.
  TimePoint nextArrival();
  /// Hands all that is due to one End, taking the Ends in turn.
  void deliverNext();
  /// @}

  /// @name For streams and acceptors
  /// @{
  Result<std::shared_ptr<Port>> listen(const std::shared_ptr<Node>& node, RpcAddress address);
  void unbind(Port& port);
  std::shared_ptr<Wire> accept(Port& port);
  Result<std::shared_ptr<Wire>> dial(const std::shared_ptr<Node>& node, const RpcAddress& address);
  Result<bool> connected(const End& end);
  Result<std::size_t> read(End& end, std::span<char> into);
  void write(Wire& wire, End& from, Packet::Kind kind, std::string bytes = {});
  void close(Wire& wire, End& end);
  /// @}

 private:
  /// Dialler, acceptor and a serial number: an order that does not depend on which thread ran first.
  using WireKey = std::tuple<std::string, std::string, std::size_t>;

  void requireNode(const std::string& name) const;
  Path& pathOf(const std::string& first, const std::string& second);
  Port* portAt(const RpcAddress& address);
  TimePoint arrivalAt(Wire& wire, const End& end);
  void send(Wire& wire, End& to, Packet::Kind kind, std::string bytes = {});
  void arrive(const std::shared_ptr<Wire>& wire, End& end, Packet& packet);
  void answerDial(const std::shared_ptr<Wire>& wire);

  std::atomic<TimePoint> now_{kStart};
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Node>> nodes_;
  std::map<std::pair<std::string, std::string>, Path> paths_;
  std::map<std::pair<std::string, std::string>, std::size_t> dials_;
  std::map<RpcAddress, std::shared_ptr<Port>> ports_;
  std::map<RpcAddress, std::shared_ptr<Node>> lastOwners_;
  std::map<WireKey, std::shared_ptr<Wire>> wires_;
  WireKey lastServed_;
  int nextPort_ = 32768;
};

/// The Network through which `node` uses `fabric`.
std::shared_ptr<transport::Network> networkOf(std::shared_ptr<Fabric> fabric, std::shared_ptr<Node> node);

}  // namespace baton::testkit
