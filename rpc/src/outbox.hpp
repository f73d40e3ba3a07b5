#pragma once

#include <baton/rpc/stats.hpp>

#include "envelope.hpp"
#include "sender.hpp"

#include <unordered_map>

namespace baton::detail {

class Session;

/// The messages for one endpoint of a peer, and the window that it has granted. Guarded by its Outbox.
struct OutboundQueue : Destination {
  /// What holds for one connection only.
  struct Binding {
    std::uint32_t route = 0;  ///< 0 until it is bound.
    std::size_t window = kInitialWindow;
    std::size_t inFlight = 0;
    bool awaitsGrant = false;
    bool mayWant = true;  ///< Something has changed since the last Want.
    bool hasLoan = false;
    bool used = false;  ///< Since the last sweep.
  };

  std::string name;
  std::list<QueuedMessage> messages;
  Binding binding;
};

/// Messages on their way to one peer, on one lane, in order for each endpoint. Connects on first use, and again after a
/// loss. Any thread may post; the holder of the connection's loop reports what the peer says.
class Outbox final : public Sender {
 public:
  /// To a peer that listens.
  Outbox(std::shared_ptr<EnvCore> env, RpcAddress address, unsigned lane);
  /// To a peer in client mode, over a connection that it has made.
  Outbox(std::shared_ptr<EnvCore> env, std::uint64_t instance, RpcAddress seenAt);

  std::shared_ptr<Outbox> share() { return std::static_pointer_cast<Outbox>(shared_from_this()); }
  /// The way to the endpoint `name` of this peer.
  std::shared_ptr<Route> routeTo(const std::string& name);

  /// `future` and `options` are null for a send. If the result is an Error, `future` is still to be failed.
  Result<void> post(OutboundQueue& queue, const Outgoing& message, const std::shared_ptr<FutureCore>& future,
                    const AskOptions* options, const SendOptions& ofSend = {});

  /// @name The session's
  /// @{
  void onUp(const std::shared_ptr<Session>& session);
  /// The connection has ended, or was never made.
  void onDown(const Error& reason);
  void onReply(const transport::LinkMessage& message, DecodeContext& context);
  void onCredit(const Credit& credit);
  void onGrant(const Grant& grant);
  /// Gives back the windows of idle endpoints, and forgets those that no ref leads to.
  void sweep();
  /// @}

  /// Whether any send still waits here or, with `orOnTheWay`, would be lost if this process ended.
  [[nodiscard]] bool holdsSends(bool orOnTheWay) const;
  /// Drops what is queued, since the RpcEnv is ending.
  void abandon();
  void addTo(PeerStats& stats) const;

  [[nodiscard]] const RpcAddress& address() const { return address_; }
  [[nodiscard]] bool dials() const { return instance_ == 0; }
  [[nodiscard]] Reactor* reactor() const override { return reactor_.load(std::memory_order_relaxed); }

 private:
  /// A message that is ready to be written.
  struct Departure {
    const MessageType& type;
    transport::Body body;
    std::uint64_t ticket;
    Duration timeLeft;
    const std::optional<TraceContext>& trace;
  };

  // outbox.cpp: messages and their windows.
  Result<void> enqueue(OutboundQueue& queue, const MessageType& type, const transport::Body& body,
                       const std::shared_ptr<FutureCore>& future, const AskTerms* terms, const SendOptions& ofSend);
  [[nodiscard]] bool canWrite() const;
  void bind(OutboundQueue& queue);
  void write(OutboundQueue& queue, const Departure& message);
  void pump(OutboundQueue& queue, Aftermath& aftermath);
  void dequeue(OutboundQueue& queue, std::list<QueuedMessage>::iterator message, Aftermath& aftermath);
  void returnCredit(OutboundQueue* queue, std::uint64_t bytes, Aftermath& aftermath);
  OutboundQueue* queueOf(std::uint32_t route) const;
  void withdraw(PendingCall& call, std::uint64_t ticket, ErrorCode reason, Aftermath& aftermath) override;
  void flush(Aftermath& aftermath, transport::Flush urgency = transport::Flush::normal) const;

  // outbox_connection.cpp: having a connection.
  void ensureConnecting(Aftermath& aftermath);
  void connect();
  /// Fails the queued messages of `fromSize` bytes or more.
  void dropQueued(const Error& error, Aftermath& aftermath, std::uint64_t fromSize = 0);
  [[nodiscard]] Error tooLargeForPeer() const;
  void forgetUnused();

  const RpcAddress address_;
  const unsigned lane_ = 0;
  const std::uint64_t instance_ = 0;
  std::atomic<Reactor*> reactor_{nullptr};

  std::unordered_map<std::string, std::shared_ptr<OutboundQueue>> queues_;
  std::size_t forgetAt_ = 0;
  std::size_t queuedSends_ = 0;

  std::shared_ptr<Session> session_;
  std::unordered_map<std::uint32_t, OutboundQueue*> bound_;
  std::unordered_map<std::uint64_t, const MessageType*> declared_;  // By hash, the last of each name.
  const MessageType* lastType_ = nullptr;
  std::uint32_t lastRoute_ = 0;
  std::uint64_t lastSendEnd_ = 0;

  bool connecting_ = false;
  std::uint64_t connections_ = 0;
  std::chrono::nanoseconds backOff_{};
  TimePoint nextAttempt_{};
};

}  // namespace baton::detail
