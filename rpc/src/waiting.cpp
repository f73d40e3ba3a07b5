// How a thread waits for a Future: by turning the loop that will bring it, by polling briefly, or asleep.
#include "deadlock.hpp"
#include "dispatcher.hpp"
#include "inbox.hpp"
#include "poller.hpp"
#include "scope.hpp"

namespace baton::detail {
namespace {

void sleepUntilDone(FutureCore& future, Reactor* reactor) {
  struct Sleeper {
    std::mutex mutex;
    std::condition_variable wake;
    bool woken = false;
  };
  const auto sleeper = std::make_shared<Sleeper>();
  Dispatcher* owner = Dispatcher::ofThisThread();
  if (reactor != nullptr) reactor->countSleeper(1);
  // The counts fall when the outcome comes, not when this thread gets to run again.
  future.addInternal(continuation([sleeper, owner, reactor] {
    if (owner != nullptr) owner->countWaiting(-1);
    if (reactor != nullptr) reactor->countSleeper(-1);
    {
      const std::scoped_lock lock(sleeper->mutex);
      sleeper->woken = true;
    }
    sleeper->wake.notify_one();
  }));
  // Only now, or a thread whose outcome has already come would seem to be at rest.
  if (owner != nullptr) owner->countWaiting(1);
  std::unique_lock lock(sleeper->mutex);
  sleeper->wake.wait(lock, [&] { return sleeper->woken; });
}

}  // namespace

void FutureCore::wait() {
  if (done()) return;
  if (const Inbox* waiter = currentScope().inbox) source->awaitedBy(*waiter);
  const DeadlockCheck check(*this);
  if (done()) return;

  Reactor* reactor = source->reactor();
  Reactor* drivable = reactor != nullptr && reactor->dispatcher().letsWaitersDrive() ? reactor : nullptr;
  Reactor::leaveCurrentUnless(drivable);
  if (drivable != nullptr && drivable->tryDrive(*this) && done()) return;

  // A source's executor is always its Dispatcher.
  const auto* dispatcher = static_cast<const Dispatcher*>(source->executor());
  Clock* clock = dispatcher != nullptr ? dispatcher->clock() : nullptr;
  if (clock != nullptr && clock->runUntil([this] { return done(); })) return;
  Poller poller(dispatcher != nullptr ? dispatcher->pollTime() : Duration());
  if (drivable != nullptr) drivable->noteWaiter(poller.now());
  while (poller.again()) {
    if (!done() && drivable != nullptr) drivable->tryDrive(*this);
    if (done()) return poller.hit();
  }
  sleepUntilDone(*this, reactor);
  poller.slept();
}

}  // namespace baton::detail
