#include <baton/endpoints/checksums.hpp>

#include <isa-l/crc.h>

#include <algorithm>

namespace baton {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous) {
  constexpr std::size_t kLargestCall = std::size_t{1} << 30;  // ISA-L takes an int.
  std::uint32_t state = ~previous;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kLargestCall);
    state =
        crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

void extendChecksums(Checksums& checksums, std::uint64_t covered, std::string_view bytes) {
  if (checksums.empty()) checksums.reserve(chunkCount(bytes.size()));
  while (!bytes.empty()) {
    if (covered % kChunkSize == 0) checksums.push_back(0);
    const std::string_view part = bytes.substr(0, kChunkSize - (covered % kChunkSize));
    checksums.back() = crc32c(part, checksums.back());
    covered += part.size();
    bytes.remove_prefix(part.size());
  }
}

std::uint64_t intactBytes(std::string_view bytes, std::span<const std::uint32_t> checksums) {
  std::uint64_t intact = 0;
  for (const std::uint32_t expected : checksums) {
    const std::string_view chunk = bytes.substr(intact, kChunkSize);
    if (crc32c(chunk) != expected) break;
    intact += chunk.size();
  }
  return intact;
}

}  // namespace baton
