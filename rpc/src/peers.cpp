#include "peers.hpp"

#include "env_core.hpp"
#include "outbox.hpp"
#include "session.hpp"

namespace baton::detail {

template <class Make>
std::shared_ptr<Outbox> Peers::findOrMake(const OutboxKey& key, Make make) {
  const std::scoped_lock lock(mutex_);
  if (outboxes_.size() >= sweepAt_) {
    std::erase_if(outboxes_, [](const auto& entry) { return entry.second.expired(); });
    sweepAt_ = (2 * outboxes_.size()) + 16;
  }
  std::weak_ptr<Outbox>& known = outboxes_[key];
  std::shared_ptr<Outbox> outbox = known.lock();
  if (outbox) return outbox;
  outbox = make();
  known = outbox;
  env_.senders.add(outbox);
  return outbox;
}

std::shared_ptr<Outbox> Peers::outboxTo(const RpcAddress& address, unsigned lane) {
  return findOrMake({address, lane, 0},
                    [&] { return std::make_shared<Outbox>(env_.shared_from_this(), address, lane); });
}

std::shared_ptr<Outbox> Peers::outboxTo(std::uint64_t instance) {
  return findOrMake({{}, 0, instance}, [&] {
    const auto peer = peers_.find(instance);
    return std::make_shared<Outbox>(env_.shared_from_this(), instance,
                                    peer != peers_.end() ? peer->second.address : RpcAddress());
  });
}

std::vector<std::shared_ptr<Outbox>> Peers::outboxes() const {
  std::vector<std::shared_ptr<Outbox>> living;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, weak] : outboxes_) {
    if (auto outbox = weak.lock()) living.push_back(std::move(outbox));
  }
  return living;
}

std::shared_ptr<Session> Peers::sessionFrom(std::uint64_t instance) const {
  const std::scoped_lock lock(mutex_);
  const auto peer = peers_.find(instance);
  if (peer == peers_.end()) return nullptr;
  std::shared_ptr<Session> best;
  for (const auto& [line, session] : peer->second.sessions) {
    if (line.first && (!best || session->peer().lane < best->peer().lane)) best = session;
  }
  return best;
}

Peers::Line Peers::lineOf(const Session& session) {
  return session.dials() ? Line{false, session.own().outbox} : Line{true, session.peer().outbox};
}

RpcAddress Peers::join(const std::shared_ptr<Session>& session, const RpcAddress& address) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, isNew] = peers_.try_emplace(session->peer().instance);
  Peer& peer = entry->second;
  if (isNew) {
    peer.address = address;
    peer.identity = session->caller().identity;
    // Under the lock, so that endpoints hear of comings and goings in their order.
    env_.endpoints().broadcast([address](RpcEndpoint& each) { each.onConnected(address); });
  } else if (peer.identity != session->caller().identity) {
    throw Error(ErrorCode::unauthenticated, "the peer claims the instance id of another");
  }
  std::shared_ptr<Session>& current = peer.sessions[lineOf(*session)];
  if (current) {
    if (current->peer().generation > session->peer().generation) {
      throw Error(ErrorCode::disconnected, "the peer has a newer connection");
    }
    current->supersede();
  }
  current = session;
  return peer.address;
}

void Peers::leave(Session& session, const Error& reason) {
  const bool orderly = reason.code() == ErrorCode::stopped || transport::isPeerClosed(reason);
  if (!orderly) env_.log(LogLevel::info, reason.within("connection with " + session.caller().peer.toString()));

  const std::scoped_lock lock(mutex_);
  const auto entry = peers_.find(session.peer().instance);
  if (entry == peers_.end()) return;
  Peer& peer = entry->second;
  peer.endedBytesSent += session.connection().bytesSent();
  peer.endedBytesReceived += session.connection().bytesReceived();
  const auto line = peer.sessions.find(lineOf(session));
  if (line == peer.sessions.end() || line->second.get() != &session) return;
  peer.sessions.erase(line);

  const RpcAddress address = peer.address;
  if (!orderly)
    env_.endpoints().broadcast([reason, address](RpcEndpoint& each) { each.onNetworkError(reason, address); });
  if (!peer.sessions.empty()) return;
  peers_.erase(entry);
  env_.endpoints().broadcast([address](RpcEndpoint& each) { each.onDisconnected(address); });
}

std::vector<PeerStats> Peers::stats() const {
  std::map<RpcAddress, PeerStats> byAddress;
  for (const auto& outbox : outboxes()) outbox->addTo(byAddress[outbox->address()]);
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [instance, peer] : peers_) {
      PeerStats& stats = byAddress[peer.address];
      stats.connections += peer.sessions.size();
      stats.bytesSent += peer.endedBytesSent;
      stats.bytesReceived += peer.endedBytesReceived;
      for (const auto& [line, session] : peer.sessions) {
        stats.sharedMemoryLinks += session->connection().usesRing() ? 1 : 0;
        stats.bytesSent += session->connection().bytesSent();
        stats.bytesReceived += session->connection().bytesReceived();
      }
    }
  }
  std::vector<PeerStats> all;
  for (auto& [address, stats] : byAddress) {
    stats.address = address;
    all.push_back(std::move(stats));
  }
  return all;
}

}  // namespace baton::detail
