#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace baton {

/// Every call through which a BlockManager changes a disk, for tests to override and make fail.
/// Each behaves as the system call that it names: it fails by returning -1 and setting `errno`. Thread-safe.
class FileSystem {
 public:
  /// The real one.
  static FileSystem& native();

  virtual ~FileSystem() = default;

  /// `open`.
  virtual int open(const char* path, int flags);
  /// `pwrite`.
  virtual ssize_t write(int fd, std::string_view bytes, std::uint64_t offset);
  /// `fdatasync`, of a file or a directory.
  virtual int sync(int fd);
  /// `ftruncate`.
  virtual int truncate(int fd, std::uint64_t size);
  /// `rename`.
  virtual int rename(const char* from, const char* to);
  /// `unlink`.
  virtual int remove(const char* path);
};

}  // namespace baton
