#include "security/encrypted_stream.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace baton::transport {
namespace {

/// Cuts a list of pieces into records.
class RecordCutter {
 public:
  explicit RecordCutter(std::span<const std::string_view> pieces) : later_(pieces) { settle(); }

  [[nodiscard]] bool done() const { return current_.empty(); }

  /// A record of up to `scratch.size()` bytes: in place if one piece makes it, or else joined in `scratch`.
  std::string_view next(std::span<char> scratch) {
    if (current_.size() >= scratch.size() || later_.empty()) return take(scratch.size());
    std::size_t size = 0;
    while (!done() && size < scratch.size()) {
      const std::string_view part = take(scratch.size() - size);
      size += part.copy(&scratch[size], part.size());
    }
    return {scratch.data(), size};
  }

 private:
  std::string_view take(std::size_t most) {
    const std::string_view part = current_.substr(0, most);
    current_.remove_prefix(part.size());
    settle();
    return part;
  }

  void settle() {
    for (; current_.empty() && !later_.empty(); later_ = later_.subspan(1)) current_ = later_.front();
  }

  std::string_view current_;
  std::span<const std::string_view> later_;
};

}  // namespace

/// Room for the records of one system call. Transfers are faster with the large kind, which a stack cannot spare.
class EncryptedStream::Batch {
 public:
  // NOLINTNEXTLINE(*-member-init): filled before use.
  explicit Batch(std::size_t plainBytes)
      : large_(plainBytes > sizeof(Small) ? std::make_unique_for_overwrite<Large>() : nullptr) {}

  std::span<char> room() { return large_ ? std::span<char>(*large_) : small_; }

 private:
  using Small = std::array<char, 4 * (kRecordSize + kRecordOverhead)>;
  using Large = std::array<char, 16 * (kRecordSize + kRecordOverhead)>;

  Small small_;
  std::unique_ptr<Large> large_;
};

Result<std::size_t> EncryptedStream::write(std::span<const std::string_view> pieces, bool more) try {
  if (hasUnsent()) orThrow(flush());
  std::array<char, kRecordSize> joined;  // NOLINT(*-member-init): filled before use.
  Batch memory(std::transform_reduce(pieces.begin(), pieces.end(), std::size_t{0}, std::plus(), std::ranges::size));
  const std::span<char> batch = memory.room();
  RecordCutter records(pieces);
  std::size_t taken = 0;
  while (!records.done() && !hasUnsent()) {
    std::size_t size = 0;
    while (!records.done() && batch.size() - size >= kRecordSize + kRecordOverhead) {
      const std::string_view plain = records.next(joined);
      size += seal(plain, batch.subspan(size));
      taken += plain.size();
    }
    orThrow(send({batch.data(), size}, more || !records.done()));
  }
  return taken;
} catch (const Error& error) {
  return failure(error);
}

Result<std::size_t> EncryptedStream::writeFile(const File& file, std::uint64_t offset, std::size_t size) {
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): the parent's would not encrypt.
  return Stream::writeFile(file, offset, size);
}

void EncryptedStream::fill(std::span<char>& room) {
  Batch memory(room.size());
  const std::span<char> batch = memory.room();
  std::string_view sealed;
  if (holdsPlainBytes()) open(sealed, room);
  for (bool drained = false; !drained && !room.empty();) {
    // Little more than fits, because the excess has to be copied aside.
    const std::size_t wanted = std::clamp(room.size(), kRecordSize + kRecordOverhead, batch.size());
    const bool buffered = BufferedStream::hasBufferedInput();
    sealed = {batch.data(), orThrow(BufferedStream::read({batch.data(), wanted}))};
    drained = !buffered && sealed.size() < wanted;
    open(sealed, room);
    if (!sealed.empty()) unread(sealed);
  }
}

Result<std::size_t> EncryptedStream::read(std::span<char> into) {
  std::span<char> room = into;
  try {
    if (!readFailure_) fill(room);
  } catch (const Error& error) {
    readFailure_ = error;
  }
  if (readFailure_ && room.size() == into.size()) return failure(*readFailure_);
  return into.size() - room.size();
}

bool EncryptedStream::hasBufferedInput() const {
  return readFailure_ || BufferedStream::hasBufferedInput() || holdsPlainBytes();
}

}  // namespace baton::transport
