#pragma once

#include "writable_file.hpp"

#include <vector>

namespace baton::blocks {

/// The kinds of numbered files in a store.
enum class FileKind : std::uint8_t {
  segment,
  index,
  block,
  unfinishedBlock,
  unclaimedBlock,  ///< No record names it, but the log is damaged, so it is kept.
};

/// A store's directory, locked and of a known format: where its files are. Every failure throws Error. Thread-safe.
class StoreDirectory {
 public:
  /// Creates the store if there is none.
  StoreDirectory(const std::filesystem::path& root, std::shared_ptr<FileSystem> system);

  [[nodiscard]] FileSystem& system() const { return system_ ? *system_ : FileSystem::native(); }
  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(FileKind kind, std::uint64_t number) const;
  /// In rising order. Files that the store did not name are never seen, and so never touched.
  [[nodiscard]] std::vector<std::uint64_t> list(FileKind kind) const;
  /// Makes the names of such files durable.
  void syncNames(FileKind kind) const;
  /// A failure is left for the next opening to make good.
  void remove(FileKind kind, std::uint64_t number) const;

  /// Sets some of the disk aside, so that removals can still be logged when it is full.
  void takeReserve() const;
  void dropReserve() const;
  /// Lets another BlockManager in, although blocks that are still held keep this object alive.
  void unlock() { lock_ = {}; }

 private:
  void checkFormat() const;
  void create() const;

  std::string root_;
  std::shared_ptr<FileSystem> system_;
  WritableFile lock_;
};

}  // namespace baton::blocks
