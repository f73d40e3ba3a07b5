#pragma once

#include <baton/base/file.hpp>
#include <baton/base/time.hpp>

#include "spark/block_ids.hpp"
#include "spark/shuffle/executor.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

namespace baton::spark {

/// Hashes a key that is all integers.
struct HashOfBytes {
  template <class Key>
    requires std::has_unique_object_representations_v<Key>
  std::size_t operator()(const Key& key) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&key), sizeof key});
  }
};

/// An open data file.
struct DataFile {
  /// Differs for every other file, and once this one is written, renamed or deleted.
  using Version = std::array<std::int64_t, 6>;

  std::shared_ptr<const File> file{};
  Version version{};
  TimePoint confirmed{};  ///< It was at its path at this time or later.
};

/// Keeps the maps' data files open from one reducer to the next, since opening one costs more than reading a small
/// partition from it. They take at most a quarter of the process's descriptors. Thread-safe.
class DataFiles {
 public:
  DataFiles();

  /// The file that held `block` at some time after a request was made at `asked`, or throws Error. So one look
  /// at a file serves all the requests that were waiting for it.
  DataFile open(const RegisteredExecutor& executor, const ShuffleBlock& block, TimePoint asked);
  /// True once after files have begun to be kept. The caller then has `close` called soon, because an open file keeps
  /// its disk space when it is deleted.
  bool takeDutyToClose() { return unattended_.load(std::memory_order_relaxed) && unattended_.exchange(false); }
  void close();
  [[nodiscard]] std::size_t size();

 private:
  /// The registration, the shuffle and the map.
  using Key = std::array<std::int64_t, 3>;

  const std::size_t capacity_;
  std::mutex mutex_;
  std::unordered_map<Key, DataFile, HashOfBytes> files_;
  std::atomic<bool> unattended_{false};
};

}  // namespace baton::spark
