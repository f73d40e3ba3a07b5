#include <baton/transport/stream.hpp>

#include <array>

namespace baton::transport {

Error peerClosed() { return {ErrorCode::disconnected, "the peer closed the connection"}; }

bool isPeerClosed(const Error& error) { return std::string_view(error.what()) == peerClosed().what(); }

Result<std::size_t> Stream::writeFile(const File& file, std::uint64_t offset, std::size_t size) {
  std::array<char, 64 << 10> bytes;  // NOLINT(*-member-init): filled next.
  const std::span part(bytes.data(), std::min(size, bytes.size()));
  if (auto filled = file.read(offset, part); !filled) return failure(filled.error());
  return write(std::array{std::string_view(part.data(), part.size())}, false);
}

}  // namespace baton::transport
