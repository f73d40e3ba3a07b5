#pragma once

#include "spark/block_ids.hpp"
#include "spark/shuffle/data_files.hpp"
#include "spark/shuffle/executor.hpp"

#include <list>
#include <mutex>
#include <unordered_map>

namespace baton::spark {

/// Finds partitions in a map's data file, and remembers the pages of index files that were used last. Thread-safe.
/// A page belongs to one version of a data file, so an output that is written again never meets its old offsets.
class IndexCache {
 public:
  /// Keeps at most `capacity` bytes.
  explicit IndexCache(std::uint64_t capacity) : capacity_(capacity) {}

  /// The bytes of `block`, as a range of its data file, which is no older than `asked` or else than this call.
  /// Throws Error, which names the file or partition at fault.
  [[nodiscard]] Buffer find(const RegisteredExecutor& executor, const ShuffleBlock& block, TimePoint asked = kNever);
  /// The bytes in use.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] DataFiles& dataFiles() { return dataFiles_; }

 private:
  struct Key {
    DataFile::Version data{};
    std::int64_t mapId = 0;
    std::int64_t page = 0;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Page {
    Key key{};
    std::int64_t partitions = 0;  ///< Of the whole index.
    std::vector<std::int64_t> offsets{};

    [[nodiscard]] std::uint64_t weight() const;
  };
  using Pages = std::list<std::shared_ptr<const Page>>;

  static Page readPage(const File& index, const File& data, const Key& key);
  std::shared_ptr<const Page> cached(const Key& key);
  std::shared_ptr<const Page> remember(Page page);

  const std::uint64_t capacity_;
  DataFiles dataFiles_;
  mutable std::mutex mutex_;
  Pages pages_;  // The most recently used comes first.
  std::unordered_map<Key, Pages::iterator, HashOfBytes> byKey_;
  std::uint64_t size_ = 0;
};

/// The `position`th big-endian 64-bit number of an index or checksum file. Throws Error.
std::int64_t numberAt(const File& file, std::int64_t position);

}  // namespace baton::spark
