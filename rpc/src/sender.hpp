#pragma once

#include <baton/rpc/detail/route.hpp>
#include <baton/transport/connection.hpp>

#include "delivery.hpp"
#include "pending_calls.hpp"
#include "timer_queue.hpp"

#include <list>

namespace baton::detail {

class EnvCore;

/// What a message counts for against windows and queues, beyond its size: about the memory of its bookkeeping.
inline constexpr std::size_t kMessageOverhead = 256;

/// One endpoint, as a Sender sees it.
struct Destination {
  std::string uri;
  std::size_t queuedBytes = 0;
  std::size_t pendingCalls = 0;
  std::vector<std::uint64_t> roomWaiters{};
};

/// A message that waits for a connection or for credit.
struct QueuedMessage {
  const MessageType* type;
  std::string copied;
  std::vector<Buffer> buffers;
  std::uint32_t payloadSize;
  std::uint32_t totalSize;
  std::uint64_t ticket;  ///< 0 for a send.
  TimePoint deadline;
  std::optional<TraceContext> trace;
};

/// Something that a Future waits for: a reply, room, or only its deadline.
struct PendingCall {
  std::shared_ptr<FutureCore> future{};
  Destination* to = nullptr;          ///< Null for a sleep.
  const MessageType* type = nullptr;  ///< Null unless it is an ask.
  Duration timeout{};
  TimePoint deadline{};
  std::optional<std::list<QueuedMessage>::iterator> queued{};  ///< Until a remote ask has left.
  std::weak_ptr<Delivery> local{};
};

/// The terms of one ask, once the defaults and the message being handled have had their say.
struct AskTerms {
  Duration timeout;
  TimePoint deadline;
  std::optional<TraceContext> trace;
  Delivery* parent;
};

/// What a Sender decides under its lock and does after it: declare it before the lock is taken.
class Aftermath {
 public:
  Aftermath() = default;
  Aftermath(const Aftermath&) = delete;
  Aftermath& operator=(const Aftermath&) = delete;
  ~Aftermath() {
    if (connection_) connection_->flush(urgency_);
    if (!steps_.empty()) runSteps();
  }

  void flush(const std::shared_ptr<transport::Connection>& connection, transport::Flush urgency) {
    if (!connection_ && !connection->flushWithTurn()) connection_ = connection;
    urgency_ = urgency;
  }
  void then(Function<void()> step) { steps_.push_back(std::move(step)); }

 private:
  void runSteps() noexcept;

  std::shared_ptr<transport::Connection> connection_;
  transport::Flush urgency_{};
  std::vector<Function<void()>> steps_;
};

/// The sending side's part in every promise that does not depend on the way: each ask ends exactly once, by its
/// deadline at the latest, and queues are bounded. Thread-safe. A call ends by being taken out of `pending_`.
class Sender : public FutureSource, public std::enable_shared_from_this<Sender> {
 public:
  explicit Sender(std::shared_ptr<EnvCore> env) : env_(std::move(env)) {}
  ~Sender() override;

  /// Completes after `delay`.
  Future<void> sleep(Duration delay);
  /// Completes when `to` has room.
  Future<void> ready(Destination& to);
  /// Fails every pending call with `stopped`.
  void stopPending();

  void cancel(FutureCore& future, ErrorCode reason) override;
  [[nodiscard]] Executor* executor() const override;
  [[nodiscard]] EnvCore& env() const { return *env_; }

 protected:
  using Lock = std::unique_lock<SpinLock>;

  /// Leads an error's text: "ask SayHi to baton://...".
  static std::string describe(const MessageType& type, const Destination& to);
  static Error timedOut(const PendingCall& call);

  /// Resolves the options, and makes this the source of `future`. Fails it if the message being handled was given up.
  std::optional<AskTerms> beginAsk(const std::shared_ptr<FutureCore>& future, const AskOptions& options,
                                   const MessageType& type, const Destination& to);
  /// Returns once `to` has room, letting go of the lock meanwhile. `terms` is null for a send.
  Result<void> admit(Lock& lock, Destination& to, const AskTerms* terms, const SendOptions& ofSend);
  /// Under the lock.
  std::uint64_t addPending(PendingCall call);
  PendingCall takePending(std::uint64_t ticket);
  /// Takes a call that is pending and fails it. `error` gets the call's description.
  void failPending(std::uint64_t ticket, const Error& error, Aftermath& aftermath);
  void announceRoom(Destination& to, Aftermath& aftermath);

  [[nodiscard]] virtual bool hasRoom(const Destination& to) const;
  /// Under the lock: an ask has been given up.
  virtual void withdraw(PendingCall& /*call*/, std::uint64_t /*ticket*/, ErrorCode /*reason*/,
                        Aftermath& /*aftermath*/) {}

  mutable SpinLock lock_;
  PendingCalls<PendingCall> pending_;

 private:
  Future<void> waitFor(Destination* to, TimePoint deadline);
  void giveUp(std::uint64_t ticket, const Error& error, Aftermath& aftermath);
  void arm(TimePoint due);
  void expire();
  [[nodiscard]] Error noRoom() const;

  std::shared_ptr<EnvCore> env_;
  TimerId alarm_{kNever, 0};
};

}  // namespace baton::detail
