#pragma once

#include <optional>

#include "security/buffered_stream.hpp"

namespace baton::transport {

/// Batches a cipher's work: small pieces share a record, and several records share a system call. A batch lives for
/// one call, so an idle connection holds none. Subclasses supply the cipher and throw Error when it fails.
class EncryptedStream : public BufferedStream {
 public:
  using BufferedStream::BufferedStream;

  Result<std::size_t> read(std::span<char> into) final;
  [[nodiscard]] bool hasBufferedInput() const final;
  Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) final;
  Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size) final;

 protected:
  /// The most plain bytes in a record.
  static constexpr std::size_t kRecordSize = 16 << 10;
  /// The most that `seal` may add to them.
  static constexpr std::size_t kRecordOverhead = 128;

  /// Encrypts one record and gives its size.
  virtual std::size_t seal(std::string_view plain, std::span<char> into) = 0;
  /// Decrypts from the front of `sealed`, which it shortens, to the front of `room`, which it shortens too. It goes on
  /// until there is no room or it needs more input.
  virtual void open(std::string_view& sealed, std::span<char>& room) = 0;
  /// Whether `open` would yield bytes without more input.
  [[nodiscard]] virtual bool holdsPlainBytes() const { return false; }

 private:
  class Batch;

  void fill(std::span<char>& room);

  std::optional<Error> readFailure_;  // Reported after the good bytes that came before it.
};

}  // namespace baton::transport
