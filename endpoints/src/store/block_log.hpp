#pragma once

#include <baton/base/log.hpp>

#include "store/segment.hpp"
#include "store/stored_file.hpp"

#include <deque>
#include <functional>

namespace baton::blocks {

/// The record of every durable change, in a row of segment files. Records join the newest in batches; the oldest is
/// retired once its live records have been copied forward. Every failure throws Error. One thread at a time.
class BlockLog {
 public:
  struct Segment {
    std::uint64_t number = 0;
    std::uint64_t length = 0;
    std::shared_ptr<StoredFile> file;
  };
  using Replay = std::function<void(const Record&, const Segment&)>;

  /// Passes every record to `replay`, oldest first, and cuts off a batch that a crash left unfinished.
  BlockLog(std::shared_ptr<StoreFiles> files, const Logger& logger, const Replay& replay);
  BlockLog(const BlockLog&) = delete;
  BlockLog& operator=(const BlockLog&) = delete;
  ~BlockLog();

  /// Whether some acknowledged records could not be read.
  [[nodiscard]] bool damaged() const { return damaged_; }
  /// Of all records, live or not.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const Segment& oldest() const { return segments_.front(); }
  [[nodiscard]] const Segment& newest() const { return segments_.back(); }

  /// Starts a batch. Throws while a failed one cannot be taken back, since a restart might bring that one to life.
  void begin();
  /// Adds a record to the batch, and returns where its data will be in the newest segment.
  std::uint64_t add(Record record, std::string_view data);
  /// Makes the batch durable, or throws.
  void commit();
  /// After a failed commit: whether the batch is certain to be gone.
  [[nodiscard]] bool settled() const { return settled_; }

  /// The records of the oldest segment, which from now on takes no more.
  SegmentContents sealOldest();
  /// Drops the oldest segment. Its removal records go with it, since nothing older is left for them to cancel.
  void retireOldest();

 private:
  void recover(const Logger& logger, const Replay& replay);
  void startSegment(std::uint64_t number);
  void settle();
  void writeHeader(const WritableFile& file, std::uint64_t syncedLength) const;
  void saveIndex(std::uint64_t number, const SegmentContents& contents) const noexcept;
  [[nodiscard]] SegmentContents readSegment(std::uint64_t number) const;

  std::shared_ptr<StoreFiles> files_;
  const StoreDirectory& directory_;
  std::deque<Segment> segments_;
  std::uint64_t size_ = 0;
  bool damaged_ = false;

  WritableFile active_;
  SegmentContents activeContents_;
  std::string batch_;
  std::string batchHeaders_;
  bool settled_ = true;
};

}  // namespace baton::blocks
