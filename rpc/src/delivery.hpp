#pragma once

#include <baton/rpc/detail/handler.hpp>

#include <memory>

namespace baton::detail {

/// The Error of something that its caller gave up for `reason`.
Error givenUp(ErrorCode reason);

/// One message at its receiver, whichever way it came: running its handler, answering it once, and passing its
/// cancellation on.
class Delivery : public Call, public std::enable_shared_from_this<Delivery> {
 public:
  /// The one that this thread is handling, or null.
  static Delivery* current();
  /// The same, unless it has been answered: only then do asks inherit from it.
  static Delivery* unanswered();

  /// A job that keeps it alive while it is queued. Made once.
  static JobPtr asJob(std::shared_ptr<Delivery> delivery);
  /// Runs its handler, as the endpoint's code.
  virtual void dispatch();
  /// The caller has given up.
  void cancel(ErrorCode reason);
  /// Cancels `future` along with this.
  void adopt(const std::shared_ptr<FutureCore>& future);
  /// It will be answered after its handler has returned, and a drain has to wait for that.
  virtual void putAside();

  [[nodiscard]] Inbox& inbox() const { return *inbox_; }
  [[nodiscard]] TimePoint deadline() const { return deadline_; }
  /// Unlike `cancelled`, it does not count a deadline that has only passed here.
  [[nodiscard]] bool wasCancelled() const { return cancelled_.load(std::memory_order_acquire); }
  /// `timeout` or `cancelled`.
  [[nodiscard]] ErrorCode reasonToGiveUp() const { return wasCancelled() ? cancelReason_ : ErrorCode::timeout; }
  /// What a local ask completes, or null.
  [[nodiscard]] virtual const FutureCore* localFuture() const { return nullptr; }

  void reply(const ReplyValue& reply) final;
  void fail(const Error& error) final;
  void failWithException() final;
  void abandon() final;
  std::shared_ptr<Call> share() final { return shared_from_this(); }
  [[nodiscard]] bool cancelled() const final;
  [[nodiscard]] Duration timeLeft() const final;
  [[nodiscard]] std::optional<TraceContext> trace() const final { return trace_; }
  void onCancel(Function<void()> callback) final;

 protected:
  Delivery(std::shared_ptr<Inbox> inbox, bool isAsk, TimePoint deadline, const std::optional<TraceContext>& trace)
      : inbox_(std::move(inbox)), deadline_(deadline), trace_(trace), isAsk_(isAsk) {}

  /// The handler, once the message is known to be of its type. Throws Error with `badMessage`.
  virtual const Handler& findHandler() = 0;
  /// One of these two is called, once; for a send too. `reply` is null for an acknowledgement.
  virtual void succeed(const ReplyValue* reply) = 0;
  virtual void refuse(const Error& error) = 0;

  /// Throws Error with `badMessage` if the endpoint takes no such message, or not in this manner.
  [[nodiscard]] const Handler& handlerOf(std::uint64_t typeHash, const std::string& typeName) const;
  /// Fails an ask, and reports a send to `onError`, since nobody else would hear of it.
  void reject(const Error& error);
  /// For a subclass's destructor. One that ran has been answered or abandoned; any other was refused by its Inbox.
  void failIfNeverRun();

  [[nodiscard]] bool isAsk() const { return isAsk_; }

 private:
  friend class Call;
  struct Listeners {
    std::vector<std::weak_ptr<FutureCore>> futures;
    std::vector<Function<void()>> callbacks;
  };

  void release() noexcept final;
  bool claimAnswer();
  void stopCounting();
  [[nodiscard]] bool isAnswered() const { return answered_.load(std::memory_order_relaxed); }

  std::shared_ptr<Inbox> inbox_;
  std::shared_ptr<Delivery> queuedSelf_;
  TimePoint deadline_;
  std::unique_ptr<Listeners> listeners_;
  std::optional<TraceContext> trace_;
  bool isAsk_;
  SpinLock lock_;
  std::atomic<bool> counted_{false};
  std::atomic<bool> answered_{false};
  std::atomic<bool> cancelled_{false};
  ErrorCode cancelReason_ = ErrorCode::cancelled;  // Set before cancelled_.
};

}  // namespace baton::detail
