#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace baton {

/// A block is checksummed, resumed and read in chunks of this many bytes. Only its last chunk may be shorter.
inline constexpr std::uint64_t kChunkSize = 64 << 10;

/// The CRC32C of each chunk of a block, or of a run of its chunks.
using Checksums = std::vector<std::uint32_t>;

/// How many chunks `size` bytes make.
constexpr std::uint64_t chunkCount(std::uint64_t size) {
  return (size / kChunkSize) + (size % kChunkSize != 0 ? 1 : 0);
}

/// The CRC32C of `bytes`, or of the bytes that gave `previous` followed by `bytes`.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous = 0);

/// Makes `checksums`, which cover `covered` bytes, also cover the `bytes` that follow those.
void extendChecksums(Checksums& checksums, std::uint64_t covered, std::string_view bytes);

/// How many of `bytes`, which start at a chunk, come before the first chunk that does not match its checksum.
std::uint64_t intactBytes(std::string_view bytes, std::span<const std::uint32_t> checksums);

}  // namespace baton
