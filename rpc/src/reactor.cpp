#include "reactor.hpp"

#include "dispatcher.hpp"
#include "poller.hpp"

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// Jobs run for about this long before the loop turns again.
constexpr auto kTurnLength = 100us;
constexpr unsigned kJobsPerClockReading = 8;
/// Jobs this long are worth another core when a turn cannot finish them.
constexpr auto kWorthAnotherCore = 10us;
/// A loop that has been down or free for this long gets a new attendant.
constexpr auto kLongestAbsence = 2ms;
/// Each look takes a core from some call for a moment, so they are rare enough to stay out of the 99th percentile.
constexpr auto kLookInterval = 4ms;
/// A loop that has run jobs this recently keeps its attendant.
constexpr auto kServedLately = 10ms;
/// A waiter that comes back this soon would find the loop before the standby does.
constexpr auto kWaiterStreak = 2ms;

/// What this thread has to do with a Reactor.
struct Turn {
  Reactor* reactor = nullptr;
  bool holds = false;
  std::uint64_t putDownAs = 0;
};
thread_local constinit Turn turn;

}  // namespace

Reactor* Reactor::current() { return turn.reactor; }

bool Reactor::isOwnTurn() const { return turn.reactor == this && (turn.holds || state_.load() == turn.putDownAs); }

bool Reactor::take(std::uint64_t state) { return state_.compare_exchange_strong(state, state & ~std::uint64_t{3}); }

std::uint64_t Reactor::release(Mode mode, TimePoint now) {
  releasedAt_.store(now, std::memory_order_relaxed);
  const std::uint64_t state = state_.load(std::memory_order_relaxed) + 4 + static_cast<std::uint64_t>(mode);
  state_.store(state);
  dispatcher_.rouseStandby();
  return state;
}

void Reactor::summon(JobList stuck) {
  dispatcher_.pool().submitAttendant(makeJob([this] { attend(); }), stuck);
}

void Reactor::ensureAttended() {
  const std::uint64_t state = state_.load();
  if (modeOf(state) == Mode::free && take(state)) summon();
}

void Reactor::leaveCurrentUnless(const Reactor* kept) {
  Reactor* own = turn.reactor;
  if (own == nullptr || (own == kept && !own->hasJobs_.load()) || !own->take(turn.putDownAs)) return;
  own->dispatcher_.pool().countKept(1);
  own->summon();
}

void Reactor::post(JobPtr job) {
  {
    const std::scoped_lock lock(jobsLock_);
    if (takesJobs_) jobs_.push(std::move(job));
    if (!hasJobs_.load(std::memory_order_relaxed)) hasJobs_.store(true);
  }
  if (job) return dispatcher_.runOnPool(JobList(std::move(job)));
  if (isOwnTurn()) return;
  loop_.interrupt();
  ensureAttended();
}

JobPtr Reactor::nextJob() {
  const std::scoped_lock lock(jobsLock_);
  JobPtr job = jobs_.pop();
  if (jobs_.empty()) hasJobs_.store(false, std::memory_order_relaxed);
  return job;
}

void Reactor::spillJobs() {
  std::unique_lock lock(jobsLock_);
  JobList spilled(std::move(jobs_));
  hasJobs_.store(false, std::memory_order_relaxed);
  lock.unlock();
  dispatcher_.runOnPool(std::move(spilled));
}

template <class Done, class BeforeSleep>
TimePoint Reactor::awaitInput(TimePoint lastLook, Done done, BeforeSleep beforeSleep) {
  Poller poller(dispatcher_.pollTime());
  // Saturated, this thread never polls, and another on its core would stay behind it for a whole time slice.
  if (poller.now() - lastLook > kTurnLength) poller.makeWay();
  do {
    if (loop_.poll(poller.now()) || loop_.runQueued() || done()) {
      poller.hit();
      return poller.now();
    }
  } while (poller.again());
  beforeSleep();
  loop_.sleep();
  poller.slept();
  return poller.now();
}

void Reactor::attend() {
  turn = {.reactor = this, .holds = true};
  TimePoint now = std::chrono::steady_clock::now();
  while (true) {
    rounds_.store(rounds() + 1, std::memory_order_relaxed);
    loop_.runQueued();
    if (closing_) {
      shutDown();
      break;
    }
    if (wantedByWaiter_.load(std::memory_order_relaxed) && sleepers_.load() == 0 && wantedByWaiter_.exchange(false) &&
        !hasServedLately(now)) {
      leave(now);
      break;
    }
    // A stepped clock takes sleep for rest, so no input may be waiting then.
    const auto hasWork = [this] { return hasJobs_.load() || (dispatcher_.clock() != nullptr && loop_.pollSockets()); };
    now = awaitInput(now, hasWork, [] {});
    if (hasJobs_.load() && !runJobs(now)) {
      dispatcher_.pool().countKept(-1);
      break;
    }
  }
  turn = {};
}

