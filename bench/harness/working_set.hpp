#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>

namespace bench {

/// Transfers rotate through this much distinct data, so that they do not run from the processor's caches.
inline constexpr std::size_t kWorkingSetBytes = std::size_t{64} << 20;

/// How many uploads a server holds before the next one replaces the first.
inline constexpr std::size_t kUploadsHeld = 32;

inline std::string randomBytes(std::size_t size) {
  std::string bytes(size, '\0');
  std::mt19937_64 random(size);
  for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

/// Hands out payloads of one size: always the same one, or in turn the blocks of a working set.
class Payloads {
 public:
  Payloads(std::size_t size, bool rotate)
      : size_(size), bytes_(randomBytes(rotate ? std::max(size, kWorkingSetBytes) : size)) {}

  /// How many payloads come before the first one comes again.
  [[nodiscard]] std::size_t count() const { return size_ == 0 ? 1 : bytes_.size() / size_; }

  std::string_view next() {
    offset_ = offset_ + 2 * size_ <= bytes_.size() ? offset_ + size_ : 0;
    return std::string_view(bytes_).substr(offset_, size_);
  }

 private:
  std::size_t size_;
  std::string bytes_;
  std::size_t offset_ = 0;
};

}  // namespace bench
