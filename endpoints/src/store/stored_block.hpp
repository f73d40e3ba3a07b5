#pragma once

#include <baton/base/spin_lock.hpp>

#include "store/quota.hpp"
#include "store/record.hpp"
#include "store/stored_file.hpp"

namespace baton::blocks {

/// One version of a block in a BlockManager. Once it is in the index only its place in the log changes.
class StoredBlock final : public Block {
 public:
  StoredBlock() = default;
  /// As a record in the log describes it.
  explicit StoredBlock(const Record& record);

  [[nodiscard]] std::uint64_t size() const override { return info.size; }
  [[nodiscard]] std::uint64_t version() const override { return stamp; }
  [[nodiscard]] std::span<const std::uint32_t> checksums() const override { return sums; }
  [[nodiscard]] std::string_view metadata() const override { return info.metadata; }
  [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size) const override;

  [[nodiscard]] bool durable() const { return info.level != StorageLevel::memory; }
  /// What it counts for in a quota.
  [[nodiscard]] std::uint64_t footprint() const { return info.size + info.metadata.size(); }
  [[nodiscard]] Record record() const;
  /// Starts loading this object into the CPU's cache, so that its lines arrive together and not one by one.
  void prefetchFields() const {
    for (std::size_t at = 0; at < sizeof(StoredBlock); at += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(this) + at);
  }
  /// The same for what a read touches first.
  void prefetchContents() const {
    __builtin_prefetch(sums.data());
    if (!inMemory) return;
    // The count of a small block's references lies just before its bytes.
    const auto start = reinterpret_cast<std::uintptr_t>(inMemory->view().data());
    __builtin_prefetch(reinterpret_cast<const void*>(start - 32));  // NOLINT(performance-no-int-to-ptr)
  }
  /// Says where its bytes now are on disk.
  void place(std::shared_ptr<StoredFile> file, std::uint64_t offset);
  /// Whether its own file, if it has one, is deleted with this object.
  void setDiscarded(bool discarded);

  BlockInfo info;
  std::uint64_t stamp = 0;
  Checksums sums;
  std::optional<Buffer> inMemory;
  bool hasOwnFile = false;
  std::uint64_t segment = 0;  ///< Which holds its record. Only the log's thread uses it.
  Reservation memoryReservation;
  Reservation diskReservation;

 private:
  mutable SpinLock lock_;
  std::shared_ptr<StoredFile> file_;
  std::uint64_t offset_ = 0;
};

/// How a stored block compares with a new one.
enum class Likeness : std::uint8_t {
  different,
  same,
  damaged,  ///< It had the same checksums, but no longer matches them.
};

/// Compares bytes and not just checksums, which data that carries its own CRC32C can share.
Likeness compare(const Block& stored, const Block& offered);

}  // namespace baton::blocks
