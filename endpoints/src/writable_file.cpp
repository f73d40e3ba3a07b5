#include "writable_file.hpp"

#include <baton/base/text.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <thread>

namespace baton {

FileSystem& FileSystem::native() {
  // Stateless, and never destroyed: a global store may use it while the program exits.
  static auto* const system = new FileSystem;
  return *system;
}

int FileSystem::open(const char* path, int flags) { return ::open(path, flags, 0666); }

ssize_t FileSystem::write(int fd, std::string_view bytes, std::uint64_t offset) {
  return pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
}

int FileSystem::sync(int fd) { return fdatasync(fd); }

int FileSystem::truncate(int fd, std::uint64_t size) { return ftruncate(fd, static_cast<off_t>(size)); }

int FileSystem::rename(const char* from, const char* to) { return std::rename(from, to); }

int FileSystem::remove(const char* path) { return unlink(path); }

namespace blocks {

void throwFileError(std::string_view verb, std::string_view path) {
  const int number = errno;
  // Always `io`: a caller must not take a missing directory for a missing block.
  const Error error(ErrorCode::io, systemError(std::string(verb) + " " + inQuotes(path), number).what());
  if (number == ENOSPC || number == EDQUOT) throw DiskFull(error);
  throw Error(error);
}

WritableFile::WritableFile(FileSystem& system, std::string path, int flags)
    : system_(&system), path_(std::move(path)), fd_(system.open(path_.c_str(), flags | O_CLOEXEC | O_NOCTTY)) {
  if (!fd_) throwFileError((flags & O_ACCMODE) == O_RDONLY ? "open" : "write to", path_);
}

std::uint64_t WritableFile::size() const {
  struct stat status{};
  if (fstat(fd(), &status) != 0) throwFileError("examine", path_);
  return static_cast<std::uint64_t>(status.st_size);
}

void WritableFile::write(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = system_->write(fd(), bytes, offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throwFileError("write to", path_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

void WritableFile::sync() const {
  if (system_->sync(fd()) != 0) throwFileError("sync", path_);
}

void WritableFile::truncate(std::uint64_t size) const {
  if (system_->truncate(fd(), size) != 0) throwFileError("truncate", path_);
}

void WritableFile::renameTo(std::string path) {
  if (system_->rename(path_.c_str(), path.c_str()) != 0) throwFileError("rename a file to", path);
  path_ = std::move(path);
}

std::shared_ptr<const File> WritableFile::reader() const {
  UniqueFd copy(fcntl(fd(), F_DUPFD_CLOEXEC, 0));
  if (!copy) throwFileError("reopen", path_);
  return orThrow(File::adopt(std::move(copy), path_));
}

void syncDirectory(FileSystem& system, const std::string& path) {
  WritableFile(system, path, O_RDONLY | O_DIRECTORY).sync();
}

WritableFile claimDirectory(FileSystem& system, const std::string& path) {
  // A new directory's name is durable only when its parent has been synced.
  std::filesystem::path existing;
  for (const auto& name : std::filesystem::absolute(path)) {
    const std::filesystem::path parent = std::exchange(existing, existing / name);
    if (std::error_code ignored; std::filesystem::is_directory(existing, ignored)) continue;
    if (mkdir(existing.c_str(), 0777) != 0 && errno != EEXIST)
      throwFileError("create the directory", existing.native());
    syncDirectory(system, parent);
  }
  // A process that has just been killed takes a moment to let go.
  constexpr int kTries = 25;
  constexpr std::chrono::milliseconds kPause(10);
  WritableFile lock(system, path + "/LOCK", O_RDWR | O_CREAT);
  for (int tries = 1; flock(lock.fd(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) throwFileError("lock", lock.path());
    if (tries == kTries) throw Error(ErrorCode::alreadyExists, "it is in use, by this process or another");
    std::this_thread::sleep_for(kPause);
  }
  return lock;
}

}  // namespace blocks
}  // namespace baton
