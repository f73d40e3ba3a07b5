#include "store/stored_file.hpp"

#include <baton/base/text.hpp>

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cerrno>

namespace baton::blocks {
namespace {

/// Up to this size, copying bytes into a reply that leaves in one write beats a sendfile of their own.
constexpr std::uint64_t kLargestCopied = 32 << 10;

struct CountedFile {
  std::shared_ptr<const File> file;
  std::shared_ptr<const int> count;
};

bool readIfCached(const File& file, std::uint64_t offset, std::span<char> into) {
  const iovec target{into.data(), into.size()};
  const ssize_t got = preadv2(file.fd(), &target, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  // Some file systems, tmpfs among them, cannot tell.
  if (got < 0 && errno == EOPNOTSUPP) return file.read(offset, into).has_value();
  return got == std::ssize(into);
}

void requireLength(const File& file, std::uint64_t length) {
  struct stat status{};
  if (fstat(file.fd(), &status) != 0) throwFileError("examine", file.name());
  if (std::cmp_greater_equal(status.st_size, length)) return;
  throw Error(ErrorCode::corrupt,
              fmt::format("the stored file {} has been cut short at {} bytes", inQuotes(file.name()), status.st_size));
}

}  // namespace

StoredFile::~StoredFile() {
  if (discarded_) files_->directory.remove(kind_, number_);
  const std::shared_ptr<const File> file = open_.lock();
  if (file == nullptr) return;
  const std::scoped_lock lock(files_->mutex_);
  for (auto& kept : files_->kept_) {
    if (kept == file) kept.reset();
  }
}

Buffer StoredFile::read(std::uint64_t offset, std::uint64_t size) {
  if (size == 0) return {};
  std::shared_ptr<const File> file = open();
  if (size <= kLargestCopied) {
    MutableBuffer bytes(size);
    if (readIfCached(*file, offset, bytes.span())) return std::move(bytes).freeze();
  }
  requireLength(*file, offset + size);
  constexpr std::uint64_t kLargestForcedCopy = 16 << 20;
  if (files_->openFiles_.use_count() <= StoreFiles::kMostOpen || size > kLargestForcedCopy) {
    return Buffer::fromFile(std::move(file), offset, size);
  }
  MutableBuffer bytes = files_->pool_.allocate(size);
  orThrow(file->read(offset, bytes.span()));
  return std::move(bytes).freeze();
}

std::shared_ptr<const File> StoredFile::open() {
  {
    const std::scoped_lock lock(files_->mutex_);
    if (auto file = open_.lock()) return file;
  }
  const std::string path = files_->directory.path(kind_, number_);
  auto opened = File::open(path);
  if (!opened && opened.error().code() == ErrorCode::notFound) {
    throw Error(ErrorCode::corrupt, "the stored file " + inQuotes(path) + " is missing");
  }
  const auto counted = std::make_shared<CountedFile>(CountedFile{orThrow(std::move(opened)), files_->openFiles_});
  std::shared_ptr<const File> evicted;  // Closed after the lock is released.
  const std::scoped_lock lock(files_->mutex_);
  if (auto openedMeanwhile = open_.lock()) return openedMeanwhile;
  std::shared_ptr<const File> file(counted, counted->file.get());
  open_ = file;
  if (kind_ == FileKind::segment) {
    evicted = std::exchange(files_->kept_[files_->nextKept_++ % StoreFiles::kMostKept], file);
  }
  return file;
}

}  // namespace baton::blocks
