#pragma once

#include <baton/base/file.hpp>
#include <baton/base/result.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace baton {

/// Immutable bytes, in memory or in a range of a file. Copies and slices share them. Thread-safe.
class Buffer {
 public:
  Buffer() = default;
  /// Takes the string's bytes.
  explicit Buffer(std::string bytes);
  /// Refers to `bytes`, which `owner` keeps alive and unchanged.
  Buffer(std::shared_ptr<const void> owner, std::string_view bytes)
      : owner_(std::move(owner)), data_(bytes.empty() ? "" : bytes.data()), size_(bytes.size()) {}

  Buffer(const Buffer&) = default;
  Buffer& operator=(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    owner_ = std::exchange(other.owner_, nullptr);
    data_ = std::exchange(other.data_, "");
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Buffer() = default;

  /// Opens the file now, or throws Error, and reads it only when its bytes are needed.
  static Buffer fromFile(const std::filesystem::path& path);
  /// A range of an open file.
  static Buffer fromFile(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// The bytes, valid while a copy of this Buffer lives. A file's are read into memory first, or Error is thrown.
  [[nodiscard]] std::string_view view() const { return data_ != nullptr ? std::string_view(data_, size_) : load(); }
  /// A part of the bytes. Throws Error if it lies outside them.
  [[nodiscard]] Buffer slice(std::uint64_t offset, std::uint64_t size) const;
  /// Fills `into` from `offset` without loading the rest of a file.
  [[nodiscard]] Result<void> copyTo(std::uint64_t offset, std::span<char> into) const;

  /// The file that holds the bytes, or null if they are in memory.
  [[nodiscard]] const File* file() const { return data_ != nullptr ? nullptr : rangeFile(); }
  /// Where the bytes start in `file()`, which must not be null.
  [[nodiscard]] std::uint64_t fileOffset() const;

  friend bool operator==(const Buffer& a, const Buffer& b) { return a.size() == b.size() && a.view() == b.view(); }

 private:
  struct FileRange;
  [[nodiscard]] const FileRange& range() const;
  [[nodiscard]] const File* rangeFile() const;
  [[nodiscard]] std::string_view load() const;

  std::shared_ptr<const void> owner_;
  const char* data_ = "";  // Null when owner_ is a FileRange.
  std::uint64_t size_ = 0;
};

/// Uninitialised memory to fill and then freeze into a Buffer. Pages cost nothing until they are written.
class MutableBuffer {
 public:
  MutableBuffer() = default;
  explicit MutableBuffer(std::size_t size);
  /// Takes over `size` bytes of `memory`.
  MutableBuffer(std::shared_ptr<char> memory, std::size_t size) : memory_(std::move(memory)), size_(size) {}

  [[nodiscard]] char* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<char> span() const { return {data(), size_}; }

  /// The first `size` bytes.
  Buffer freeze(std::size_t size) && {
    const std::string_view bytes(data(), size);
    size_ = 0;
    return {std::move(memory_), bytes};
  }
  /// All the bytes.
  Buffer freeze() && { return std::move(*this).freeze(size_); }

 private:
  std::shared_ptr<char> memory_;
  std::size_t size_ = 0;
};

namespace detail {
/// Has the kernel back memory that is about to be filled with huge pages, which fault in several times faster.
void preferHugePages(void* start, std::size_t size);
}  // namespace detail

}  // namespace baton
