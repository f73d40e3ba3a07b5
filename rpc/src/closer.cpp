#include "closer.hpp"

#include "dispatcher.hpp"

namespace baton::detail {

void Closer::setBusy(bool busy) {
  const std::scoped_lock lock(mutex_);
  busy_ = busy;
  ++steps_;
}

TimePoint Closer::soon(Duration span) const { return span.after(dispatcher_.now()); }

bool Closer::sleepUntil(const Function<bool()>& condition, TimePoint deadline) {
  using namespace std::chrono_literals;
  // A stepped clock skips to the next timer.
  const TimerId alarm = dispatcher_.clock() != nullptr ? dispatcher_.startTimer(deadline, [] {}) : TimerId{};
  std::unique_lock lock(mutex_);
  condition_ = &condition;
  deadline_ = deadline;
  ++steps_;
  bool holds = condition();
  for (std::chrono::microseconds pause = 10us; !holds && dispatcher_.now() < deadline; holds = condition()) {
    lock.unlock();
    std::this_thread::sleep_for(pause);
    pause = std::min<decltype(pause)>(pause * 3 / 2, 2ms);
    lock.lock();
  }
  condition_ = nullptr;
  dispatcher_.cancelTimer(alarm);
  return holds;
}

std::optional<std::uint64_t> Closer::restingAt() const {
  const std::scoped_lock lock(mutex_);
  if (busy_ && (condition_ == nullptr || dispatcher_.now() >= deadline_ || (*condition_)())) return std::nullopt;
  return steps_;
}

}  // namespace baton::detail
