#pragma once

#include "remote_call.hpp"

#include <unordered_map>

namespace baton::detail {

class EnvCore;
class Outbox;
class Reactor;

/// One connection with a Baton peer, in both directions: it hands requests to Inboxes and answers to the Outbox.
/// Refs that arrive on it are decoded against it.
class Session final : public transport::Link, public DecodeContext, public std::enable_shared_from_this<Session> {
 public:
  Session(std::shared_ptr<EnvCore> env, Reactor& reactor, transport::Hello own, std::shared_ptr<Outbox> dialler);
  ~Session() override;

  /// Connects for `outbox`, which hears `onUp` or `onDown`.
  static void dial(const std::shared_ptr<Outbox>& outbox, Reactor& reactor, transport::Hello own);
  /// Starts on an accepted stream. With a `refusal`, only to say so.
  static std::shared_ptr<transport::Connection> accept(EnvCore& env, std::unique_ptr<transport::Stream> stream,
                                                       const std::optional<Error>& refusal);

  /// Has `outbox` send over this accepted connection. It hears `onUp` or `onDown`.
  void attach(std::shared_ptr<Outbox> outbox);
  /// The peer has connected anew. From now on nothing that it sent here reaches an Inbox, where it would be late.
  void supersede();

  template <class T>
  void sendControl(MessageKind kind, const T& value) const {
    queueControl(kind, value);
    connection().flush();
  }
  void unparkWhenDrained(std::shared_ptr<InboundRoute> route);
  /// A send has found no endpoint to run it. Logs one for each tick of the connection.
  void warnOfLostSend(const DeclaredType& type, const InboundRoute& route);

  [[nodiscard]] EnvCore& env() const { return *env_; }
  [[nodiscard]] Reactor& reactor() const { return reactor_; }
  [[nodiscard]] bool isClosed() const { return closed_; }
  [[nodiscard]] bool isSuperseded() const { return superseded_; }
  /// Valid once the peer has said hello.
  [[nodiscard]] const Caller& caller() const { return caller_; }

 private:
  void onPeer() override;
  void onMessage(const transport::LinkMessage& message) override;
  void onForeignPeer(const transport::RawFrame& first) override;
  void onReadEnd() override;
  void onDrained() override;
  void onTick() override;
  void onClose(const Error& reason) override;

  void onRequest(const transport::LinkMessage& message);
  void onDeclareType(DeclareType declaration);
  void onBind(Bind bind);
  void onWant(const Want& want);
  void onCancel(const Cancel& cancel);
  const std::shared_ptr<InboundRoute>& routeOf(std::uint32_t number);
  const DeclaredType& typeOf(std::uint64_t hash);
  void collect(const std::shared_ptr<Inbox>& inbox, JobPtr job);
  void deliverCollected();

  const std::shared_ptr<EnvCore> env_;
  Reactor& reactor_;
  Caller caller_;

  // The holder's.
  std::shared_ptr<Outbox> outbox_;
  bool joined_ = false;
  std::unordered_map<std::uint32_t, std::shared_ptr<InboundRoute>> routes_;
  std::shared_ptr<InboundRoute> lastRoute_;
  std::list<DeclaredType> declared_;  // Never erased: calls point into it.
  std::unordered_map<std::uint64_t, const DeclaredType*> types_;
  const DeclaredType* lastType_ = nullptr;
  std::size_t declaredBytes_ = 0;
  std::shared_ptr<Inbox> collectedFor_;
  JobList collected_;
  TimePoint readAt_{};

  SpinLock lock_;
  std::atomic<bool> superseded_{false};  // Set under the lock.
  std::vector<std::shared_ptr<InboundRoute>> parked_;
  std::atomic<bool> closed_{false};
  std::atomic<bool> warnedOfLostSends_{false};
};

}  // namespace baton::detail
