#pragma once

#include <baton/base/log.hpp>
#include <baton/endpoints/block_data_manager.hpp>

#include <filesystem>

namespace baton {

class FileSystem;

/// How a BlockManager is set up.
struct BlockManagerConfig {
  /// Created if it is missing. Empty: the store is in memory only.
  std::filesystem::path directory{};
  /// The most bytes of blocks and metadata in memory. Unset: half of what this process may use.
  std::optional<std::uint64_t> memoryQuota{};
  /// The most bytes of blocks and metadata on disk. Unset: until the disk is full.
  std::optional<std::uint64_t> diskQuota{};
  /// Hears of damage that opening found, and of space that could not be reclaimed.
  Logger logger = Logger();
  /// Null: the real one.
  std::shared_ptr<FileSystem> fileSystem{};
};

/// Blocks in memory and on disk. A full store refuses with `overloaded`; it never drops a block. Thread-safe.
class BlockManager : public BlockDataManager {
 public:
  /// Opens or creates a store, or throws Error. One BlockManager at a time may have a directory open.
  static std::shared_ptr<BlockManager> open(BlockManagerConfig config = {});

 protected:
  BlockManager() = default;
};

}  // namespace baton
