#pragma once

#include "store/record.hpp"

#include <filesystem>

// Reading one file of the log, and its index. docs/block-store-format.md has the layout.
namespace baton::blocks {

/// The start of a segment, rewritten in place.
struct SegmentHeader {
  static constexpr std::uint64_t kSize = 32;

  /// Records before this offset were synced, so that a fault in them is damage and not an unfinished write.
  std::uint64_t syncedLength = kSize;
  /// Segments with lower numbers have been compacted away, even if their files remain.
  std::uint64_t oldestSegment = 0;

  static std::optional<SegmentHeader> parse(std::string_view bytes);
  [[nodiscard]] std::string encode() const;
};

/// What a segment holds.
struct SegmentContents {
  /// The headers of its records, back to back.
  std::string headers{};
  /// Where its last record ends. The file may be longer after a crash, or shorter after damage.
  std::uint64_t length = SegmentHeader::kSize;
  /// How far its index file reaches.
  std::uint64_t indexedLength = 0;
  /// Bytes of synced records that could not be read.
  std::uint64_t lostBytes = 0;

  /// Takes the records from the index, if that is sound, and from the segment beyond it. Throws if reading fails.
  static SegmentContents read(const std::filesystem::path& segment, const std::filesystem::path& index);

  /// The index file for these records.
  [[nodiscard]] std::string encodeIndex() const;
  /// The record at `cursor` in `headers`, past which `cursor` then moves.
  [[nodiscard]] std::optional<Record> next(std::size_t& cursor) const;
};

/// The header of a segment's file, unless it is damaged. Throws if reading fails.
std::optional<SegmentHeader> readSegmentHeader(const File& file);

}  // namespace baton::blocks
