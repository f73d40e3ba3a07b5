#include "store/record.hpp"

namespace baton::blocks {
namespace {

struct RecordPrefix {
  std::uint32_t crc;  // Of the rest of the header.
  RecordKind kind;
  StorageLevel level;
  std::uint16_t idSize;
  std::uint32_t metadataSize;
  std::uint32_t checksumCount;
  std::uint64_t position;
  std::uint64_t size;
  std::uint64_t version;
};

}  // namespace

std::optional<Record> Record::parse(std::string_view bytes) {
  const auto prefix = structAt<RecordPrefix>(bytes);
  if (!prefix || prefix->kind < RecordKind::smallBlock || prefix->kind > RecordKind::removal ||
      prefix->level > StorageLevel::memoryAndDisk || prefix->idSize == 0 || prefix->idSize > kMaxBlockIdSize ||
      prefix->metadataSize > kMaxBlockMetadataSize || prefix->checksumCount != chunkCount(prefix->size)) {
    return std::nullopt;
  }
  const std::size_t checksumSize = std::size_t{prefix->checksumCount} * sizeof(std::uint32_t);
  const std::size_t length = sizeof(RecordPrefix) + prefix->idSize + prefix->metadataSize + checksumSize;
  if (length > bytes.size()) return std::nullopt;
  const std::string_view header = bytes.substr(0, length);
  if (crc32c(header.substr(sizeof prefix->crc)) != prefix->crc) return std::nullopt;
  const std::string_view text = header.substr(sizeof(RecordPrefix));
  return Record{.kind = prefix->kind,
                .level = prefix->level,
                .position = prefix->position,
                .size = prefix->size,
                .version = prefix->version,
                .id = text.substr(0, prefix->idSize),
                .metadata = text.substr(prefix->idSize, prefix->metadataSize),
                .checksumBytes = text.substr(text.size() - checksumSize)};
}

bool Record::mayBeAt(std::string_view bytes, std::uint64_t position) {
  const auto prefix = structAt<RecordPrefix>(bytes);
  return prefix && prefix->position == position;
}

void Record::appendTo(std::string& out) const {
  const RecordPrefix prefix{.crc = 0,
                            .kind = kind,
                            .level = level,
                            .idSize = static_cast<std::uint16_t>(id.size()),
                            .metadataSize = static_cast<std::uint32_t>(metadata.size()),
                            .checksumCount = static_cast<std::uint32_t>(chunkCount(size)),
                            .position = position,
                            .size = size,
                            .version = version};
  const std::size_t start = out.size();
  out.append(bytesOf(prefix)).append(id).append(metadata).append(checksumBytes);
  const std::uint32_t crc = crc32c(std::string_view(out).substr(start + sizeof crc));
  out.replace(start, sizeof crc, bytesOf(crc));
}

Checksums Record::checksums() const {
  Checksums values(chunkCount(size));
  if (!values.empty()) std::memcpy(values.data(), checksumBytes.data(), checksumBytes.size());
  return values;
}

std::uint64_t Record::headerSize() const {
  return sizeof(RecordPrefix) + id.size() + metadata.size() + checksumBytes.size();
}

}  // namespace baton::blocks
