#include "store/stored_block.hpp"

#include "block_rules.hpp"

#include <algorithm>

namespace baton::blocks {

StoredBlock::StoredBlock(const Record& record)
    : info{std::string(record.id), record.size, std::max(record.level, StorageLevel::disk),
           std::string(record.metadata)},
      stamp(record.version),
      sums(record.checksums()),
      hasOwnFile(record.kind == RecordKind::largeBlock) {}

Buffer StoredBlock::read(std::uint64_t offset, std::uint64_t size) const {
  if (inMemory) return inMemory->slice(offset, size);
  if (offset > info.size || size > info.size - offset) {
    throw Error(ErrorCode::invalidArgument, "a read lies outside " + nameOf(info.id));
  }
  std::unique_lock lock(lock_);
  const std::shared_ptr<StoredFile> file = file_;
  offset += offset_;
  lock.unlock();
  return file->read(offset, size);
}

Record StoredBlock::record() const {
  return {.kind = hasOwnFile ? RecordKind::largeBlock : RecordKind::smallBlock,
          .level = info.level,
          .size = info.size,
          .version = stamp,
          .id = info.id,
          .metadata = info.metadata,
          .checksumBytes = {reinterpret_cast<const char*>(sums.data()), sums.size() * sizeof(std::uint32_t)}};
}

void StoredBlock::place(std::shared_ptr<StoredFile> file, std::uint64_t offset) {
  const std::scoped_lock lock(lock_);
  file_.swap(file);
  offset_ = offset;
}

void StoredBlock::setDiscarded(bool discarded) {
  if (hasOwnFile) file_->setDiscarded(discarded);
}

Likeness compare(const Block& stored, const Block& offered) {
  if (stored.size() != offered.size() || !std::ranges::equal(stored.checksums(), offered.checksums())) {
    return Likeness::different;
  }
  const BufferPool pool;
  for (std::uint64_t at = 0; at < stored.size(); at += kPieceSize) {
    const std::uint64_t size = std::min(kPieceSize, stored.size() - at);
    const Buffer expected = loadRange(offered.read(at, size), 0, size, pool);
    try {
      const Buffer found = loadRange(stored.read(at, size), 0, size, pool);
      if (found == expected) continue;
      verifyRange(stored, at, found, pool);
      return Likeness::different;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::corrupt) throw;
      return Likeness::damaged;
    }
  }
  return Likeness::same;
}

}  // namespace baton::blocks