/// False if the loop was taken meanwhile.
bool Reactor::runJobs(TimePoint start) {
  lastServed_.store(start, std::memory_order_relaxed);
  if (dispatcher_.pool().isFull()) {
    spillJobs();
    return true;
  }
  turn.holds = false;
  turn.putDownAs = release(Mode::down, start);
  for (unsigned count = 1; hasJobs_.load(std::memory_order_relaxed) && state_.load() == turn.putDownAs; ++count) {
    if (const JobPtr job = nextJob()) dispatcher_.runGuarded(*job);
    if (count % kJobsPerClockReading != 0) continue;
    const auto elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed < kTurnLength) continue;
    if (elapsed > count * kWorthAnotherCore && dispatcher_.hasSpareCores()) spillJobs();
    break;
  }
  turn.holds = take(turn.putDownAs);
  return turn.holds;
}

bool Reactor::hasServedLately(TimePoint now) const { return now - lastServed_.load() < kServedLately; }

void Reactor::leave(TimePoint now) {
  if (closing_) return summon();
  release(Mode::free, now);
  if (hasJobs_.load() || loop_.hasUrgentWork() || sleepers_.load() > 0 || hasServedLately(now)) ensureAttended();
}

bool Reactor::tryDrive(FutureCore& future) {
  const std::uint64_t state = state_.load();
  const bool putDownHere = turn.reactor == this && state == turn.putDownAs;
  if (!(putDownHere || modeOf(state) == Mode::free) || !take(state)) return false;

  const Turn outer = std::exchange(turn, {.reactor = this, .holds = true});
  const auto finished = [&] { return future.done() || hasJobs_.load() || closing_; };
  bool listens = false;
  const auto listen = [&] {
    // A timeout or a cancellation completes it on another thread.
    if (!std::exchange(listens, true)) future.addInternal(continuation([this] { loop_.interrupt(); }));
  };
  TimePoint now = kNever;
  loop_.runQueued();
  do {
    now = awaitInput(now, finished, listen);
  } while (!finished());
  loop_.runQueued();
  turn = outer;

  if (!putDownHere) {
    leave(now);
  } else if (future.done()) {
    turn.putDownAs = release(Mode::down, now);
  } else {
    dispatcher_.pool().countKept(1);
    turn.putDownAs = ~std::uint64_t{0};
    summon();
  }
  return true;
}

void Reactor::noteWaiter(TimePoint now) {
  if (now - lastWaiter_.exchange(now, std::memory_order_relaxed) < kWaiterStreak) wantedByWaiter_.store(true);
}

void Reactor::expectInput() {
  if (isOwnTurn()) return;
  lastServed_.store(std::chrono::steady_clock::now());
  ensureAttended();
}

void Reactor::countSleeper(int change) {
  sleepers_ += change;
  if (change > 0) ensureAttended();
}

TimePoint Reactor::look(TimePoint now) {
  const std::uint64_t state = state_.load();
  const bool moved = std::exchange(seenByStandby_, state) != state;
  const Mode mode = modeOf(state);
  if (mode == Mode::held || mode == Mode::closed) return moved ? now + kLookInterval : kNever;
  const TimePoint since = releasedAt_.load(std::memory_order_relaxed);
  if (now - since < kLongestAbsence) return now - since < kTurnLength ? now + kLookInterval : since + kLongestAbsence;
  if (!take(state)) return now + kLookInterval;
  if (mode == Mode::down) dispatcher_.pool().countKept(1);
  // The jobs behind one that blocks may block too, so each gets a thread.
  std::unique_lock lock(jobsLock_);
  JobList stuck(std::move(jobs_));
  lock.unlock();
  summon(std::move(stuck));
  return now + kLongestAbsence;
}

void Reactor::close() {
  loop_.post([this] { closing_ = true; });
}

void Reactor::shutDown() {
  loop_.close();
  {
    const std::scoped_lock lock(jobsLock_);
    takesJobs_ = false;
  }
  spillJobs();
  release(Mode::closed, {});
}

bool Reactor::isOwnThread() const { return Dispatcher::ofThisThread() != nullptr; }

void Reactor::offload(Function<void()> work) { dispatcher_.runOnPool(JobList(makeJob(std::move(work)))); }

void Reactor::detach(Function<void()> work) {
  if (dispatcher_.clock() != nullptr) return offload(std::move(work));  // There it counts against rest.
  try {
    std::thread(std::move(work)).detach();
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::unreachable, error.what()).within("start a thread");
  }
}

TimePoint Reactor::now() const { return dispatcher_.now(); }

TimerId Reactor::startTimer(TimePoint due, Function<void()> action) {
  return dispatcher_.startTimer(due, std::move(action));
}

void Reactor::cancelTimer(TimerId timer) { dispatcher_.cancelTimer(timer); }

}  // namespace baton::detail
