#pragma once

#include <baton/rpc/future.hpp>
#include <baton/transport/address.hpp>
#include <baton/transport/frame.hpp>

namespace baton {

namespace detail {
class ChannelState;
}  // namespace detail

/// A connection that carries frames which are not Baton's, such as Spark's. A thread-safe, copyable handle. The
/// connection stays open until either side closes it or the RpcEnv ends.
class Channel {
 public:
  /// For Baton's own use.
  explicit Channel(std::shared_ptr<detail::ChannelState> state) : state_(std::move(state)) {}

  /// The peer. Of a Channel that this side opened, valid once something has arrived.
  [[nodiscard]] Caller caller() const;

  /// Queues a frame behind those written before. Never blocks. It is dropped if the connection has closed; a frame
  /// that cannot be encoded closes it. `bytes` are some or all of the raw bytes that `frame.byteCount` announces.
  void write(const Frame& frame, const Buffer& bytes = {}) const;
  /// Queues more of the raw bytes that the last frame announced. No frame may be written among them.
  void writeBytes(const Buffer& bytes) const;
  /// Completes when little is left unsent, or fails when the connection closes.
  [[nodiscard]] Future<void> ready() const;

  /// Holds back `onFrame` and `onBytes`, and soon stops reading, until `resume`.
  void pause() const;
  /// Ends a pause.
  void resume() const;
  /// Sends what is queued, then closes. Only `onClose` is still called.
  void close() const;
  /// The same, but at once: what is unsent is lost, and the peer cannot go on sending.
  void abort() const;

 private:
  std::shared_ptr<detail::ChannelState> state_;
};

/// Takes what arrives on one Channel, in order and one call at a time. An exception closes the Channel. On an accepted
/// Channel, frames are held back while the peer has too many replies unread.
class ChannelHandler {
 public:
  virtual ~ChannelHandler() = default;

  /// A whole frame.
  virtual void onFrame(const Channel& channel, Frame frame) = 0;
  /// The next piece of the raw bytes that the last frame announced. Not called for a `byteCount` of 0.
  virtual void onBytes(const Channel& channel, Buffer piece, bool last) = 0;
  /// The last call: the connection has ended, or could not be made. The handler is destroyed next. If its endpoint
  /// stops first, the handler is destroyed, and the connection closed, without this call.
  virtual void onClose(const Error& reason) = 0;
};

}  // namespace baton
