#pragma once

#include <baton/base/function.hpp>
#include <baton/base/time.hpp>

#include <mutex>
#include <optional>

namespace baton::detail {

class Dispatcher;

/// The waits of the thread that ends an RpcEnv, kept where a clock that is stepped by hand can see them. Thread-safe.
class Closer {
 public:
  explicit Closer(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  /// From `true` until `false` that thread has work, except while it sleeps.
  void setBusy(bool busy);
  /// The RpcEnv's time after `span`.
  [[nodiscard]] TimePoint soon(Duration span) const;
  /// Sleeps, briefly at first, until `condition()` holds, or returns false at `deadline`. Any thread may call
  /// `condition` meanwhile.
  bool sleepUntil(const Function<bool()>& condition, TimePoint deadline = kNever);
  /// As `Clocked::restingAt`.
  [[nodiscard]] std::optional<std::uint64_t> restingAt() const;

 private:
  Dispatcher& dispatcher_;
  mutable std::mutex mutex_;
  bool busy_ = false;
  const Function<bool()>* condition_ = nullptr;
  TimePoint deadline_{};
  std::uint64_t steps_ = 0;
};

}  // namespace baton::detail
