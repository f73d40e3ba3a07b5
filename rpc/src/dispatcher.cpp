#include "dispatcher.hpp"

#include <pthread.h>
#include <uv.h>

#include <algorithm>
#include <csignal>

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// The coarse clock lags by at most one kernel tick, and a tick is at most this long.
constexpr auto kCoarseLag = 10ms;
constexpr std::size_t kConnectionsPerLoop = 2;
/// A callback that retries whatever the outcome would otherwise keep a stopped RpcEnv busy for ever.
constexpr unsigned kDeepestAfterStop = 64;

thread_local constinit Dispatcher* threadOwner = nullptr;
thread_local constinit unsigned depthAfterStop = 0;

TimePoint noEarlierThanNow() {
  timespec coarse{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
  return TimePoint(std::chrono::seconds(coarse.tv_sec) + std::chrono::nanoseconds(coarse.tv_nsec) + kCoarseLag);
}

}  // namespace

Dispatcher::Dispatcher(const RpcEnvConfig& config)
    : logger_(config.logger),
      clock_(config.clock),
      pollTime_(clock_ ? Duration() : config.pollTime),
      cores_(uv_available_parallelism()),
      pool_(
          config.maxThreads, [this] { prepareThread(); }, [this](Job& job) { runGuarded(job); }),
      reactors_(config.maxLoops != 0 ? config.maxLoops : std::max(1U, cores_ / 2)) {
  reactors_.front() = std::make_unique<Reactor>(*this);
  reactorCount_ = 1;
}

Dispatcher::~Dispatcher() = default;

Dispatcher* Dispatcher::ofThisThread() { return threadOwner; }

void Dispatcher::prepareThread() {
  threadOwner = this;
  // A failed write has to be an error and not a signal, and the process's dispositions are the application's.
  sigset_t ofWrites;
  sigemptyset(&ofWrites);
  sigaddset(&ofWrites, SIGPIPE);
  sigaddset(&ofWrites, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &ofWrites, nullptr);
  pthread_setname_np(pthread_self(), "baton");
}

std::thread Dispatcher::startThread(Function<void()> body) {
  return std::thread([this, body = std::move(body)] {
    prepareThread();
    body();
  });
}

void Dispatcher::start() {
  standby_ = startThread([this] { standBy(); });
  if (clock_) clock_->attach(std::shared_ptr<Clocked>(shared_from_this(), this));
}

void Dispatcher::stop() {
  {
    const std::scoped_lock lock(mutex_);
    takesReactors_ = false;
  }
  for (const auto& reactor : reactors()) reactor->close();
  closer_.sleepUntil([this] { return std::ranges::all_of(reactors(), &Reactor::isClosed); });
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  pokeStandby();
  standby_.join();
  timers_.close();
  pool_.refuseJobs();
  // Waited for here, where a stepped clock sees it, since a job may need time to pass.
  closer_.sleepUntil([this] { return pool_.load().jobs == 0; });
  pool_.join();
}

void Dispatcher::enqueue(JobPtr job) {
  Reactor* reactor = Reactor::current();
  (reactor != nullptr && &reactor->dispatcher() == this ? *reactor : firstReactor()).post(std::move(job));
}

void Dispatcher::runOnPool(JobList jobs) {
  pool_.submit(jobs);
  if (jobs.empty() || depthAfterStop >= kDeepestAfterStop) return;
  ++depthAfterStop;
  while (const JobPtr job = jobs.pop()) runGuarded(*job);
  --depthAfterStop;
}

void Dispatcher::runGuarded(Job& job) const noexcept {
  const DetachedScope scope;
  try {
    job.run();
  } catch (...) {
    logger_.write(LogLevel::error, currentError(ErrorCode::remote).within("a callback threw").what());
  }
}

Reactor& Dispatcher::pickReactor(std::size_t connections) {
  const std::scoped_lock lock(mutex_);
  const std::size_t count = reactorCount_;
  if (takesReactors_ && count < reactors_.size() && connections >= count * kConnectionsPerLoop) {
    try {
      reactors_[count] = std::make_unique<Reactor>(*this);
      ++reactorCount_;
      return *reactors_[count];
    } catch (const Error& error) {
      logger_.write(LogLevel::warning, error.what());
    }
  }
  return *reactors_[picks_++ % count];
}

TimePoint Dispatcher::deadlineAfter(Duration timeout) const {
  return timeout.after(clock_ || timeout < Duration(10s) ? now() : noEarlierThanNow());
}

bool Dispatcher::hasPassed(TimePoint deadline) const {
  return (clock_ || noEarlierThanNow() >= deadline) && now() >= deadline;
}

TimerId Dispatcher::startTimer(TimePoint due, Function<void()> action) {
  bool isFirst = false;
  const TimerId timer = timers_.add(due, std::move(action), isFirst);
  if (isFirst && !clock_) pokeStandby();
  return timer;
}

void Dispatcher::lookForInput() {
  for (const auto& reactor : reactors()) reactor->loop().interrupt();
}

void Dispatcher::pokeStandby() {
  const std::scoped_lock lock(mutex_);
  standbyPoked_ = true;
  standbyWake_.notify_one();
}

void Dispatcher::standBy() {
  TimePoint nextLook{};
  while (true) {
    if (!clock_) fireTimers();
    const TimePoint monotonic = std::chrono::steady_clock::now();
    if (!standbyParked_ && monotonic >= nextLook) {
      nextLook = lookAtLoops(monotonic);
    }
    const TimePoint wakeAt = std::min(standbyParked_ ? kNever : nextLook, clock_ ? kNever : timers_.next());
    std::unique_lock lock(mutex_);
    // An hour at most, since the largest time overflows inside the wait.
    standbyWake_.wait_until(lock, std::min(wakeAt, monotonic + 1h), [this] { return standbyPoked_; });
    standbyPoked_ = false;
    if (stopping_) return;
  }
}

/// Returns when to look again. If the standby has parked, that is as soon as it is roused.
TimePoint Dispatcher::lookAtLoops(TimePoint now) {
  TimePoint next = kNever;
  for (const auto& reactor : reactors()) next = std::min(next, reactor->look(now));
  if (next != kNever) return next;
  standbyParked_ = true;
  if (!std::ranges::all_of(reactors(), &Reactor::isUnchanged)) standbyParked_ = false;
  return now;
}

std::optional<std::uint64_t> Dispatcher::restingAt() const {
  const std::optional<std::uint64_t> closerAt = closer_.restingAt();
  if (!closerAt) return std::nullopt;
  const ThreadPool::Load load = pool_.load();
  long resting = waiting_;
  std::uint64_t activity = load.started + *closerAt + waitingChanges_;
  for (const auto& reactor : reactors()) {
    if (reactor->isClosed()) continue;
    if (!reactor->loop().isAsleep()) return std::nullopt;
    activity += reactor->rounds();
    ++resting;
  }
  if (static_cast<long>(load.jobs) > resting) return std::nullopt;
  return activity;
}

}  // namespace baton::detail
