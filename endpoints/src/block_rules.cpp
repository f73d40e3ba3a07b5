#include "block_rules.hpp"

#include <baton/base/text.hpp>

#include <fmt/format.h>
#include <sys/random.h>

#include <cerrno>

namespace baton::blocks {

std::string nameOf(std::string_view id) { return "block " + inQuotes(id.substr(0, kMaxBlockIdSize)); }

Error noSuchBlock() { return {ErrorCode::notFound, "there is no such block"}; }

Result<void> checkLimits(std::string_view id, std::string_view metadata) {
  if (id.empty() || id.size() > kMaxBlockIdSize) {
    return failure(ErrorCode::invalidArgument,
                   fmt::format("a block id has 1 to {} bytes, not {}", kMaxBlockIdSize, id.size()));
  }
  if (metadata.size() > kMaxBlockMetadataSize) {
    return failure(ErrorCode::tooLarge, fmt::format("a block's metadata has at most {} bytes, not {}",
                                                    kMaxBlockMetadataSize, metadata.size()));
  }
  return {};
}

void requireUnchanged(const Buffer& source) {
  if (const File* file = source.file(); file != nullptr && file->changed()) {
    throw Error(ErrorCode::io, inQuotes(file->name()) + " changed while it was being read");
  }
}

Buffer loadRange(const Buffer& bytes, std::uint64_t offset, std::uint64_t size, const BufferPool& pool) {
  if (bytes.file() == nullptr) return bytes.slice(offset, size);
  MutableBuffer loaded = pool.allocate(size);
  orThrow(bytes.copyTo(offset, loaded.span()));
  return std::move(loaded).freeze();
}

Buffer readRange(const Block& block, std::uint64_t offset, std::uint64_t size) {
  Buffer bytes = block.read(offset, size);
  if (bytes.size() == size) return bytes;
  throw Error(ErrorCode::corrupt,
              fmt::format("the store gave {} bytes from offset {}, and not {}", bytes.size(), offset, size));
}

std::span<const std::uint32_t> storedChecksums(const Block& block, std::uint64_t offset, std::uint64_t size) {
  const std::span<const std::uint32_t> all = block.checksums();
  if (all.empty()) return {};
  if (all.size() != chunkCount(block.size())) throw Error(ErrorCode::corrupt, "the stored checksums are incomplete");
  return all.subspan(offset / kChunkSize, chunkCount(size));
}

void verifyRange(const Block& block, std::uint64_t offset, const Buffer& bytes, const BufferPool& pool) {
  if (block.checksums().empty()) return;
  for (std::uint64_t at = 0; at < bytes.size(); at += kPieceSize) {
    const Buffer piece = loadRange(bytes, at, std::min(kPieceSize, bytes.size() - at), pool);
    const std::uint64_t intact = intactBytes(piece.view(), storedChecksums(block, offset + at, piece.size()));
    if (intact == piece.size()) continue;
    throw Error(ErrorCode::corrupt,
                fmt::format("the stored chunk at offset {} does not match its checksum", offset + at + intact));
  }
}

std::uint64_t randomId() {
  std::uint64_t id = 0;
  while (id == 0) {
    if (getrandom(&id, sizeof id, 0) < 0 && errno != EINTR) throw systemError("get random bytes", errno);
  }
  return id;
}

}  // namespace baton::blocks
