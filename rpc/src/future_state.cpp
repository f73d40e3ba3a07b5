#include <baton/rpc/detail/future_state.hpp>

#include "delivery.hpp"
#include "dispatcher.hpp"
#include "inbox.hpp"
#include "scope.hpp"

namespace baton::detail {
namespace {

/// Passes an outcome or a cancellation along a chain of Futures, which a loop made with `then` leaves longer than any
/// stack is deep. The links past a few are put off until the thread's outermost one has returned.
class ChainLink {
 public:
  template <class Step>
  static void follow(Step step) {
    if (depth >= kDeepest) return outermost->putOff_.push(makeJob(std::move(step)));
    ChainLink link;
    step();
    while (const JobPtr next = link.putOff_.pop()) next->run();
  }

 private:
  ChainLink() {
    if (depth++ == 0) outermost = this;
  }
  ~ChainLink() {
    if (--depth == 0) outermost = nullptr;
  }

  static constexpr unsigned kDeepest = 32;
  static inline thread_local constinit unsigned depth = 0;
  static inline thread_local constinit ChainLink* outermost = nullptr;
  JobList putOff_;
};

}  // namespace

void Continuation::run() {
  const ScopeGuard scope({static_cast<Inbox*>(endpoint_.get()), call_.get(), false});
  resume();
}

FutureCore::~FutureCore() {
  while (first_ != nullptr) std::exchange(first_, first_->next)->release();
}

void FutureCore::publish() {
  lock_.lock();
  Job* waiting = std::exchange(first_, nullptr);
  done_.store(true, std::memory_order_release);
  lock_.unlock();
  while (waiting != nullptr) dispatch(static_cast<Continuation*>(std::exchange(waiting, waiting->next)));
}

void FutureCore::dispatch(Continuation* continuation) const {
  JobPtr job(continuation);
  if (continuation->internal_)
    return ChainLink::follow([continuation, job = std::move(job)] { continuation->resume(); });
  // A copy, since the job may run, and let go of the endpoint, before `enqueue` returns.
  if (const std::shared_ptr<Executor> endpoint = continuation->endpoint_) return endpoint->enqueue(std::move(job));
  if (Executor* executor = source->executor()) return executor->enqueue(std::move(job));
  job->run();
}

void FutureCore::add(std::unique_ptr<Continuation> continuation) {
  std::unique_lock lock(lock_);
  if (done()) {
    lock.unlock();
    const std::shared_ptr<FutureSource> alive = source;  // The continuation may be this state's last owner.
    return dispatch(continuation.release());
  }
  Job* added = continuation.release();
  (first_ == nullptr ? first_ : last_->next) = added;
  last_ = added;
}

void FutureCore::addCallback(std::unique_ptr<Continuation> continuation) {
  const Scope& scope = currentScope();
  if (scope.inbox != nullptr) continuation->endpoint_ = scope.inbox->shared_from_this();
  if (scope.call != nullptr) continuation->call_ = scope.call->share();
  // First, since a coroutine that is resumed on another thread may destroy this state.
  expectLater();
  add(std::move(continuation));
}

void FutureCore::addInternal(std::unique_ptr<Continuation> continuation) {
  continuation->internal_ = true;
  add(std::move(continuation));
}

void FutureCore::expectLater() const {
  if (done()) return;
  if (Reactor* reactor = source->reactor()) reactor->expectInput();
}

bool FutureCore::suspend(std::coroutine_handle<> coroutine) {
  if (currentScope().awaitWaits) {
    wait();
    return false;
  }
  addCallback(continuation([coroutine] { coroutine.resume(); }));
  return true;
}

void FutureCore::cancel(ErrorCode reason) {
  if (!done()) source->cancel(*this, reason);
}

std::shared_ptr<PromiseSource> PromiseSource::following(const FutureCore* upstream) {
  Executor* executor = upstream != nullptr ? upstream->source->executor() : nullptr;
  auto source = std::make_shared<PromiseSource>(executor != nullptr ? executor->shared_from_this() : nullptr);
  if (upstream == nullptr) return source;
  source->reactor_ = upstream->source->reactor();
  return source;
}

void PromiseSource::needCurrentEndpoint() {
  Inbox* inbox = currentScope().inbox;
  need(inbox != nullptr ? inbox->share() : nullptr);
}

void PromiseSource::onCancel(Function<void()> handler) {
  std::unique_lock lock(lock_);
  if (finished_) return;
  if (!cancelled_) return std::swap(onCancel_, handler);
  lock.unlock();
  handler();
}

void PromiseSource::finish() {
  Function<void()> dropped;
  const std::scoped_lock lock(lock_);
  finished_ = true;
  std::swap(dropped, onCancel_);
}

void PromiseSource::cancel(FutureCore& future, ErrorCode reason) {
  std::unique_lock lock(lock_);
  if (finished_ || std::exchange(cancelled_, true)) return;
  Function<void()> handler = std::exchange(onCancel_, {});
  lock.unlock();
  handler ? ChainLink::follow(std::move(handler)) : future.fail(givenUp(reason));
}

void inheritCancellation(const std::shared_ptr<FutureCore>& future) {
  if (Delivery* call = Delivery::current()) call->adopt(future);
}

}  // namespace baton::detail
