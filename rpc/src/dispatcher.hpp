#pragma once

#include <baton/rpc/clock.hpp>
#include <baton/rpc/rpc_env_config.hpp>

#include "closer.hpp"
#include "reactor.hpp"
#include "thread_pool.hpp"
#include "timer_queue.hpp"

namespace baton::detail {

/// Owns the threads of one RpcEnv and decides where each job runs: the loops with their attendants, the pool, and the
/// standby, which watches the loops and fires the timers. Thread-safe.
class Dispatcher final : public Executor, public Clocked {
 public:
  /// Starts no thread yet. Throws Error if the system refuses a loop.
  explicit Dispatcher(const RpcEnvConfig& config);
  ~Dispatcher() override;

  /// The one that started this thread, or null.
  static Dispatcher* ofThisThread();
  /// Starts a thread that counts as this Dispatcher's, for the caller to join.
  std::thread startThread(Function<void()> body);

  void start();
  /// Closes the loops, lets the queued jobs run, and joins the threads. Not from one of the pool's.
  void stop();

  /// Runs `job` on the thread of a loop: this thread's, if it has one.
  void enqueue(JobPtr job) override;
  void runOnPool(JobList jobs);
  /// Runs `job` here, and logs what it throws.
  void runGuarded(Job& job) const noexcept;

  [[nodiscard]] Reactor& firstReactor() const { return *reactors_.front(); }
  /// The loop for one more connection, given how many there are.
  Reactor& pickReactor(std::size_t connections);
  /// Keeps this Dispatcher alive too.
  std::shared_ptr<transport::Loop> share(Reactor& reactor) { return {shared_from_this(), &reactor.loop()}; }

  [[nodiscard]] TimePoint now() const { return clock_ ? clock_->now() : std::chrono::steady_clock::now(); }
  /// `timeout.after(now())`, cheaper and up to a few milliseconds later when the timeout is long.
  [[nodiscard]] TimePoint deadlineAfter(Duration timeout) const;
  /// `now() >= deadline`, cheaper when the deadline is far off.
  [[nodiscard]] bool hasPassed(TimePoint deadline) const;
  /// `action` has to be brief, and runs on the standby.
  TimerId startTimer(TimePoint due, Function<void()> action);
  void cancelTimer(TimerId timer) { timers_.cancel(timer); }

  /// Has the standby watch the loops, if it is parked.
  void rouseStandby() {
    if (standbyParked_.load() && standbyParked_.exchange(false)) pokeStandby();
  }
  /// Counts the pool's threads that wait for a Future.
  void countWaiting(int change) {
    ++waitingChanges_;
    waiting_ += change;
  }

  [[nodiscard]] ThreadPool& pool() { return pool_; }
  [[nodiscard]] Duration pollTime() const { return pollTime_; }
  [[nodiscard]] bool hasSpareCores() const { return cores_ > 1; }
  /// With a clock stepped by hand, the loops keep their attendants, so that rest can be told.
  [[nodiscard]] bool letsWaitersDrive() const { return clock_ == nullptr; }
  /// Null unless it is stepped by hand.
  [[nodiscard]] Clock* clock() const { return clock_.get(); }
  [[nodiscard]] Closer& closer() { return closer_; }

  [[nodiscard]] TimePoint nextTimer() const override { return timers_.next(); }
  void fireTimers() override { timers_.fire(now()); }
  void lookForInput() override;
  [[nodiscard]] std::optional<std::uint64_t> restingAt() const override;

 private:
  void prepareThread();
  void standBy();
  void pokeStandby();
  TimePoint lookAtLoops(TimePoint now);
  [[nodiscard]] std::span<const std::unique_ptr<Reactor>> reactors() const { return {reactors_.data(), reactorCount_}; }

  const Logger logger_;
  const std::shared_ptr<Clock> clock_;
  const Duration pollTime_;
  const unsigned cores_;
  ThreadPool pool_;
  TimerQueue timers_;
  std::atomic<int> waiting_{0};
  std::atomic<std::uint64_t> waitingChanges_{0};  // A thread that wakes and waits again has been active.
  Closer closer_{*this};

  std::mutex mutex_;
  std::vector<std::unique_ptr<Reactor>> reactors_;  // Never resized; filled as they are needed.
  std::atomic<std::size_t> reactorCount_{0};
  std::size_t picks_ = 0;
  bool takesReactors_ = true;
  std::thread standby_;
  std::condition_variable standbyWake_;
  bool standbyPoked_ = false;
  bool stopping_ = false;
  std::atomic<bool> standbyParked_{false};
};

}  // namespace baton::detail
