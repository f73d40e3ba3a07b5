#pragma once

#include <baton/base/function.hpp>
#include <baton/base/time.hpp>

#include <cstdint>
#include <memory>
#include <optional>

namespace baton {

/// An RpcEnv as a clock that is stepped by hand sees it. Thread-safe.
class Clocked {
 public:
  virtual ~Clocked() = default;

  /// When its next timer is due, or kNever.
  [[nodiscard]] virtual TimePoint nextTimer() const = 0;
  /// Fires the timers that are due, on the calling thread.
  virtual void fireTimers() = 0;
  /// Its descriptors may have become ready, so it is not at rest until it has looked.
  virtual void lookForInput() = 0;
  /// Empty while it has work that can run; code that waits for a Future cannot, and nor can a timer. Otherwise a
  /// count that differs whenever it has done anything in between.
  [[nodiscard]] virtual std::optional<std::uint64_t> restingAt() const = 0;
};

/// Replaces the monotonic clock of an RpcEnv, which then lets no timer fall due by itself. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  [[nodiscard]] virtual TimePoint now() const = 0;
  /// Called once by each RpcEnv that uses this clock.
  virtual void attach(std::weak_ptr<Clocked> env) = 0;
  /// The calling thread is about to wait. Moves things on until `done()` and returns true, or leaves it to wait.
  virtual bool runUntil(const Function<bool()>& done) = 0;
};

}  // namespace baton
