#include <baton/base/file.hpp>
#include <baton/base/text.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

namespace baton {
namespace {

/// The kernel reads ahead in runs at least this long, so one page speaks for its run.
constexpr std::uint64_t kReadAheadRun = 128 << 10;

std::int64_t modifiedNanos(const struct stat& status) {
  return (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec;
}

bool byteIsCached(int fd, std::uint64_t offset) {
  char byte = 0;
  const iovec into{&byte, 1};
  return preadv2(fd, &into, 1, static_cast<off_t>(offset), RWF_NOWAIT) >= 0 || errno != EAGAIN;
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

Result<std::shared_ptr<const File>> File::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a FIFO would wait for its writer.
  UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (const int error = errno; !fd) return failure(systemError("open " + inQuotes(path.native()), error));
  return adopt(std::move(fd), path);
}

Result<std::shared_ptr<const File>> File::adopt(UniqueFd fd, std::string name) {
  struct stat status{};
  if (fstat(fd.get(), &status) != 0) return failure(systemError("examine " + inQuotes(name), errno));
  if (!S_ISREG(status.st_mode)) return failure(ErrorCode::invalidArgument, inQuotes(name) + " is not a regular file");
  File file;
  file.fd_ = std::move(fd);
  file.name_ = std::move(name);
  file.size_ = static_cast<std::uint64_t>(status.st_size);
  file.modifiedNanos_ = modifiedNanos(status);
  return std::make_shared<const File>(std::move(file));
}

bool File::changed() const {
  struct stat status{};
  return fstat(fd(), &status) != 0 || static_cast<std::uint64_t>(status.st_size) != size_ ||
         modifiedNanos(status) != modifiedNanos_;
}

Result<void> File::read(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t got = pread(fd(), into.data(), into.size(), static_cast<off_t>(offset));
    if (const int error = errno; got < 0) {
      if (error == EINTR) continue;
      return failure(systemError("read " + inQuotes(name_), error));
    }
    if (got == 0) {
      return failure(ErrorCode::io, "read " + inQuotes(name_) + ": the file has been cut short, and has no byte " +
                                        std::to_string(offset));
    }
    into = into.subspan(static_cast<std::size_t>(got));
    offset += static_cast<std::uint64_t>(got);
  }
  return {};
}

bool File::cached(std::uint64_t offset, std::uint64_t size) const {
  for (std::uint64_t at = 0; at < size; at += kReadAheadRun) {
    if (!byteIsCached(fd(), offset + at)) return false;
  }
  return size <= 1 || byteIsCached(fd(), offset + size - 1);
}

void File::prefetch(std::uint64_t offset, std::uint64_t size) const {
  // readahead() would only start the transfer. An error is left for the real read to report.
  std::vector<char> discarded(std::min(size, kReadAheadRun));
  for (std::uint64_t at = 0; at < size; at += discarded.size()) {
    if (pread(fd(), discarded.data(), discarded.size(), static_cast<off_t>(offset + at)) <= 0) return;
  }
}

}  // namespace baton
