#pragma once

#include <baton/base/buffer.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace baton {

/// Spark's frame types, by their numbers on the wire.
enum class FrameType : std::uint8_t {
  chunkFetchRequest,
  chunkFetchSuccess,
  chunkFetchFailure,
  rpcRequest,
  rpcResponse,
  rpcFailure,
  streamRequest,
  streamResponse,
  streamFailure,
  oneWayMessage,
  uploadStream,
  mergedBlockMetaRequest,
  mergedBlockMetaSuccess,
};

/// The length and the type that begin every frame. The length counts itself.
inline constexpr std::size_t kFramePrefixSize = 9;
/// The longest frame that Spark accepts.
inline constexpr std::uint64_t kLongestFrame = (std::uint64_t{1} << 31) + 6;

/// One frame of Spark's protocol. Each type uses some of the fields.
struct Frame {
  FrameType type = FrameType::oneWayMessage;
  std::int64_t id = 0;              ///< The request id, or a chunk's stream id.
  std::int32_t index = 0;           ///< The chunk's index; of merged blocks, the reduce id or number of chunks.
  std::string name{};               ///< The stream's name; of merged blocks, the application.
  std::string error{};              ///< Of the three failures.
  Buffer body{};                    ///< The body; of `uploadStream`, the meta.
  std::int64_t byteCount = 0;       ///< The raw bytes that follow a `streamResponse` or `uploadStream`.
  std::int32_t shuffleId = 0;       ///< Of `mergedBlockMetaRequest`.
  std::int32_t shuffleMergeId = 0;  ///< Of `mergedBlockMetaRequest`.
};

/// A frame as it goes out: `head`, then `body`, which is not copied.
struct EncodedFrame {
  std::string head;
  Buffer body;
};

/// Fails with `tooLarge` past kLongestFrame.
Result<EncodedFrame> encodeFrame(const Frame& frame);

/// Reads the bytes after a frame's prefix, or fails with `badMessage`. The body is a slice of `fields`.
Result<Frame> decodeFrame(FrameType type, const Buffer& fields);

}  // namespace baton
