#pragma once

#include "store/block_index.hpp"
#include "store/block_log.hpp"

namespace baton::blocks {

/// A durable step from one version of a block to the next. Either may be null or in memory only, but not both.
struct DiskChange {
  std::string_view id;
  StoredBlock* before = nullptr;
  StoredBlock* after = nullptr;
  std::string_view data{};  ///< Of `after`, unless that has its own file.
};

/// Keeps the disk in step with a BlockIndex. Every failure throws Error. One thread at a time.
class DiskStore {
 public:
  /// Fills `index` from the log, and deletes what a crash left behind.
  DiskStore(std::shared_ptr<StoreFiles> files, BlockIndex& index, const std::shared_ptr<Quota>& quota,
            const Logger& logger);

  /// Makes all the changes durable with one sync, or throws. The caller then updates the index.
  void commit(std::span<const DiskChange> changes);

  /// Whether dead records take more than half as much as live ones, and `slack` more.
  [[nodiscard]] bool wantsCompaction(std::uint64_t slack) const;
  /// Copies about `bytes` from the oldest segment to the newest, and retires it when nothing live is left.
  void compact(std::uint64_t bytes);

 private:
  struct Compaction {
    SegmentContents contents;
    std::size_t cursor = 0;
  };

  void replay(const Record& record, const BlockLog::Segment& segment, const std::shared_ptr<Quota>& quota);
  void sweepFiles(const Logger& logger);
  void writeBatch(std::span<const DiskChange> changes);

  std::shared_ptr<StoreFiles> files_;
  BlockIndex& index_;
  std::uint64_t liveBytes_ = 0;            // Of the records in the log that the index refers to.
  std::set<std::uint64_t> replayedFiles_;  // The large blocks' versions, while opening.
  BlockLog log_;                           // After what replaying uses.
  std::optional<Compaction> compaction_;
  bool reserveHeld_ = false;
};

}  // namespace baton::blocks
