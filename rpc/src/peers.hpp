#pragma once

#include <baton/rpc/stats.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace baton::detail {

class EnvCore;
class Outbox;
class Session;

/// The other RpcEnvs that this one knows: their Outboxes, and their connections by instance. Thread-safe.
class Peers {
 public:
  explicit Peers(EnvCore& env) : env_(env) {}

  std::shared_ptr<Outbox> outboxTo(const RpcAddress& address, unsigned lane);
  /// To an RpcEnv in client mode.
  std::shared_ptr<Outbox> outboxTo(std::uint64_t instance);
  [[nodiscard]] std::vector<std::shared_ptr<Outbox>> outboxes() const;
  /// A connection that `instance` has made, on its lowest lane, or null.
  [[nodiscard]] std::shared_ptr<Session> sessionFrom(std::uint64_t instance) const;

  /// Notes a connection whose hellos are exchanged, and ends the one that it replaces. Returns the peer's address for
  /// events, which is `address` if this is its first. Throws Error if it may not join.
  RpcAddress join(const std::shared_ptr<Session>& session, const RpcAddress& address);
  void leave(Session& session, const Error& reason);

  [[nodiscard]] std::vector<PeerStats> stats() const;

 private:
  /// Whether the peer dialled it, and the dialler's number for it. Each has one connection at a time.
  using Line = std::pair<bool, std::uint64_t>;
  struct Peer {
    RpcAddress address;
    std::string identity;
    std::map<Line, std::shared_ptr<Session>> sessions;
    std::uint64_t endedBytesSent = 0;
    std::uint64_t endedBytesReceived = 0;
  };
  /// The address and lane of a peer that listens, or else its instance.
  using OutboxKey = std::tuple<RpcAddress, unsigned, std::uint64_t>;

  static Line lineOf(const Session& session);
  template <class Make>
  std::shared_ptr<Outbox> findOrMake(const OutboxKey& key, Make make);

  EnvCore& env_;
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, Peer> peers_;
  std::map<OutboxKey, std::weak_ptr<Outbox>> outboxes_;
  std::size_t sweepAt_ = 0;
};

}  // namespace baton::detail
