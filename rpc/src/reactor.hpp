#pragma once

#include <baton/rpc/detail/future_state.hpp>
#include <baton/transport/loop.hpp>

#include "job_list.hpp"

namespace baton::detail {

class Dispatcher;
class Poller;

/// One Loop and the jobs that it has made runnable, passed between threads like a baton.
///
/// `state_` is a count of turns and one of these modes. It leaves `held` only by the holder's store, and enters it only
/// by compare-and-swap, so one thread at a time holds the loop.
///  - held: a pool thread (the attendant) or a waiter is turning the loop, and runs none of the user's handlers.
///  - down: the attendant is running jobs, and will pick the loop up again unless the count has moved.
///  - free: a waiter has left it, and is likely to come back.
/// When a loop has been `down` or `free` for 2 to 4 ms, the standby has a new attendant take it.
///
/// No wake-up is lost: whoever adds work stores it and then reads the mode, and whoever frees the loop stores the mode
/// and then looks for work, both in the one order of sequentially consistent operations.
class Reactor final : public transport::LoopHost {
 public:
  explicit Reactor(Dispatcher& dispatcher) : dispatcher_(dispatcher), loop_(*this) {}

  /// The one whose jobs this thread is running or whose loop it holds, or null.
  static Reactor* current();
  /// Gives up this thread's loop and run queue, unless they are `kept`'s, before it waits.
  static void leaveCurrentUnless(const Reactor* kept);

  [[nodiscard]] transport::Loop& loop() { return loop_; }
  [[nodiscard]] Dispatcher& dispatcher() const { return dispatcher_; }

  /// Has the attendant run `job`.
  void post(JobPtr job);

  /// If nobody holds the loop, turns it until `future` is done or there are jobs to run, and returns true.
  bool tryDrive(FutureCore& future);
  /// A waiter has found the loop held. One that keeps coming is left the loop, if there is no other work.
  void noteWaiter(TimePoint now);
  /// Something is on its way for which no thread will wait, so the loop is not left free for a while.
  void expectInput();
  /// While any waiter sleeps, the loop is not left free.
  void countSleeper(int change);

  /// The standby's look. Returns when to look again: kNever if nothing has happened and nothing needs watching.
  TimePoint look(TimePoint now);
  /// Whether a look would find nothing.
  [[nodiscard]] bool isUnchanged() const { return state_.load() == seenByStandby_; }
  /// Has the loop closed soon.
  void close();
  [[nodiscard]] bool isClosed() const { return modeOf(state_.load()) == Mode::closed; }
  /// Counts the attendant's rounds.
  [[nodiscard]] std::uint64_t rounds() const { return rounds_.load(std::memory_order_relaxed); }

  void ensureAttended() override;
  [[nodiscard]] bool isOwnTurn() const override;
  [[nodiscard]] bool isOwnThread() const override;
  void offload(Function<void()> work) override;
  void detach(Function<void()> work) override;
  [[nodiscard]] TimePoint now() const override;
  transport::TimerId startTimer(TimePoint due, Function<void()> action) override;
  void cancelTimer(transport::TimerId timer) override;

 private:
  enum class Mode : std::uint8_t { held, down, free, closed };
  static Mode modeOf(std::uint64_t state) { return static_cast<Mode>(state & 3U); }

  bool take(std::uint64_t state);
  std::uint64_t release(Mode mode, TimePoint now);
  void summon(JobList stuck = {});
  void attend();
  void leave(TimePoint now);
  [[nodiscard]] bool hasServedLately(TimePoint now) const;
  template <class Done, class BeforeSleep>
  TimePoint awaitInput(TimePoint lastLook, Done done, BeforeSleep beforeSleep);
  bool runJobs(TimePoint start);
  JobPtr nextJob();
  void spillJobs();
  void shutDown();

  Dispatcher& dispatcher_;
  transport::Loop loop_;
  std::atomic<std::uint64_t> state_{static_cast<std::uint64_t>(Mode::free)};
  std::atomic<std::uint64_t> rounds_{0};
  std::atomic<TimePoint> releasedAt_{};
  std::uint64_t seenByStandby_ = 0;

  // The holder's.
  bool closing_ = false;

  SpinLock jobsLock_;
  JobList jobs_;
  bool takesJobs_ = true;
  std::atomic<bool> hasJobs_{false};

  std::atomic<int> sleepers_{0};
  std::atomic<TimePoint> lastServed_{};
  std::atomic<bool> wantedByWaiter_{false};
  std::atomic<TimePoint> lastWaiter_{};
};

}  // namespace baton::detail
