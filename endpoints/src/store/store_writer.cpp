#include "store/store_writer.hpp"

#include <baton/base/text.hpp>

#include "block_rules.hpp"

#include <fcntl.h>
#include <fmt/format.h>

namespace baton::blocks {
namespace {

/// A smaller piece may be a slice of something much larger, which keeping it would keep too.
constexpr std::uint64_t kSmallestKeptUncopied = 64 << 10;
/// A large file goes to the disk as it is written, so that its last sync is short whatever its size.
constexpr std::uint64_t kWriteBackStep = 8 << 20;
constexpr std::uint64_t kMostUnwritten = 8 * kWriteBackStep;

Error quotaError(const Reservation& reservation, std::uint64_t bytes, std::string_view kind) {
  const Quota& quota = reservation.quota();
  return {
      ErrorCode::overloaded,
      fmt::format("the store is full: {0} more do not fit its {3} quota of {1}, of which {2} are taken "
                  "(BlockManagerConfig::{3}Quota, --{3}-quota)",
                  formatBytes(bytes), formatBytes(quota.limit), formatBytes(quota.used - reservation.bytes()), kind)};
}

Result<void> outcomeOf(std::unique_ptr<Change> change) {
  if (change->error) return failure(*change->error);
  return {};
}

}  // namespace

StoreWriter::StoreWriter(std::shared_ptr<const StoreParts> store, std::string_view id,
                         std::optional<std::uint64_t> size, const PutOptions& options, StorageLevel level)
    : store_(std::move(store)), declaredSize_(size), replace_(options.replace) {
  block_->info = {std::string(id), 0, level, options.metadata};
  block_->stamp = randomId();
  if (level != StorageLevel::disk) block_->memoryReservation = Reservation(store_->memoryQuota);
  if (level != StorageLevel::memory) block_->diskReservation = Reservation(store_->diskQuota);
  if (const BlockIndex::Entry existing = store_->committer->index().find(id)) {
    if (!replace_ && size && *size != existing->size()) throw otherContentExists("content");
    memoryCredit_ = existing->memoryReservation.bytes();
    diskCredit_ = existing->diskReservation.bytes();
  }
  reserve(size.value_or(0));
  if (block_->durable() && size > kLargestSmallBlock) startFile();
}

StoreWriter::~StoreWriter() {
  if (file_) store_->files->directory.system().remove(file_.path().c_str());
}

void StoreWriter::reserve(std::uint64_t size) {
  const std::uint64_t bytes = std::max(size, size + block_->info.metadata.size());
  Reservation& disk = block_->diskReservation;
  Reservation& memory = block_->memoryReservation;
  if (disk && !disk.growTo(bytes, diskCredit_)) throw quotaError(disk, bytes, "disk");
  if (!memory || memory.growTo(bytes, memoryCredit_)) return;
  if (!disk) throw quotaError(memory, bytes, "memory");
  memory = {};
  if (file_) takeGathered();
}

void StoreWriter::append(Buffer bytes) {
  const std::uint64_t size = block_->size() + bytes.size();
  if (declaredSize_ && size > *declaredSize_) {
    throw Error(ErrorCode::invalidArgument, fmt::format("it is longer than the {} bytes declared", *declaredSize_));
  }
  reserve(size);
  if (block_->durable() && !file_ && size > kLargestSmallBlock) startFile();
  if (file_) writeToFile(bytes.view());
  if (block_->memoryReservation || !file_) gather(std::move(bytes));
  block_->info.size = size;
}

void StoreWriter::gather(Buffer bytes) {
  if (bytes.empty()) return;
  if (!declaredSize_ || bytes.size() == *declaredSize_) {
    pieces_.push_back(std::move(bytes));
    return;
  }
  if (joined_.data() == nullptr) joined_ = MutableBuffer(*declaredSize_);
  orThrow(bytes.copyTo(0, joined_.span().subspan(block_->size(), bytes.size())));
}

Buffer StoreWriter::takeGathered() {
  std::vector<Buffer> pieces = std::exchange(pieces_, {});
  if (joined_.data() != nullptr) return std::exchange(joined_, {}).freeze();
  const bool keepUncopied = block_->size() >= kSmallestKeptUncopied || !block_->memoryReservation;
  if (pieces.size() == 1 && keepUncopied && pieces[0].file() == nullptr) return std::move(pieces[0]);
  MutableBuffer joined(block_->size());
  std::uint64_t at = 0;
  for (Buffer& held : pieces) {
    const Buffer piece = std::move(held);  // Freed as the copy grows.
    orThrow(piece.copyTo(0, joined.span().subspan(at, piece.size())));
    at += piece.size();
  }
  return std::move(joined).freeze(at);
}

void StoreWriter::startFile() {
  const StoreDirectory& directory = store_->files->directory;
  file_ = WritableFile(directory.system(), directory.path(FileKind::unfinishedBlock, block_->stamp),
                       O_WRONLY | O_CREAT | O_EXCL);
  for (const Buffer& piece : pieces_) writeToFile(piece.view());
  if (!block_->memoryReservation) pieces_.clear();
}

void StoreWriter::writeToFile(std::string_view bytes) {
  file_.write(written_, bytes);
  const std::uint64_t from = written_ / kWriteBackStep * kWriteBackStep;
  written_ += bytes.size();
  const std::uint64_t to = written_ / kWriteBackStep * kWriteBackStep;
  if (from == to) return;
  // Waiting takes any error for itself, which the last sync would then not report.
  const unsigned wait = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const bool failed = sync_file_range(file_.fd(), static_cast<off_t>(from), static_cast<off_t>(to - from),
                                      SYNC_FILE_RANGE_WRITE) != 0 ||
                      (from >= kMostUnwritten && sync_file_range(file_.fd(), static_cast<off_t>(from - kMostUnwritten),
                                                                 static_cast<off_t>(to - from), wait) != 0);
  if (failed && errno != ENOSYS) throwFileError("write to", file_.path());
}

std::unique_ptr<Change> StoreWriter::finish(Checksums checksums) {
  if (declaredSize_.value_or(block_->size()) != block_->size() || checksums.size() != chunkCount(block_->size())) {
    throw Error(ErrorCode::invalidArgument,
                fmt::format("its {} bytes do not fit its declared size or its checksums", block_->size()));
  }
  block_->sums = std::move(checksums);
  auto change = std::make_unique<Change>(Change{.id = block_->info.id,
                                                .block = block_,
                                                .replace = replace_,
                                                .keepsInMemory = static_cast<bool>(block_->memoryReservation)});
  if (change->keepsInMemory || !file_) block_->inMemory = takeGathered();
  if (file_) {
    file_.sync();
    file_.renameTo(store_->files->directory.path(FileKind::block, block_->stamp));
    file_ = {};
    block_->hasOwnFile = true;
    block_->place(std::make_shared<StoredFile>(store_->files, FileKind::block, block_->stamp), 0);
    block_->setDiscarded(true);  // Until its record is in the log.
    // Here, because reading two large blocks on the committer's thread would hold up every other change.
    change->consider(store_->committer->index().find(change->id));
  }
  block_.reset();
  return change;
}

void StoreWriter::commit(Checksums checksums) {
  std::unique_ptr<Change> change = finish(std::move(checksums));
  store_->committer->submitAndWait({&change, 1});
  orThrow(outcomeOf(std::move(change)));
}

void StoreWriter::commitThen(Checksums checksums, Function<void(Result<void>)> done) {
  if (file_) {
    BlockWriter::commitThen(std::move(checksums), std::move(done));
    return;
  }
  std::unique_ptr<Change> change;
  try {
    change = finish(std::move(checksums));
  } catch (...) {
    done(failure(currentError(ErrorCode::io)));
    return;
  }
  change->done = [done = std::move(done)](std::unique_ptr<Change> ended) {
    const Result<void> outcome = outcomeOf(std::move(ended));  // Frees the displaced block before anybody hears.
    done(outcome);
  };
  // `done` may destroy this writer.
  std::shared_ptr(store_->committer)->submit(std::move(change));
}

}  // namespace baton::blocks
