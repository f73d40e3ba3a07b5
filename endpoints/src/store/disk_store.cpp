#include "store/disk_store.hpp"

#include <baton/base/text.hpp>

#include <algorithm>

namespace baton::blocks {
namespace {

bool onDisk(const StoredBlock* block) { return block != nullptr && block->durable(); }

/// The part that the file has lost becomes zeros, so that the block still fails its checksums.
void readForCopy(const File& file, const Record& record, std::string& data) {
  data.assign(record.dataSize(), '\0');
  const std::uint64_t present = file.size() - std::min(file.size(), record.dataOffset());
  orThrow(file.read(record.dataOffset(), std::span(data).first(std::min(data.size(), present))));
}

}  // namespace

DiskStore::DiskStore(std::shared_ptr<StoreFiles> files, BlockIndex& index, const std::shared_ptr<Quota>& quota,
                     const Logger& logger)
    : files_(std::move(files)),
      index_(index),
      log_(files_, logger,
           [&](const Record& record, const BlockLog::Segment& segment) { replay(record, segment, quota); }) {
  sweepFiles(logger);
}

void DiskStore::replay(const Record& record, const BlockLog::Segment& segment, const std::shared_ptr<Quota>& quota) {
  BlockIndex::Entry block;
  if (record.kind != RecordKind::removal) {
    block = std::make_shared<StoredBlock>(record);
    block->segment = segment.number;
    if (block->hasOwnFile) {
      block->place(std::make_shared<StoredFile>(files_, FileKind::block, record.version), 0);
    } else {
      block->place(segment.file, record.dataOffset());
    }
    // What is stored stays, even under a quota that has since been lowered.
    block->diskReservation = Reservation(quota);
    std::ignore = block->diskReservation.growTo(block->footprint(), UINT64_MAX);
    liveBytes_ += record.totalSize();
  }
  if (const BlockIndex::Entry displaced = index_.exchange(record.id, std::move(block))) {
    liveBytes_ -= displaced->record().totalSize();
    replayedFiles_.erase(displaced->stamp);
  }
  if (record.kind == RecordKind::largeBlock) replayedFiles_.insert(record.version);
}

void DiskStore::sweepFiles(const Logger& logger) {
  const StoreDirectory& directory = files_->directory;
  for (const std::uint64_t number : directory.list(FileKind::unfinishedBlock)) {
    directory.remove(FileKind::unfinishedBlock, number);
  }
  for (const std::uint64_t number : directory.list(FileKind::block)) {
    if (replayedFiles_.contains(number)) continue;
    if (!log_.damaged()) {
      directory.remove(FileKind::block, number);
      continue;
    }
    const std::string kept = directory.path(FileKind::unclaimedBlock, number);
    if (directory.system().rename(directory.path(FileKind::block, number).c_str(), kept.c_str()) != 0) {
      throwFileError("rename a file to", kept);
    }
    logger.write(LogLevel::warning, "kept " + inQuotes(kept) + ", which may be a block whose record is lost");
  }
  replayedFiles_.clear();
}

void DiskStore::commit(std::span<const DiskChange> changes) {
  const bool adds = std::ranges::any_of(changes, onDisk, &DiskChange::after);
  if (adds && !reserveHeld_) {
    files_->directory.takeReserve();
    reserveHeld_ = true;
  }
  try {
    writeBatch(changes);
  } catch (const DiskFull&) {
    if (adds) throw;
    files_->directory.dropReserve();
    reserveHeld_ = false;
    writeBatch(changes);
  }
}

void DiskStore::writeBatch(std::span<const DiskChange> changes) {
  log_.begin();
  bool namesFiles = false;
  for (const DiskChange& change : changes) {
    if (!onDisk(change.after)) {
      log_.add({.id = change.id}, {});
      continue;
    }
    const std::uint64_t offset = log_.add(change.after->record(), change.data);
    change.after->segment = log_.newest().number;
    if (!change.after->hasOwnFile) change.after->place(log_.newest().file, offset);
    namesFiles = namesFiles || change.after->hasOwnFile;
  }
  if (namesFiles) files_->directory.syncNames(FileKind::block);
  const auto keepNewFiles = [&] {
    for (const DiskChange& change : changes) {
      if (onDisk(change.after)) change.after->setDiscarded(false);
    }
  };
  try {
    log_.commit();
  } catch (const Error&) {
    // A record that may come to life must find its file. If it does not, the next opening deletes the file.
    if (!log_.settled()) keepNewFiles();
    throw;
  }
  keepNewFiles();
  for (const DiskChange& change : changes) {
    if (onDisk(change.after)) liveBytes_ += change.after->record().totalSize();
    if (!onDisk(change.before)) continue;
    liveBytes_ -= change.before->record().totalSize();
    change.before->setDiscarded(true);
  }
}

bool DiskStore::wantsCompaction(std::uint64_t slack) const {
  return compaction_ || log_.size() > liveBytes_ + (liveBytes_ / 2) + slack;
}

void DiskStore::compact(std::uint64_t bytes) {
  if (!compaction_) compaction_ = Compaction{log_.sealOldest()};
  const std::uint64_t number = log_.oldest().number;
  const auto source = orThrow(File::open(files_->directory.path(FileKind::segment, number)));

  struct Moved {
    BlockIndex::Entry block;
    std::uint64_t offset;
  };
  std::vector<Moved> moved;
  std::string data;
  std::size_t cursor = compaction_->cursor;
  std::optional<Record> record;
  for (std::uint64_t work = 0; work < bytes && (record = compaction_->contents.next(cursor));) {
    work += record->headerSize();
    BlockIndex::Entry block = index_.find(record->id);
    if (!onDisk(block.get()) || block->segment != number || block->stamp != record->version) continue;
    // Only now: a segment with nothing live in it must go even when the disk has no room for a new one.
    if (moved.empty()) log_.begin();
    readForCopy(*source, *record, data);
    moved.push_back({std::move(block), log_.add(*record, data)});
    work += data.size();
  }
  if (!moved.empty()) log_.commit();
  for (const auto& [block, offset] : moved) {
    block->segment = log_.newest().number;
    if (!block->hasOwnFile) block->place(log_.newest().file, offset);
  }
  compaction_->cursor = cursor;
  if (record) return;
  log_.retireOldest();
  compaction_.reset();
}

}  // namespace baton::blocks
