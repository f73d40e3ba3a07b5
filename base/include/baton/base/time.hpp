#pragma once

#include <chrono>
#include <compare>
#include <string>
#include <type_traits>

namespace baton {

/// An instant on the monotonic clock, which steps of the wall clock do not move.
using TimePoint = std::chrono::steady_clock::time_point;

/// The deadline of something that has none.
inline constexpr TimePoint kNever = TimePoint::max();

/// A span of time made from any `std::chrono::duration`. It saturates, so `hours::max()` means for ever, and a
/// negative span is zero.
class Duration {
 public:
  constexpr Duration() = default;

  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> span) {
    constexpr double kLargestSeconds = 9e9;
    const double seconds = std::chrono::duration<double>(span).count();
    if (seconds >= kLargestSeconds) {
      span_ = std::chrono::nanoseconds::max();
    } else if (seconds > 0) {
      span_ = std::chrono::duration_cast<std::chrono::nanoseconds>(span);
    }
  }

  static constexpr Duration forever() { return std::chrono::nanoseconds::max(); }

  [[nodiscard]] constexpr std::chrono::nanoseconds chrono() const { return span_; }
  [[nodiscard]] constexpr double seconds() const { return std::chrono::duration<double>(span_).count(); }
  /// The instant this long after `start`, or kNever.
  [[nodiscard]] constexpr TimePoint after(TimePoint start) const {
    return span_ >= kNever - start ? kNever : start + span_;
  }

  friend constexpr auto operator<=>(const Duration&, const Duration&) = default;

 private:
  std::chrono::nanoseconds span_{};
};

/// As people write it: "250ms", "1.5s".
std::string toString(Duration span);

}  // namespace baton
