#pragma once

#include <baton/transport/loop.hpp>

#include <map>
#include <mutex>

namespace baton::detail {

using transport::TimerId;

/// Brief actions by the time at which they are due. Thread-safe; no action runs or is destroyed under its lock.
class TimerQueue {
 public:
  /// Sets `isFirst` if no other is due sooner. Once closed, it drops `action`.
  TimerId add(TimePoint due, Function<void()> action, bool& isFirst);
  void cancel(TimerId timer);
  /// kNever if there is none.
  [[nodiscard]] TimePoint next() const;
  /// Runs those that are due at `now`.
  void fire(TimePoint now);
  /// Drops them all.
  void close();

 private:
  mutable std::mutex mutex_;
  std::map<TimerId, Function<void()>> timers_;
  std::uint64_t lastSerial_ = 0;
  bool closed_ = false;
};

}  // namespace baton::detail
