#include <baton/endpoints/block_messages.hpp>

#include <array>

namespace baton::blocks {
namespace {

std::uint32_t sealParts(std::span<const std::uint64_t> numbers, std::string_view id, std::string_view metadata) {
  const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  return crc32c(metadata, crc32c(id, crc32c(bytes)));
}

}  // namespace

std::uint32_t sealOf(std::string_view id, const OpenedBlock& block) {
  return sealParts(std::array{block.size, block.version}, id, block.metadata);
}

std::uint32_t sealOf(const UploadBlock& piece) {
  const auto& [level, replace, metadata] = piece.options;
  const auto numbers = std::to_array<std::uint64_t>({piece.streamId, piece.size.value_or(UINT64_MAX),
                                                     level ? static_cast<std::uint64_t>(*level) : UINT64_MAX, replace,
                                                     piece.offset, piece.bytes.size(), piece.last});
  return sealParts(numbers, piece.id, metadata);
}

}  // namespace baton::blocks
