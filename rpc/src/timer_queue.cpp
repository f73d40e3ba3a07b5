#include "timer_queue.hpp"

namespace baton::detail {

TimerId TimerQueue::add(TimePoint due, Function<void()> action, bool& isFirst) {
  const std::scoped_lock lock(mutex_);
  const TimerId timer{due, ++lastSerial_};
  if (closed_) return timer;
  const auto added = timers_.emplace_hint(timers_.end(), timer, std::move(action));
  isFirst = added == timers_.begin();
  return timer;
}

void TimerQueue::cancel(TimerId timer) {
  if (timer == TimerId{}) return;
  decltype(timers_)::node_type cancelled;
  const std::scoped_lock lock(mutex_);
  cancelled = timers_.extract(timer);
}

TimePoint TimerQueue::next() const {
  const std::scoped_lock lock(mutex_);
  return timers_.empty() ? kNever : timers_.begin()->first.first;
}

void TimerQueue::fire(TimePoint now) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (timers_.empty() || timers_.begin()->first.first > now) return;
    const auto due = timers_.extract(timers_.begin());
    lock.unlock();
    due.mapped()();
  }
}

void TimerQueue::close() {
  decltype(timers_) dropped;
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  dropped.swap(timers_);
}

}  // namespace baton::detail
