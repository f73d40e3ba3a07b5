#include "spark/server/request_handler.hpp"

#include <baton/base/text.hpp>

#include <fmt/format.h>

namespace baton::spark {
namespace {

std::string refusalText(const Error& error) {
  return fmt::format("Baton: {}: {}", toString(error.code()), error.what());
}

}  // namespace

Frame ChunkRequest::success(std::uint64_t size, const Buffer& bytes) const {
  if (!streamed)
    return {.type = FrameType::chunkFetchSuccess, .id = chunk.streamId, .index = chunk.index, .body = bytes};
  return {.type = FrameType::streamResponse, .name = chunk.name(), .byteCount = static_cast<std::int64_t>(size)};
}

Frame ChunkRequest::refusal(const Error& error) const {
  if (streamed) return {.type = FrameType::streamFailure, .name = chunk.name(), .error = refusalText(error)};
  return {
      .type = FrameType::chunkFetchFailure, .id = chunk.streamId, .index = chunk.index, .error = refusalText(error)};
}

void ChunkRequest::checkSize(std::uint64_t size) const {
  constexpr std::uint64_t kLargestChunk = kLongestFrame - kFramePrefixSize - sizeof chunk.streamId - sizeof chunk.index;
  if (streamed || size <= kLargestChunk) return;
  throw Error(ErrorCode::tooLarge, formatBytes(size) +
                                       " do not fit in a frame: fetch the block to a file "
                                       "(spark.network.maxRemoteBlockSizeFetchToMem)");
}

Frame responseTo(std::int64_t requestId, Buffer body) {
  return {.type = FrameType::rpcResponse, .id = requestId, .body = std::move(body)};
}

Frame refusalOf(std::int64_t requestId, const Error& error) {
  return {.type = FrameType::rpcFailure, .id = requestId, .error = refusalText(error)};
}

void RequestHandler::onFrame(const Channel& /*channel*/, Frame frame) {
  switch (frame.type) {
    case FrameType::rpcRequest:
    case FrameType::uploadStream: return takeCall(frame);
    case FrameType::chunkFetchRequest: return takeChunkRequest({{frame.id, frame.index}, false});
    case FrameType::streamRequest: {
      if (const auto chunk = ChunkId::parse(frame.name)) return takeChunkRequest({*chunk, true});
      const Error error(ErrorCode::notFound, "a stream's name is <stream id>_<chunk>: Baton serves no jars or files");
      return send({.type = FrameType::streamFailure, .name = std::move(frame.name), .error = refusalText(error)});
    }
    case FrameType::mergedBlockMetaRequest: return send(refusalOf(frame.id, pushShuffleUnsupported()));
    default: return;  // One-way messages and stray replies get no answer.
  }
}

void RequestHandler::takeCall(const Frame& frame) try {
  BlockMessage message = orThrow(decode(frame.body));
  if (frame.type == FrameType::rpcRequest) return onMessage(frame.id, std::move(message));
  auto* header = std::get_if<UploadBlockStream>(&message);
  if (header == nullptr) throw Error(ErrorCode::badMessage, nameOf(message) + " cannot begin an UploadStream");
  onUploadStream(frame.id, std::move(*header), static_cast<std::uint64_t>(frame.byteCount));
} catch (...) {
  send(refusalOf(frame.id, currentError(ErrorCode::remote)));
}

void RequestHandler::takeChunkRequest(const ChunkRequest& request) try { onChunkRequest(request); } catch (...) {
  send(request.refusal(currentError(ErrorCode::remote)));
}

}  // namespace baton::spark
