#pragma once

#include <baton/transport/stream.hpp>

#include <string>

namespace baton::transport {

/// A layer that can look ahead in its input and can take output for which there is no room yet. While it holds neither,
/// it owns no memory and passes every call straight on.
class BufferedStream : public LayeredStream {
 public:
  using LayeredStream::LayeredStream;

  /// Puts a BufferedStream over `stream`.
  static BufferedStream& over(std::unique_ptr<Stream>& stream);

  Result<std::size_t> read(std::span<char> into) override;
  [[nodiscard]] bool hasBufferedInput() const override { return !unread_.empty() || lower().hasBufferedInput(); }
  Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override;
  Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size) override;
  Result<bool> flush() override;
  [[nodiscard]] std::size_t heldOutput() const override { return unsent_.size() + lower().heldOutput(); }

  /// The next `size` bytes of the layer below, or as many as have arrived, left unread. Throws Error at its end.
  std::string_view peek(std::size_t size);
  /// Drops bytes that `peek` has shown.
  void skip(std::size_t size) { dropFront(unread_, size); }
  /// Writes all of `bytes` to the layer below, keeping for `flush` what it does not take.
  Result<void> send(std::string_view bytes, bool more = false);

 protected:
  /// Gives back the end of what `read` has just yielded.
  void unread(std::string_view bytes) { unread_.insert(0, bytes); }
  [[nodiscard]] bool hasUnsent() const { return !unsent_.empty(); }
  /// Also frees a string that is left empty.
  static void dropFront(std::string& bytes, std::size_t size);

 private:
  std::string unread_;
  std::string unsent_;
};

}  // namespace baton::transport
