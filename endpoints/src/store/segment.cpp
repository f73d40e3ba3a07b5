#include "store/segment.hpp"

namespace baton::blocks {
namespace {

constexpr std::uint64_t kSegmentMagic = 0x474f'4c4e'4f54'4142;  // "BATONLOG"

struct StoredSegmentHeader {
  std::uint64_t magic;
  std::uint64_t syncedLength;
  std::uint64_t oldestSegment;
  std::uint64_t crc;
};
static_assert(sizeof(StoredSegmentHeader) == SegmentHeader::kSize);

struct IndexTrailer {
  std::uint64_t length;
  std::uint64_t crc;
};

/// Headers and index files end with the CRC32C of the rest, in eight bytes.
void sealEnd(std::string& bytes) {
  const std::size_t covered = bytes.size() - sizeof(std::uint64_t);
  const std::uint64_t crc = crc32c(std::string_view(bytes).substr(0, covered));
  bytes.replace(covered, sizeof crc, bytesOf(crc));
}

bool endIsSealed(std::string_view bytes) {
  const std::size_t covered = bytes.size() - sizeof(std::uint64_t);
  return structAt<std::uint64_t>(bytes.substr(covered)) == crc32c(bytes.substr(0, covered));
}

std::string readFrom(const File& file, std::uint64_t offset, std::uint64_t most = UINT64_MAX) {
  std::string bytes(std::min(most, file.size() - std::min(offset, file.size())), '\0');
  orThrow(file.read(offset, bytes));
  return bytes;
}

void loadIndex(const std::filesystem::path& path, SegmentContents& contents) {
  const auto file = File::open(path);
  if (!file || (*file)->size() < sizeof(IndexTrailer)) return;
  std::string bytes((*file)->size(), '\0');
  if (!(*file)->read(0, bytes) || !endIsSealed(bytes)) return;
  const std::size_t headersSize = bytes.size() - sizeof(IndexTrailer);
  const std::uint64_t length = structAt<IndexTrailer>(std::string_view(bytes).substr(headersSize))->length;
  if (length < SegmentHeader::kSize) return;
  bytes.resize(headersSize);
  contents = {.headers = std::move(bytes), .length = length, .indexedLength = length};
}

/// Adds the records in `tail`, which is the file from `contents.length` on.
void scanTail(std::string_view tail, std::uint64_t syncedLength, SegmentContents& contents) {
  const std::uint64_t start = contents.length;
  std::uint64_t& position = contents.length;
  while (position - start < tail.size()) {
    const std::string_view rest = tail.substr(position - start);
    const auto record = Record::mayBeAt(rest, position) ? Record::parse(rest) : std::nullopt;
    if (position >= syncedLength) {
      // Perhaps never acknowledged: it counts only if it is whole, lest it hide the block that it would replace.
      if (!record || record->totalSize() > rest.size()) return;
      const std::string_view data = rest.substr(record->headerSize(), record->dataSize());
      if (!data.empty() && intactBytes(data, record->checksums()) != data.size()) return;
    } else if (!record) {
      ++position;  // Each header names its own position, so the next one can be found.
      ++contents.lostBytes;
      continue;
    }
    contents.headers += rest.substr(0, record->headerSize());
    position += record->totalSize();
  }
  if (position < syncedLength) contents.lostBytes += syncedLength - position;
  position = std::max(position, syncedLength);
}

}  // namespace

std::optional<SegmentHeader> SegmentHeader::parse(std::string_view bytes) {
  const auto stored = structAt<StoredSegmentHeader>(bytes);
  if (!stored || stored->magic != kSegmentMagic || !endIsSealed(bytesOf(*stored))) return std::nullopt;
  return SegmentHeader{stored->syncedLength, stored->oldestSegment};
}

std::string SegmentHeader::encode() const {
  std::string bytes(bytesOf(StoredSegmentHeader{kSegmentMagic, syncedLength, oldestSegment, 0}));
  sealEnd(bytes);
  return bytes;
}

std::optional<SegmentHeader> readSegmentHeader(const File& file) {
  return SegmentHeader::parse(readFrom(file, 0, SegmentHeader::kSize));
}

SegmentContents SegmentContents::read(const std::filesystem::path& segment, const std::filesystem::path& index) {
  const std::shared_ptr<const File> file = orThrow(File::open(segment));
  const std::optional<SegmentHeader> header = readSegmentHeader(*file);
  SegmentContents contents;
  loadIndex(index, contents);
  scanTail(readFrom(*file, contents.length), header ? header->syncedLength : file->size(), contents);
  return contents;
}

std::string SegmentContents::encodeIndex() const {
  std::string bytes = headers;
  bytes += bytesOf(IndexTrailer{length, 0});
  sealEnd(bytes);
  return bytes;
}

std::optional<Record> SegmentContents::next(std::size_t& cursor) const {
  auto record = Record::parse(std::string_view(headers).substr(cursor));
  if (record) cursor += record->headerSize();
  return record;
}

}  // namespace baton::blocks
