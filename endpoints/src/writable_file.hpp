#pragma once

#include <baton/base/file.hpp>
#include <baton/endpoints/file_system.hpp>

namespace baton::blocks {

/// The failure to write to a disk that has no room.
class DiskFull : public Error {
 public:
  explicit DiskFull(const Error& error) : Error(error) {}
};

/// Throws the failure, in `errno`, to do `verb` to a file.
[[noreturn]] void throwFileError(std::string_view verb, std::string_view path);

/// An open file or directory, changed through a FileSystem that outlives it. Every failure throws Error.
class WritableFile {
 public:
  WritableFile() = default;
  /// Opens with the flags of `open`.
  WritableFile(FileSystem& system, std::string path, int flags);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const;

  void write(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;
  void truncate(std::uint64_t size) const;
  void renameTo(std::string path);
  /// The same file, for reading what has been written so far.
  [[nodiscard]] std::shared_ptr<const File> reader() const;

 private:
  FileSystem* system_ = nullptr;
  std::string path_;
  UniqueFd fd_;
};

/// Makes the names in a directory durable, or throws.
void syncDirectory(FileSystem& system, const std::string& path);

/// Creates a directory durably if it is missing, and locks it for as long as the result is open, or throws.
WritableFile claimDirectory(FileSystem& system, const std::string& path);

}  // namespace baton::blocks
