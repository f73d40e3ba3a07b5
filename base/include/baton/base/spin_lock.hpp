#pragma once

#include <sched.h>

#include <atomic>

namespace baton {

/// A lock for sections of nanoseconds, where a mutex's sleep and wake-up would cost more than a whole call.
class SpinLock {
 public:
  void lock() noexcept {
    for (unsigned looks = 0; !try_lock();) {
      while (held_.load(std::memory_order_relaxed)) {
        // The holder may have lost its core to this thread.
        if (++looks > kLooksBeforeYield) sched_yield();
      }
    }
  }
  // NOLINTNEXTLINE(readability-identifier-naming): the standard's Lockable names it.
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  static constexpr unsigned kLooksBeforeYield = 2000;
  std::atomic<bool> held_{false};
};

}  // namespace baton
