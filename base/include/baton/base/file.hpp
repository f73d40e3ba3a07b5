#pragma once

#include <baton/base/result.hpp>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <utility>

namespace baton {

/// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A regular file, open for reading, with the size and time of change that it had when opened. Thread-safe.
class File {
 public:
  static Result<std::shared_ptr<const File>> open(const std::filesystem::path& path);
  /// Takes over an open descriptor. `name` stands in errors.
  static Result<std::shared_ptr<const File>> adopt(UniqueFd fd, std::string name);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Whether it has been written to since it was opened.
  [[nodiscard]] bool changed() const;

  /// Fills `into` from `offset`. A file that ends sooner is an error.
  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> into) const;
  /// Whether reading the range is unlikely to wait for a disk.
  [[nodiscard]] bool cached(std::uint64_t offset, std::uint64_t size) const;
  /// Brings the range into the page cache, waiting for the disk.
  void prefetch(std::uint64_t offset, std::uint64_t size) const;

 private:
  File() = default;

  UniqueFd fd_;
  std::string name_;
  std::uint64_t size_ = 0;
  std::int64_t modifiedNanos_ = 0;
};

}  // namespace baton
