#include "store/block_log.hpp"

#include <baton/base/text.hpp>

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

namespace baton::blocks {
namespace {

/// A segment is a fraction of the log, so that compacting one needs little spare room.
std::uint64_t segmentLimit(std::uint64_t logSize) {
  return std::clamp<std::uint64_t>(logSize / 4, std::uint64_t{4} << 20, std::uint64_t{64} << 20);
}

}  // namespace

BlockLog::BlockLog(std::shared_ptr<StoreFiles> files, const Logger& logger, const Replay& replay)
    : files_(std::move(files)), directory_(files_->directory) {
  recover(logger, replay);
  if (segments_.empty()) {
    damaged_ = !directory_.list(FileKind::block).empty();
    startSegment(1);
    return;
  }
  // What a killed process wrote may still be only in the page cache, and is about to be relied on.
  const std::filesystem::path path = directory_.path(FileKind::segment, newest().number);
  active_ = WritableFile(directory_.system(), path, O_WRONLY);
  if (activeContents_.length > orThrow(File::open(path))->size()) {
    // Writing on would make the file as long as it claims to be, and compaction would read all of that.
    active_.sync();
    startSegment(newest().number + 1);
    return;
  }
  settle();
  writeHeader(active_, activeContents_.length);
  directory_.syncNames(FileKind::segment);
}

BlockLog::~BlockLog() {
  try {
    if (!settled_) settle();
  } catch (const Error&) {  // The batch was never acknowledged, and is replayed only if it is whole.
  }
  saveIndex(newest().number, activeContents_);
}

void BlockLog::recover(const Logger& logger, const Replay& replay) {
  const std::vector<std::uint64_t> numbers = directory_.list(FileKind::segment);
  std::uint64_t expected = numbers.empty() ? 0 : numbers.front();
  std::uint64_t firstLive = 0;
  for (const std::uint64_t number : numbers) {
    const auto header = readSegmentHeader(*orThrow(File::open(directory_.path(FileKind::segment, number))));
    if (header) firstLive = std::max(firstLive, std::min(header->oldestSegment, number));
  }
  if (firstLive != 0) expected = firstLive;
  const auto reportDamage = [&](std::uint64_t number, std::string_view what) {
    damaged_ = true;
    logger.write(LogLevel::warning, fmt::format("{} {}: the changes that it recorded there are lost",
                                                inQuotes(directory_.path(FileKind::segment, number)), what));
  };
  for (const std::uint64_t number : numbers) {
    if (number < firstLive) {
      directory_.remove(FileKind::index, number);
      directory_.remove(FileKind::segment, number);
      continue;
    }
    if (number != expected) reportDamage(expected, "is missing");
    expected = number + 1;
    activeContents_ = readSegment(number);
    if (activeContents_.lostBytes != 0) {
      reportDamage(number, fmt::format("has {} damaged bytes", activeContents_.lostBytes));
    }
    segments_.push_back(
        {number, activeContents_.length, std::make_shared<StoredFile>(files_, FileKind::segment, number)});
    size_ += activeContents_.length - SegmentHeader::kSize;
    std::size_t cursor = 0;
    while (const auto record = activeContents_.next(cursor)) replay(*record, newest());
    if (number != numbers.back()) saveIndex(number, activeContents_);
  }
}

SegmentContents BlockLog::readSegment(std::uint64_t number) const {
  return SegmentContents::read(directory_.path(FileKind::segment, number), directory_.path(FileKind::index, number));
}

void BlockLog::startSegment(std::uint64_t number) {
  WritableFile file(directory_.system(), directory_.path(FileKind::segment, number), O_WRONLY | O_CREAT | O_TRUNC);
  directory_.remove(FileKind::index, number);
  try {
    writeHeader(file, SegmentHeader::kSize);
    file.sync();  // Without a sound header, an unfinished batch would be taken for damage.
    directory_.syncNames(FileKind::segment);
  } catch (const Error&) {
    directory_.remove(FileKind::segment, number);
    throw;
  }
  if (!segments_.empty()) saveIndex(newest().number, activeContents_);
  segments_.push_back({number, SegmentHeader::kSize, std::make_shared<StoredFile>(files_, FileKind::segment, number)});
  active_ = std::move(file);
  activeContents_ = {};
}

void BlockLog::writeHeader(const WritableFile& file, std::uint64_t syncedLength) const {
  file.write(0, SegmentHeader{syncedLength, segments_.empty() ? 0 : oldest().number}.encode());
}

void BlockLog::saveIndex(std::uint64_t number, const SegmentContents& contents) const noexcept {
  if (contents.headers.empty() || contents.indexedLength == contents.length) return;
  try {
    WritableFile(directory_.system(), directory_.path(FileKind::index, number), O_WRONLY | O_CREAT | O_TRUNC)
        .write(0, contents.encodeIndex());
  } catch (const std::exception&) {
    directory_.remove(FileKind::index, number);  // Without it, opening reads the segment itself.
  }
}

void BlockLog::settle() {
  active_.truncate(activeContents_.length);
  active_.sync();
  settled_ = true;
}

void BlockLog::begin() {
  batch_.clear();
  batchHeaders_.clear();
  if (!settled_) settle();
  if (activeContents_.length >= segmentLimit(size_)) startSegment(newest().number + 1);
}

std::uint64_t BlockLog::add(Record record, std::string_view data) {
  record.position = activeContents_.length + batch_.size();
  const std::size_t start = batchHeaders_.size();
  record.appendTo(batchHeaders_);
  batch_.append(batchHeaders_, start).append(data);
  return record.dataOffset();
}

void BlockLog::commit() {
  if (batch_.empty()) return;
  settled_ = false;
  try {
    active_.write(activeContents_.length, batch_);
    active_.sync();
  } catch (const Error&) {
    // A second sync could succeed without the lost pages, so the batch is taken back and never tried again.
    try {
      settle();
    } catch (const Error&) {  // The next batch tries again.
    }
    throw;
  }
  settled_ = true;
  activeContents_.headers += batchHeaders_;
  segments_.back().length = activeContents_.length += batch_.size();
  size_ += batch_.size();
  try {
    writeHeader(active_, activeContents_.length);
  } catch (const Error&) {  // The batch is durable without it. It only tells later damage from a crash.
  }
}

SegmentContents BlockLog::sealOldest() {
  if (!settled_) settle();
  if (segments_.size() == 1) startSegment(newest().number + 1);
  return readSegment(oldest().number);
}

void BlockLog::retireOldest() {
  if (!settled_) settle();
  // The header comes first: the file lingers while it is read, perhaps longer than a newer one that cancels its
  // records.
  active_.write(0, SegmentHeader{activeContents_.length, segments_.at(1).number}.encode());
  active_.sync();
  directory_.remove(FileKind::index, oldest().number);
  oldest().file->setDiscarded(true);
  size_ -= oldest().length - SegmentHeader::kSize;
  segments_.pop_front();
}

}  // namespace baton::blocks
