#pragma once

#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/file_system.hpp>

#include <support/checks.hpp>
#include <support/events.hpp>
#include <support/random_bytes.hpp>
#include <support/temp_dir.hpp>

#include <cerrno>
#include <map>

namespace baton::test {

namespace fs = std::filesystem;

/// More than the log takes, so that the block is a file of its own.
inline constexpr std::uint64_t kLarge = 300 * kKiB;

using Contents = std::map<std::string, std::string>;

inline Buffer bytesOf(std::size_t size, std::uint64_t seed = 1) { return Buffer(randomBytes(size, seed)); }
inline Buffer text(std::string bytes) { return Buffer(std::move(bytes)); }

/// Every block, each checked against its checksums.
inline Contents contentsOf(BlockDataManager& store) {
  Contents contents;
  for (const BlockInfo& block : store.list()) contents[block.id] = store.get(block.id).view();
  return contents;
}

/// In the order of their names.
inline std::vector<fs::path> filesOf(const fs::path& directory, std::string_view extension) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    if (entry.path().extension() == extension) files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

inline void flipBit(const fs::path& path, std::uint64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  REQUIRE(file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 1)).flush().good());
}

/// Shows each change to a hook first, which returns the `errno` to fail it with, or 0. Syncs are only counted, since
/// no test here outlives the page cache.
class HookedFileSystem : public FileSystem {
 public:
  using Hook = std::function<int(std::string_view call, const fs::path& path)>;

  void setHook(Hook hook) {
    const std::scoped_lock lock(mutex_);
    hook_ = std::move(hook);
  }

  int open(const char* path, int flags) override { return refused("open", path) ? -1 : FileSystem::open(path, flags); }
  ssize_t write(int fd, std::string_view bytes, std::uint64_t offset) override {
    if (!refused("write", pathOf(fd))) return FileSystem::write(fd, bytes, offset);
    // As on a disk that fills up, some of it gets through. A header within one sector is written whole or not at all.
    const int error = errno;
    if (offset != 0) FileSystem::write(fd, bytes.substr(0, bytes.size() / 2), offset);
    errno = error;
    return -1;
  }
  int sync(int fd) override { return refused("sync", pathOf(fd)) ? -1 : 0; }
  int truncate(int fd, std::uint64_t size) override {
    return refused("truncate", pathOf(fd)) ? -1 : FileSystem::truncate(fd, size);
  }
  int rename(const char* from, const char* to) override {
    return refused("rename", to) ? -1 : FileSystem::rename(from, to);
  }
  int remove(const char* path) override {
    const int result = refused("remove", path) ? -1 : FileSystem::remove(path);
    if (result == 0) removed.push(path);
    return result;
  }

  /// Waits until a file with this extension has been deleted.
  void awaitRemoval(std::string_view extension) {
    while (removed.next().extension() != extension) {
    }
  }

  Events<fs::path> removed;

 private:
  static fs::path pathOf(int fd) { return fs::read_symlink("/proc/self/fd/" + std::to_string(fd)); }

  bool refused(std::string_view call, const fs::path& path) {
    std::unique_lock lock(mutex_);
    const Hook hook = hook_;
    lock.unlock();
    const int error = hook ? hook(call, path) : 0;
    errno = error;
    return error != 0;
  }

  std::mutex mutex_;
  Hook hook_;
};

/// A store in a directory of its own, which can be closed and opened again.
struct DiskFixture {
  DiskFixture() { reopen(); }

  void reopen(BlockManagerConfig config = {}) {
    store.reset();
    config.directory = directory / "store";
    config.fileSystem = system;
    config.logger.sink = [this](LogLevel /*level*/, std::string_view line) { warnings.push(std::string(line)); };
    store = BlockManager::open(config);
  }
  /// Closes it as a killed process would have left it.
  void closeWithoutIndex() {
    store.reset();
    for (const fs::path& index : files(".index")) fs::remove(index);
  }
  [[nodiscard]] std::vector<fs::path> files(std::string_view extension) const {
    return filesOf(directory.path(), extension);
  }

  TempDir directory;
  Events<std::string> warnings;
  std::shared_ptr<HookedFileSystem> system = std::make_shared<HookedFileSystem>();
  std::shared_ptr<BlockManager> store;
};

}  // namespace baton::test
