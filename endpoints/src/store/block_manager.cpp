#include <baton/base/text.hpp>
#include <baton/endpoints/block_manager.hpp>

#include "block_rules.hpp"
#include "store/store_writer.hpp"

#include <unistd.h>

#include <fstream>

namespace baton {
namespace blocks {
namespace {

/// The machine's memory, or its container's if that is less. Debian 12's libuv reads only the first kind of cgroup.
std::uint64_t usableMemory() {
  const auto physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::uint64_t contained = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> contained ? std::min(physical, contained) : physical;
}

class ManagedStore final : public BlockManager {
 public:
  explicit ManagedStore(BlockManagerConfig config) {
    if (!config.directory.empty()) {
      parts_->files = std::make_shared<StoreFiles>(config.directory, std::move(config.fileSystem));
    }
    parts_->memoryQuota = std::make_shared<Quota>(config.memoryQuota ? *config.memoryQuota : usableMemory() / 2);
    parts_->diskQuota = std::make_shared<Quota>(config.diskQuota.value_or(UINT64_MAX));
    parts_->committer = Committer::start(parts_->files, parts_->diskQuota, std::move(config.logger));
  }
  ~ManagedStore() override { parts_->committer->close(); }

  std::shared_ptr<const Block> openBlock(std::string_view id) override {
    BlockIndex::Entry block = index().find(id);
    if (block != nullptr) block->prefetchContents();
    return block;
  }

  std::unique_ptr<BlockWriter> createBlock(std::string_view id, std::optional<std::uint64_t> size,
                                           const PutOptions& options) override {
    orThrow(checkLimits(id, options.metadata));
    const StorageLevel level = levelFor(options);
    if (level > StorageLevel::memoryAndDisk) throw Error(ErrorCode::invalidArgument, "its storage level is unknown");
    if (level != StorageLevel::memory && parts_->files == nullptr) {
      throw Error(ErrorCode::invalidArgument,
                  "the level " + std::string(toString(level)) +
                      " needs a store with a directory (BlockManagerConfig::directory, --dir)");
    }
    return std::make_unique<StoreWriter>(parts_, id, size, options, level);
  }

  bool removeBlock(std::string_view id) override {
    const std::string owned(id);
    return orThrow(std::move(removeBlocks({&owned, 1}).front()));
  }

  std::vector<Result<bool>> removeBlocks(std::span<const std::string> ids) override {
    std::vector<std::unique_ptr<Change>> changes;
    changes.reserve(ids.size());
    for (const std::string& id : ids) changes.push_back(std::make_unique<Change>(Change{.id = id}));
    parts_->committer->submitAndWait(changes);
    std::vector<Result<bool>> outcomes;
    outcomes.reserve(ids.size());
    for (const auto& change : changes) {
      outcomes.push_back(change->error ? failure(*change->error) : Result<bool>(change->existing != nullptr));
    }
    return outcomes;
  }

  std::vector<BlockInfo> listBlocks(std::string_view prefix, std::string_view after, std::size_t limit) override {
    return index().list(prefix, after, limit);
  }

  [[nodiscard]] StoreUsage usage() const override {
    return {index().size(), parts_->memoryQuota->used, parts_->diskQuota->used};
  }

  [[nodiscard]] bool readsAtOnce() const override { return true; }

  [[nodiscard]] bool writesAtOnce(std::optional<std::uint64_t> size, const PutOptions& options) const override {
    // Ending a large block in memory may copy or compare all of it.
    return size && *size <= (levelFor(options) == StorageLevel::memory ? 4 * kPieceSize : kLargestSmallBlock);
  }

 private:
  [[nodiscard]] const BlockIndex& index() const { return parts_->committer->index(); }

  [[nodiscard]] StorageLevel levelFor(const PutOptions& options) const {
    return options.level.value_or(parts_->files != nullptr ? StorageLevel::disk : StorageLevel::memory);
  }

  std::shared_ptr<StoreParts> parts_ = std::make_shared<StoreParts>();
};

}  // namespace
}  // namespace blocks

std::shared_ptr<BlockManager> BlockManager::open(BlockManagerConfig config) {
  const std::string directory = config.directory;
  try {
    return std::make_shared<blocks::ManagedStore>(std::move(config));
  } catch (const std::runtime_error&) {
    throw currentError(ErrorCode::io).within("open the block store " + inQuotes(directory));
  }
}

}  // namespace baton
