#pragma once

#include <baton/base/time.hpp>

#include "block_rules.hpp"

#include <algorithm>
#include <bit>

namespace baton::blocks {

/// How large the pieces of a transfer with one peer are, and how many are under way.
///
/// The window grows while answers take little longer than the fastest one did, which means that they wait for
/// distance and not in a queue. A deeper queue would only delay the transfers behind it.
class Pacer {
 public:
  Pacer(Duration timeout, std::uint64_t largestPiece)
      : timeout_(timeout.chrono()), largestPiece_(std::bit_floor(std::clamp(largestPiece, kChunkSize, kPieceSize))) {
    // Progress shows only piece by piece, so a short timeout starts with pieces that a slow link can finish in time.
    constexpr double kSlowBytesPerSecond = 64 << 10;
    const auto fitting = static_cast<std::uint64_t>(timeout.seconds() * kSlowBytesPerSecond);
    piece_ = std::bit_floor(std::clamp(fitting, kChunkSize, largestPiece_));
  }

  [[nodiscard]] std::uint64_t piece() const { return piece_; }
  [[nodiscard]] std::size_t window() const { return window_; }

  /// Notes that a piece of `bytes` has been answered after `latency`.
  void answered(std::uint64_t bytes, std::chrono::nanoseconds latency) {
    if (bytes < piece_ / 2) return;
    if (piece_ < largestPiece_ && latency < timeout_ / 8) {
      piece_ *= 2;
      fastest_ = std::chrono::nanoseconds::max();
      return;
    }
    fastest_ = std::min(fastest_, latency);
    if (latency < 2 * fastest_) window_ = std::min(window_ + 1, kLargestWindow);
    if (latency > 4 * fastest_) window_ = std::max(window_ - 1, kSmallestWindow);
  }

 private:
  static constexpr std::size_t kSmallestWindow = 6;
  static constexpr std::size_t kLargestWindow = 1024;

  std::chrono::nanoseconds timeout_;
  std::uint64_t largestPiece_;
  std::uint64_t piece_;
  std::size_t window_ = kSmallestWindow;
  std::chrono::nanoseconds fastest_ = std::chrono::nanoseconds::max();
};

}  // namespace baton::blocks
