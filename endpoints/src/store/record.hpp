#pragma once

#include <baton/endpoints/block_data_manager.hpp>

#include <cstring>

// The entries of a store's log. docs/block-store-format.md has the layout.
namespace baton::blocks {

enum class RecordKind : std::uint8_t {
  smallBlock = 1,  ///< Its bytes follow the header.
  largeBlock = 2,  ///< Its bytes are a file named for its version.
  removal = 3,
};

/// A record's header. It refers to text that it does not own.
struct Record {
  RecordKind kind = RecordKind::removal;
  StorageLevel level = StorageLevel::disk;
  std::uint64_t position = 0;  ///< Its own offset in its segment.
  std::uint64_t size = 0;
  std::uint64_t version = 0;
  std::string_view id{};
  std::string_view metadata{};
  std::string_view checksumBytes{};

  /// Reads the header that `bytes` start with, unless it is cut short or damaged.
  static std::optional<Record> parse(std::string_view bytes);
  /// Whether `bytes` could start with the header of a record at `position`. Much cheaper than `parse`.
  static bool mayBeAt(std::string_view bytes, std::uint64_t position);

  void appendTo(std::string& out) const;
  [[nodiscard]] Checksums checksums() const;
  [[nodiscard]] std::uint64_t headerSize() const;
  [[nodiscard]] std::uint64_t dataOffset() const { return position + headerSize(); }
  /// The bytes that follow the header.
  [[nodiscard]] std::uint64_t dataSize() const { return kind == RecordKind::smallBlock ? size : 0; }
  [[nodiscard]] std::uint64_t totalSize() const { return headerSize() + dataSize(); }
};

/// The bytes of a struct without padding, as they are stored.
template <class T>
  requires std::has_unique_object_representations_v<T>
std::string_view bytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The struct that `bytes` start with, if they are enough.
template <class T>
std::optional<T> structAt(std::string_view bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace baton::blocks
