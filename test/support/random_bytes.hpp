#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

namespace baton::test {

inline constexpr std::uint64_t kKiB = 1 << 10;
inline constexpr std::uint64_t kMiB = 1 << 20;
inline constexpr std::uint64_t kGiB = 1 << 30;

/// Bytes in which no run repeats, and which are the same for the same seed.
inline std::string randomBytes(std::size_t size, std::uint64_t seed = 1) {
  std::string bytes(size + sizeof seed, '\0');
  char* const start = bytes.data();
  std::uint64_t state = (seed * 0x9e37'79b9'7f4a'7c15) | 1;
  for (std::size_t at = 0; at < size; at += sizeof state) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    std::memcpy(start + at, &state, sizeof state);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace baton::test
