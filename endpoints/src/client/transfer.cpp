#include "client/transfer.hpp"

#include <cmath>

namespace baton::blocks {
namespace {

Future<void> endlessSleep(RpcEnv& env) {
  const DetachedScope detached;
  return env.sleep(Duration::forever());
}

}  // namespace

/// One run of the queued steps. If the endpoint or the pool drops it, the transfer still has to end.
class Transfer::Turn {
 public:
  explicit Turn(std::shared_ptr<Transfer> transfer) : transfer_(std::move(transfer)) {}
  Turn(Turn&&) = default;
  ~Turn() {
    if (transfer_ == nullptr) return;
    transfer_->touchesFiles_ = false;
    transfer_->leaveHome(Error(ErrorCode::stopped, "the endpoint or RpcEnv that began the transfer has stopped"));
  }

  void operator()() { std::exchange(transfer_, nullptr)->drain(); }

 private:
  std::shared_ptr<Transfer> transfer_;
};

Transfer::Transfer(std::shared_ptr<ClientContext> shared, const Traits& traits)
    : context(std::move(shared)),
      alive(traits.waitsForDescriptor ? endlessSleep(*context->env) : Future<void>()),
      timeout_(traits.timeout.value_or(context->timeout())),
      touchesFiles_(traits.touchesFiles) {
  if (!traits.callsUser) return;
  if (auto executor = context->env->currentExecutor(); executor != context->envThreads) home_ = std::move(executor);
}

Transfer::~Transfer() { markEnded(); }

void Transfer::markEnded() {
  ended_ = true;
  if (alive.valid()) alive.cancel();
  if (watched_) context->watchdog->remove(*std::exchange(watched_, std::nullopt));
}

void Transfer::begin() {
  running_ = true;  // No other thread knows of it yet, and from here on their steps wait.
  watched_ = context->watchdog->add(weak_from_this(), timeout_);
  // The first request leaves from the caller's thread, which saves a wake-up. What follows must not run here.
  touchesFiles_ ? enqueue([] {}, false) : runStep({});
  std::unique_lock lock(lock_);
  endTurn(lock);
}

void Transfer::endTurn(std::unique_lock<SpinLock>& lock) {
  running_ = false;
  scheduled_ = !steps_.empty();
  if (!scheduled_) return;
  const auto home = home_;
  lock.unlock();
  schedule(home, false);
}

void Transfer::cancel() {
  enqueue([this] { abort(Error(ErrorCode::cancelled, "the transfer was cancelled")); }, false);
  if (alive.valid()) alive.cancel();
}

void Transfer::post(Function<void()> step) { enqueue(std::move(step), true); }

void Transfer::enqueue(Function<void()> step, bool mayRunHere) {
  std::unique_lock lock(lock_);
  steps_.push_back(std::move(step));
  if (running_ || std::exchange(scheduled_, true)) return;
  const auto home = home_;
  lock.unlock();
  schedule(home, mayRunHere);
}

void Transfer::schedule(const std::shared_ptr<Executor>& home, bool mayRunHere) {
  if (home != nullptr) {
    home->post(Turn(shared_from_this()));
  } else if (touchesFiles_.load(std::memory_order_relaxed)) {
    const DetachedScope detached;
    context->env->offload(Turn(shared_from_this()));
  } else if (mayRunHere) {
    drain();
  } else {
    context->envThreads->post([self = shared_from_this()] { self->drain(); });
  }
}

void Transfer::drain() {
  std::vector<Function<void()>> batch;
  std::unique_lock lock(lock_);
  if (std::exchange(running_, true)) return;
  scheduled_ = false;
  waitingForHomeSince_ = kNever;
  // An endpoint gets its other messages in between.
  const auto home = home_;
  do {
    batch.swap(steps_);
    lock.unlock();
    for (Function<void()>& step : batch) runStep(std::exchange(step, {}));
    batch.clear();
    lock.lock();
  } while (!steps_.empty() && home == nullptr);
  endTurn(lock);
}

void Transfer::runStep(const Function<void()>& step) {
  try {
    if (step && !ended_) step();
    if (ended_) return;
    const DetachedScope detached;
    advance();
  } catch (...) {
    const Error error = currentError(ErrorCode::remote);
    if (!step) {
      enqueue([this, error] { abort(error); }, false);  // This is `begin`, within which no callback may run.
    } else if (!ended_) {
      abort(error);
    }
  }
  granted_.reset();
}

void Transfer::leaveHome(const std::optional<Error>& reason) {
  std::unique_lock lock(lock_);
  if (reason && home_ != nullptr) muted = true;
  const auto left = std::exchange(home_, nullptr);
  scheduled_ = false;
  lock.unlock();
  enqueue([this, reason] { reason ? abort(*reason) : void(); }, false);
}

void Transfer::inspect(TimePoint now) {
  std::unique_lock lock(lock_);
  if (home_ != nullptr && scheduled_) waitingForHomeSince_ = std::min(waitingForHomeSince_, now);
  const bool stuck = home_ != nullptr && timeout_.after(waitingForHomeSince_) < now;
  const TimePoint before = std::exchange(inspectedAt_, now);
  const Check check{now, running_ && before < now ? now - before : std::chrono::nanoseconds()};
  lock.unlock();
  if (stuck) {
    leaveHome(Error(ErrorCode::timeout, "the endpoint that began the transfer has not run its callbacks for " +
                                            toString(timeout_) + " (BlockTransferConfig::timeout)"));
  } else {
    enqueue([this, check] { checkProgress(check); }, false);
  }
}

void Transfer::Link::progressed(TimePoint now) {
  lastProgress = now;
  failures = 0;
  lastFailure.clear();
}

void Transfer::Link::stopWaiting() {
  if (greeting.valid()) std::exchange(greeting, {}).cancel();
  if (pause.valid()) std::exchange(pause, {}).cancel();
}

bool Transfer::ready(Link& link, const std::string& sparkExecutorId) {
  if (link.waiting()) return false;
  if (link.dialect == nullptr) link.dialect = context->knownDialect(link.peer, sparkExecutorId);
  if (link.dialect != nullptr) return true;
  if (link.failures == 0) link.lastProgress = context->env->now();
  link.greeting = context->env->speaksBaton(link.peer, {.timeout = Duration::forever()});
  link.greeting.onComplete(asStep<bool>([this, &link](const Result<bool>& speaksBaton) {
    if (!std::exchange(link.greeting, {}).valid()) return;
    if (speaksBaton) {
      link.dialect = context->learnDialect(link.peer, *speaksBaton);
    } else {
      linkFailed(link, speaksBaton.error());
    }
  }));
  return false;
}

bool Transfer::mayRetry(Link& link, const Error& error) {
  using enum ErrorCode;
  const ErrorCode code = error.code();
  if (code == unreachable || code == badMessage) {
    link.dialect.reset();
    context->forgetDialect(link.peer);
  }
  link.lastFailure = error.what();
  const bool passing = code == unreachable || code == disconnected || code == corrupt || code == overloaded ||
                       code == stopped;  // Perhaps the peer, which restarts. If it is this side, the pause fails.
  return passing && link.failures++ < context->config.maxRetries;
}

void Transfer::backOff(Link& link) {
  constexpr double kLongestSeconds = 10;
  const double first = context->config.retryWait.seconds();
  const double doubled = std::ldexp(first, static_cast<int>(std::clamp(link.failures, 1U, 64U)) - 1);
  const DetachedScope detached;
  link.pause = context->env->sleep(std::chrono::duration<double>(std::min(doubled, std::max(first, kLongestSeconds))));
  link.pause.onComplete(asStep<void>([this, &link](const Result<void>& slept) {
    if (!std::exchange(link.pause, {}).valid()) return;
    if (!slept) abort(slept.error());
  }));
  ++context->retries;
}

std::optional<Error> Transfer::overdue(Link& link, const Check& check) const {
  if (link.lastProgress < check.now) link.lastProgress = std::min(link.lastProgress + check.ownTime, check.now);
  if (check.now < timeout_.after(link.lastProgress)) return std::nullopt;
  return Error(ErrorCode::timeout, "no progress for " + toString(timeout_) + " (BlockTransferConfig::timeout)" +
                                       (link.lastFailure.empty() ? "" : ", after: " + link.lastFailure));
}

std::optional<Budget::Share> Transfer::admit(std::uint64_t bytes, bool starved) {
  if (granted_) return std::exchange(granted_, std::nullopt);
  auto share = context->budget->tryTake(bytes);
  if (share || !starved || std::exchange(queuedForBudget_, true)) return share;
  context->budget->wait(bytes, [self = shared_from_this()](Budget::Share granted) {
    auto step = [transfer = self.get(), granted = std::move(granted)]() mutable {
      transfer->queuedForBudget_ = false;
      transfer->granted_ = std::move(granted);
    };
    self->enqueue(std::move(step), false);
  });
  return std::nullopt;
}

}  // namespace baton::blocks
