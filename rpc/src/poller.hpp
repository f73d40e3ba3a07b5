#pragma once

#include <baton/base/time.hpp>

namespace baton::detail {

/// Decides, during one wait of one thread, whether to look again or to sleep. It learns from that thread's earlier
/// waits, so that a thread polls only while it pays.
class Poller {
 public:
  explicit Poller(Duration limit) : limit_(limit.chrono()) {}

  /// On the monotonic clock, as of the last look.
  [[nodiscard]] TimePoint now() const { return now_; }
  /// After a look that found nothing: pauses briefly and returns true, or says that it is time to sleep.
  bool again();
  /// After a look that found something.
  void hit() const;
  /// After the sleep.
  void slept();

  /// Lets a thread that shares this core run, unless yielding has lately cost whole time slices.
  void makeWay();

 private:
  void yield();

  std::chrono::nanoseconds limit_;
  TimePoint start_ = std::chrono::steady_clock::now();
  TimePoint now_ = start_;
};

}  // namespace baton::detail
