#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace baton::blocks {

/// A limit on bytes, and how many are taken. Thread-safe.
struct Quota {
  explicit Quota(std::uint64_t most) : limit(most) {}

  const std::uint64_t limit;
  std::atomic<std::uint64_t> used{0};
};

/// Bytes taken from a Quota, and given back on destruction.
class Reservation {
 public:
  Reservation() = default;
  explicit Reservation(std::shared_ptr<Quota> quota) : quota_(std::move(quota)) {}
  Reservation(Reservation&& other) noexcept { *this = std::move(other); }
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(quota_, other.quota_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() {
    if (bytes_ != 0) quota_->used -= bytes_;
  }

  explicit operator bool() const { return quota_ != nullptr; }
  [[nodiscard]] const Quota& quota() const { return *quota_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Grows to at least `bytes`, unless the quota would be passed by more than `credit`.
  [[nodiscard]] bool growTo(std::uint64_t bytes, std::uint64_t credit) {
    if (bytes <= bytes_) return true;
    const std::uint64_t extra = bytes - bytes_;
    const std::uint64_t ceiling = credit > UINT64_MAX - quota_->limit ? UINT64_MAX : quota_->limit + credit;
    std::uint64_t used = quota_->used;
    do {
      if (used > ceiling || extra > ceiling - used) return false;
    } while (!quota_->used.compare_exchange_weak(used, used + extra));
    bytes_ = bytes;
    return true;
  }

 private:
  std::shared_ptr<Quota> quota_;
  std::uint64_t bytes_ = 0;
};

}  // namespace baton::blocks
