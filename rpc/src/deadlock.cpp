#include "deadlock.hpp"

#include "delivery.hpp"
#include "env_core.hpp"
#include "scope.hpp"

namespace baton::detail {
namespace {

/// Whether the wait can end only once the endpoint that it needs is no longer blocked.
bool isStuckBehind(const WaitEdge& edge, const WaitEdge& next) {
  if (next.awaited == nullptr || edge.awaited->done()) return false;
  // An ask that was handled and put aside may be answered by any thread.
  return !edge.awaited->started || next.serving == edge.awaited;
}

bool closesCycle(Inbox& waiter) {
  // Each cycle is broken by the wait that closes it, so the walk meets no other.
  for (const WaitEdge* edge = &waiter.waitEdge; isStuckBehind(*edge, edge->needs->waitEdge);
       edge = &edge->needs->waitEdge) {
    if (edge->needs.get() == &waiter) return true;
  }
  return false;
}

}  // namespace

DeadlockCheck::DeadlockCheck(FutureCore& future) {
  Inbox* waiter = currentScope().inbox;
  if (waiter == nullptr || !waiter->isSerial()) return;
  std::shared_ptr<Inbox> needs = future.source->needs();
  if (!needs || &needs->env() != &waiter->env()) return;

  const Delivery* call = Delivery::current();
  std::unique_lock lock(waiter->env().waitsMutex);
  waiter->waitEdge = {&future, needs, call != nullptr ? call->localFuture() : nullptr};
  if (!closesCycle(*waiter)) {
    waiter_ = waiter;
    return;
  }
  waiter->waitEdge = {};
  lock.unlock();
  future.cancel(ErrorCode::deadlock);
  future.fail(givenUp(ErrorCode::deadlock));
}

DeadlockCheck::~DeadlockCheck() {
  if (waiter_ == nullptr) return;
  WaitEdge ended;
  const std::scoped_lock lock(waiter_->env().waitsMutex);
  std::swap(ended, waiter_->waitEdge);
}

}  // namespace baton::detail
