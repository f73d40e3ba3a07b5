#pragma once

#include <baton/base/function.hpp>
#include <baton/base/spin_lock.hpp>

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

namespace baton {
class RpcEnv;
}  // namespace baton

namespace baton::blocks {

/// The bytes that the transfers of one service may hold together, handed out in turn. Thread-safe.
///
/// Holders can stall: a peer goes silent, or a callback waits for another transfer. So while somebody waits and
/// nothing is given back, the limit is raised, at ever longer intervals.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Bytes of a Budget, which must outlive it. They go back when it is destroyed.
  class Share {
   public:
    Share() = default;
    Share(Share&& other) noexcept { *this = std::move(other); }
    Share& operator=(Share&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Share() {
      if (bytes_ != 0) budget_->giveBack(bytes_);
    }

   private:
    friend class Budget;
    Share(Budget* budget, std::uint64_t bytes) : budget_(budget), bytes_(bytes) {}

    Budget* budget_ = nullptr;
    std::uint64_t bytes_ = 0;
  };

  Budget(std::shared_ptr<RpcEnv> env, std::uint64_t limit);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  /// No share counts for more, so that no one block can shut the others out.
  [[nodiscard]] std::uint64_t largestShare() const { return limit_ / 4; }
  /// Whether less than half is taken.
  [[nodiscard]] bool ample() const { return used_.load(std::memory_order_relaxed) < limit_ / 2; }

  /// Nothing if the bytes do not fit or somebody waits.
  [[nodiscard]] std::optional<Share> tryTake(std::uint64_t bytes);
  /// Whether they fit or not.
  [[nodiscard]] Share take(std::uint64_t bytes);
  /// Calls `granted`, on any thread, when it is this caller's turn and the bytes fit.
  void wait(std::uint64_t bytes, Function<void(Share)> granted);

 private:
  struct Waiter {
    std::uint64_t bytes;
    Function<void(Share)> granted;
  };

  void giveBack(std::uint64_t bytes);
  void grant();
  void watchForStall(std::chrono::milliseconds interval);

  std::shared_ptr<RpcEnv> env_;
  std::uint64_t limit_;

  SpinLock lock_;
  std::atomic<std::uint64_t> used_{0};  // Changed under the lock.
  std::uint64_t ceiling_;
  std::deque<Waiter> waiters_;
  bool moved_ = false;
  bool watching_ = false;
};

}  // namespace baton::blocks
