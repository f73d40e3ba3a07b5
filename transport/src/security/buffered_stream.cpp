#include "security/buffered_stream.hpp"

#include <algorithm>
#include <array>

namespace baton::transport {

BufferedStream& BufferedStream::over(std::unique_ptr<Stream>& stream) {
  stream = std::make_unique<BufferedStream>(std::move(stream));
  return static_cast<BufferedStream&>(*stream);
}

void BufferedStream::dropFront(std::string& bytes, std::size_t size) {
  bytes.erase(0, size);
  if (bytes.empty()) bytes.shrink_to_fit();
}

Result<std::size_t> BufferedStream::read(std::span<char> into) {
  if (unread_.empty()) return lower().read(into);
  const std::size_t size = unread_.copy(into.data(), into.size());
  skip(size);
  return size;
}

std::string_view BufferedStream::peek(std::size_t size) {
  // In pieces, so that memory follows what arrives and not the size that the peer has claimed.
  std::array<char, 4096> piece;  // NOLINT(*-member-init): filled before use.
  while (unread_.size() < size) {
    const std::size_t got = orThrow(lower().read({piece.data(), std::min(piece.size(), size - unread_.size())}));
    if (got == 0) break;
    unread_.append(piece.data(), got);
  }
  return std::string_view(unread_).substr(0, size);
}

Result<std::size_t> BufferedStream::write(std::span<const std::string_view> pieces, bool more) {
  if (hasUnsent()) {
    if (const auto flushed = flush(); !flushed) return failure(flushed.error());
  }
  return hasUnsent() ? 0 : lower().write(pieces, more);
}

Result<std::size_t> BufferedStream::writeFile(const File& file, std::uint64_t offset, std::size_t size) {
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): the default goes through `write`, which keeps the order.
  return hasUnsent() ? Stream::writeFile(file, offset, size) : lower().writeFile(file, offset, size);
}

Result<void> BufferedStream::send(std::string_view bytes, bool more) {
  if (!hasUnsent()) {
    const auto taken = lower().write({&bytes, 1}, more);
    if (!taken) return failure(taken.error());
    bytes.remove_prefix(*taken);
  }
  unsent_ += bytes;
  return {};
}

Result<bool> BufferedStream::flush() {
  if (hasUnsent()) {
    const std::string_view bytes = unsent_;
    const auto taken = lower().write({&bytes, 1}, false);
    if (!taken) return failure(taken.error());
    dropFront(unsent_, *taken);
  }
  return hasUnsent() ? false : lower().flush();
}

}  // namespace baton::transport
