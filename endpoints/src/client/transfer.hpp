#pragma once

#include "client/client_context.hpp"

#include <mutex>

namespace baton::blocks {

/// What a fetch and an upload have in common: a state machine whose steps run one at a time, and which lives for as
/// long as something that it waits for holds it.
///
/// Steps run on the thread that brought their news; on the pool if they touch files; or, if they call the callbacks of
/// an endpoint, as that endpoint's code. Every protected member is for steps only, except `post`.
class Transfer : public std::enable_shared_from_this<Transfer> {
 public:
  struct Traits {
    bool touchesFiles = false;
    bool waitsForDescriptor = false;
    bool callsUser = false;
    std::optional<Duration> timeout{};
  };

  Transfer(std::shared_ptr<ClientContext> shared, const Traits& traits);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  virtual ~Transfer();

  /// Starts it, and lets `promise`'s Future cancel it. No callback runs within this call.
  template <class T>
  void start(const Promise<T>& promise) {
    promise.onCancel([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->cancel();
    });
    if (home_ != nullptr) {
      promise.onBlocked([weak = weak_from_this(), home = home_.get()](const Executor& waiter) {
        // None of the endpoint's code runs until the transfer has ended, so its callbacks are safe elsewhere.
        if (const auto self = weak.lock(); self != nullptr && &waiter == home) self->leaveHome(std::nullopt);
      });
    }
    begin();
  }

  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// The Watchdog's call.
  void inspect(TimePoint now);

 protected:
  /// The state of the talk with one peer.
  struct Link {
    explicit Link(RpcAddress address) : peer(std::move(address)) {}

    RpcAddress peer;
    std::shared_ptr<Dialect> dialect{};
    Future<bool> greeting{};  ///< Valid while the dialect is being found out.
    Future<void> pause{};     ///< Valid between tries.
    unsigned failures = 0;    ///< Since the last progress.
    std::string lastFailure{};
    TimePoint lastProgress{};

    [[nodiscard]] bool waiting() const { return greeting.valid() || pause.valid(); }
    void progressed(TimePoint now);
    void stopWaiting();
  };

  /// One look by the Watchdog.
  struct Check {
    TimePoint now;
    /// The time since its last look, if this one found a step running: a callback, or a wait for a pipe.
    std::chrono::nanoseconds ownTime;
  };

  /// Runs after each step, outside any endpoint: starts whatever can be started.
  virtual void advance() = 0;
  virtual void checkProgress(const Check& check) = 0;
  /// A link could not find out its dialect.
  virtual void linkFailed(Link& link, const Error& error) = 0;
  /// Ends it with `error`. Also called when a step throws.
  virtual void abort(const Error& error) = 0;

  /// Queues a step, from any thread. It is dropped if the transfer has ended.
  void post(Function<void()> step);
  /// A Completion whose outcome becomes a step.
  template <class T, class Step>
  Completion<T> asStep(Step step) {
    return [self = shared_from_this(), step = std::move(step)](Result<T> outcome) mutable {
      self->post([step = std::move(step), outcome = std::move(outcome)]() mutable { step(std::move(outcome)); });
    };
  }
  void markEnded();
  [[nodiscard]] bool ended() const { return ended_; }
  void moveToPool() { touchesFiles_.store(true, std::memory_order_relaxed); }

  /// Whether the link can be used now. If not, a step follows when it may be.
  bool ready(Link& link, const std::string& sparkExecutorId);
  /// Counts a failure, and says whether it is worth another try.
  bool mayRetry(Link& link, const Error& error);
  void backOff(Link& link);
  /// The link's `timeout` error, if it has made no progress for too long. Takes the transfer's own time off its count.
  [[nodiscard]] std::optional<Error> overdue(Link& link, const Check& check) const;
  /// A share of the budget. A caller that is `starved` has nothing under way, and so queues for its turn.
  std::optional<Budget::Share> admit(std::uint64_t bytes, bool starved);

  const std::shared_ptr<ClientContext> context;
  /// Fails when the transfer or the RpcEnv ends, even while a step waits. Valid only with `waitsForDescriptor`.
  const Future<void> alive;
  /// Set once the endpoint that the callbacks belong to is gone.
  std::atomic<bool> muted{false};

 private:
  class Turn;

  void begin();
  void cancel();
  void enqueue(Function<void()> step, bool mayRunHere);
  void schedule(const std::shared_ptr<Executor>& home, bool mayRunHere);
  void drain();
  void endTurn(std::unique_lock<SpinLock>& lock);
  void runStep(const Function<void()>& step);
  void leaveHome(const std::optional<Error>& reason);

  Duration timeout_;
  std::atomic<bool> touchesFiles_;
  bool ended_ = false;
  std::optional<Watchdog::Entry> watched_;
  bool queuedForBudget_ = false;
  std::optional<Budget::Share> granted_;

  SpinLock lock_;
  std::shared_ptr<Executor> home_;  // The endpoint as whose code the steps run.
  std::vector<Function<void()>> steps_;
  bool scheduled_ = false;
  bool running_ = false;
  TimePoint waitingForHomeSince_ = kNever;
  TimePoint inspectedAt_ = kNever;
};

}  // namespace baton::blocks
