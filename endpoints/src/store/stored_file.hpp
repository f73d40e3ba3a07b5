#pragma once

#include <baton/base/buffer_pool.hpp>

#include "store/store_directory.hpp"

#include <array>
#include <atomic>
#include <mutex>

namespace baton::blocks {

/// What the files of one store share: their directory, and a bounded number of descriptors. Thread-safe.
class StoreFiles {
 public:
  StoreFiles(const std::filesystem::path& root, std::shared_ptr<FileSystem> system)
      : directory(root, std::move(system)) {}

  StoreDirectory directory;

 private:
  friend class StoredFile;
  /// Segments stay open between reads, since each read of them is short.
  static constexpr std::size_t kMostKept = 128;
  /// Past this many open files, a read copies its bytes and does not hold a file open until they are sent.
  static constexpr long kMostOpen = 256;

  std::mutex mutex_;
  std::array<std::shared_ptr<const File>, kMostKept> kept_;
  std::size_t nextKept_ = 0;
  std::shared_ptr<const int> openFiles_ = std::make_shared<int>();  // Each open file holds a copy.
  BufferPool pool_{8 << 20};
};

/// A segment or a large block's file, opened only while it is read. Thread-safe.
class StoredFile {
 public:
  StoredFile(std::shared_ptr<StoreFiles> files, FileKind kind, std::uint64_t number)
      : files_(std::move(files)), number_(number), kind_(kind) {}
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  ~StoredFile();

  /// Whether to delete the file once nothing refers to it.
  void setDiscarded(bool discarded) { discarded_ = discarded; }

  /// Does not wait for the bytes: those that are many or cold come as a range of the file. Throws `corrupt` if the
  /// file lacks them.
  [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size);

 private:
  std::shared_ptr<const File> open();

  std::shared_ptr<StoreFiles> files_;
  std::weak_ptr<const File> open_;  // Guarded by the mutex of files_.
  std::uint64_t number_;
  FileKind kind_;
  std::atomic<bool> discarded_{false};
};

}  // namespace baton::blocks
