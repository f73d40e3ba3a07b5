#pragma once

#include "store/change.hpp"
#include "store/disk_store.hpp"

#include <condition_variable>
#include <thread>
#include <unordered_set>

namespace baton::blocks {

/// Applies changes to the index. Those that concern the disk wait for one thread, which logs all that have gathered
/// with one sync and compacts the log in between. Thread-safe.
class Committer {
 public:
  /// `files` is null for a store in memory only.
  static std::shared_ptr<Committer> start(std::shared_ptr<StoreFiles> files, const std::shared_ptr<Quota>& diskQuota,
                                          Logger logger);

  [[nodiscard]] const BlockIndex& index() const { return index_; }
  /// Never waits for the disk.
  void submit(std::unique_ptr<Change> change);
  /// Submits the changes together and waits for them.
  void submitAndWait(std::span<std::unique_ptr<Change>> changes);
  /// Finishes what has been submitted, refuses the rest, and frees the directory.
  void close();

 private:
  using Batch = std::vector<std::unique_ptr<Change>>;

  bool applyInMemory(Change& change);
  void run();
  Batch takeBatch();
  void commit(Batch& batch);
  bool log(std::span<Change* const> changes);
  void compact(std::uint64_t bytes);

  BlockIndex index_;
  Logger logger_;
  std::shared_ptr<StoreFiles> files_;
  std::thread thread_;

  // The thread's alone.
  std::optional<DiskStore> disk_;
  bool compactionFailed_ = false;  // It is tried again after the next batch.
  bool warnedOfCompaction_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<Change>> queue_;
  std::unordered_set<std::string_view> idsInBatch_;  // Only the thread may change these in the index.
  bool closed_ = false;
};

}  // namespace baton::blocks
