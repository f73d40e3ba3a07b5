#pragma once

#include <baton/base/file.hpp>
#include <baton/base/result.hpp>
#include <baton/transport/address.hpp>

#include <span>
#include <string_view>

namespace baton::transport {

/// The error with which a Stream ends in an orderly way.
Error peerClosed();
/// Whether `error` is that one.
bool isPeerClosed(const Error& error);

/// Ordered bytes in both directions: a socket, or a layer over another Stream. No call blocks or raises SIGPIPE.
/// Used by one thread at a time, not always the same one.
class Stream {
 public:
  virtual ~Stream() = default;

  /// The descriptor to poll: readable when `read` may yield more, writable when `write` may take more.
  [[nodiscard]] virtual int fd() const = 0;
  [[nodiscard]] virtual RpcAddress localAddress() const = 0;
  [[nodiscard]] virtual RpcAddress remoteAddress() const = 0;
  /// Whether a stream that was dialled has connected, or why it never will.
  virtual Result<bool> connected() { return true; }

  /// The number of bytes read; 0 if there are none now. The end of the stream is the error `disconnected`.
  virtual Result<std::size_t> read(std::span<char> into) = 0;
  /// Whether `read` may yield bytes that polling `fd()` will not announce.
  [[nodiscard]] virtual bool hasBufferedInput() const { return false; }

  /// The number of bytes taken from the front of `pieces`; 0 if there is no room now. Taken bytes are never offered
  /// again, and the others may be offered at another address. `more` says that another write follows at once.
  virtual Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) = 0;
  /// Like `write`, from a file. The calling thread has SIGPIPE blocked. By default it reads, then writes.
  virtual Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size);
  /// Passes on bytes that were taken but are still held in this layer; false if some remain.
  virtual Result<bool> flush() { return true; }
  /// How many bytes `flush` has yet to pass on.
  [[nodiscard]] virtual std::size_t heldOutput() const { return 0; }
  /// Tells the peer that nothing more will be written.
  virtual void endWrites() = 0;
};

/// A Stream over another, which answers whatever the layer does not.
class LayeredStream : public Stream {
 public:
  explicit LayeredStream(std::unique_ptr<Stream> lower) : lower_(std::move(lower)) {}

  [[nodiscard]] int fd() const override { return lower_->fd(); }
  [[nodiscard]] RpcAddress localAddress() const override { return lower_->localAddress(); }
  [[nodiscard]] RpcAddress remoteAddress() const override { return lower_->remoteAddress(); }
  Result<std::size_t> read(std::span<char> into) override { return lower_->read(into); }
  [[nodiscard]] bool hasBufferedInput() const override { return lower_->hasBufferedInput(); }
  Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override {
    return lower_->write(pieces, more);
  }
  Result<bool> flush() override { return lower_->flush(); }
  [[nodiscard]] std::size_t heldOutput() const override { return lower_->heldOutput(); }
  void endWrites() override { lower_->endWrites(); }

 protected:
  [[nodiscard]] Stream& lower() const { return *lower_; }

 private:
  std::unique_ptr<Stream> lower_;
};

}  // namespace baton::transport
