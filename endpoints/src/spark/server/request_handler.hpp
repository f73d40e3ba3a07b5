#pragma once

#include <baton/rpc/channel.hpp>

#include "spark/block_ids.hpp"

namespace baton::spark {

/// A request for a chunk, to be answered in a frame or as a stream.
struct ChunkRequest {
  ChunkId chunk{};
  bool streamed = false;

  /// The frame that carries `bytes`, or announces `size` of them for a stream.
  [[nodiscard]] Frame success(std::uint64_t size, const Buffer& bytes) const;
  [[nodiscard]] Frame refusal(const Error& error) const;
  /// Throws Error if `size` bytes cannot be sent the way that it asks.
  void checkSize(std::uint64_t size) const;
};

/// The answer to an RpcRequest or an UploadStream.
Frame responseTo(std::int64_t requestId, Buffer body = {});
Frame refusalOf(std::int64_t requestId, const Error& error);

/// The server's end of one connection from Spark. It sorts out the frames, and sees that each request has a reply:
/// what a subclass throws, and whatever Baton does not support, becomes a refusal.
class RequestHandler : public ChannelHandler {
 public:
  void onFrame(const Channel& channel, Frame frame) final;

 protected:
  /// An RpcRequest.
  virtual void onMessage(std::int64_t requestId, BlockMessage message) = 0;
  /// An UploadStream, whose `size` bytes go to `onBytes` even if this throws.
  virtual void onUploadStream(std::int64_t requestId, UploadBlockStream header, std::uint64_t size) = 0;
  /// Replies to streamed requests must leave in the order of the requests: Spark matches them by nothing else.
  virtual void onChunkRequest(const ChunkRequest& request) = 0;
  /// Sends `frame` after the replies to all earlier requests for chunks.
  virtual void send(Frame frame) = 0;

 private:
  void takeCall(const Frame& frame);
  void takeChunkRequest(const ChunkRequest& request);
};

}  // namespace baton::spark
