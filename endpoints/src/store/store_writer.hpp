#pragma once

#include "store/committer.hpp"

namespace baton::blocks {

/// Up to this size a block on disk lies in the log, where it shares a sync with others. Above it, it is a file.
inline constexpr std::uint64_t kLargestSmallBlock = 256 << 10;

/// The parts of a BlockManager that its writers use.
struct StoreParts {
  std::shared_ptr<StoreFiles> files;  ///< Null without a directory.
  std::shared_ptr<Quota> memoryQuota;
  std::shared_ptr<Quota> diskQuota;
  std::shared_ptr<Committer> committer;
};

/// Gathers a block for a BlockManager: in memory, in a file of its own, or both.
class StoreWriter final : public BlockWriter {
 public:
  /// Refuses at once what is sure to be refused later.
  StoreWriter(std::shared_ptr<const StoreParts> store, std::string_view id, std::optional<std::uint64_t> size,
              const PutOptions& options, StorageLevel level);
  ~StoreWriter() override;

  void append(Buffer bytes) override;
  void commit(Checksums checksums) override;
  void commitThen(Checksums checksums, Function<void(Result<void>)> done) override;

 private:
  void reserve(std::uint64_t size);
  void gather(Buffer bytes);
  Buffer takeGathered();
  void startFile();
  void writeToFile(std::string_view bytes);
  std::unique_ptr<Change> finish(Checksums checksums);

  std::shared_ptr<const StoreParts> store_;
  BlockIndex::Entry block_ = std::make_shared<StoredBlock>();
  std::optional<std::uint64_t> declaredSize_;
  bool replace_;
  /// What the block that now has this id takes. It is not counted against this one, or a full store could neither
  /// replace a block nor confirm one that it has.
  std::uint64_t memoryCredit_ = 0;
  std::uint64_t diskCredit_ = 0;

  std::vector<Buffer> pieces_;
  MutableBuffer joined_;  // Takes the place of pieces_ when the size is known.
  WritableFile file_;
  std::uint64_t written_ = 0;
};

}  // namespace baton::blocks
