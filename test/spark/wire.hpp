#pragma once

#include <baton/rpc/rpc_env.hpp>
#include <baton/transport/frame.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <support/checks.hpp>
#include <support/socket.hpp>

#include "spark/block_ids.hpp"

namespace baton::test {

/// Bytes that differ with `seed` and repeat nowhere near.
inline std::string patternOf(std::size_t size, unsigned seed) {
  std::string bytes(size, '\0');
  std::uint32_t state = 7919 * seed;
  for (char* at = bytes.data(); at != bytes.data() + size; ++at) *at = static_cast<char>((++state * 0x9E3779B1) >> 24);
  return bytes;
}

inline std::int64_t metricOf(const RpcEnv& env, std::string_view name) {
  for (const Metric& metric : env.stats().metrics) {
    if (metric.name == name) return metric.value;
  }
  throw std::runtime_error("no metric is named " + std::string(name));
}

/// Waits for a gauge, which has no event to wait on. False after ten seconds.
inline bool metricBecomes(RpcEnv& env, std::string_view name, std::int64_t value) {
  for (int looks = 0; looks < 5000 && metricOf(env, name) != value; ++looks)
    env.sleep(std::chrono::milliseconds(2)).get();
  return metricOf(env, name) == value;
}

/// Either end of a connection that speaks Spark's frames, as a JVM would.
class Wire {
 public:
  explicit Wire(Socket connected) : socket(std::move(connected)) {}
  explicit Wire(const RpcEnv& server) : socket(Socket::connect(server.address().port)) {}

  static std::string bytesOf(const Frame& frame) {
    const EncodedFrame encoded = orThrow(encodeFrame(frame));
    return encoded.head + std::string(encoded.body.view());
  }
  /// False once the peer has gone.
  bool write(const Frame& frame, const std::string& raw = {}) const {  // NOLINT(modernize-use-nodiscard): as Socket's.
    return socket.write(bytesOf(frame) + raw);
  }

  /// The next frame, without the raw bytes after it. Throws Error with `disconnected` at the end of the stream.
  [[nodiscard]] Frame read() const {
    const std::string prefix = readExactly(kFramePrefixSize);
    SparkReader in(prefix);
    const auto length = static_cast<std::size_t>(in.i64());
    return orThrow(decodeFrame(static_cast<FrameType>(in.u8()), Buffer(readExactly(length - kFramePrefixSize))));
  }
  [[nodiscard]] std::string readExactly(std::size_t size) const {
    std::string bytes = size > 0 ? socket.read(size) : "";
    if (bytes.size() < size) throw Error(ErrorCode::disconnected, "the peer closed the connection");
    return bytes;
  }

  /// The body or the streamed bytes of the next reply, or its refusal as `remote`.
  [[nodiscard]] Result<std::string> reply() const {
    const Frame frame = read();
    if (!frame.error.empty()) return failure(ErrorCode::remote, frame.error);
    if (frame.type == FrameType::streamResponse) return readExactly(static_cast<std::size_t>(frame.byteCount));
    return std::string(frame.body.view());
  }

  [[nodiscard]] Result<std::string> ask(spark::BlockMessage message) const {
    write({.type = FrameType::rpcRequest, .id = 42, .body = spark::encode(std::move(message))});
    return reply();
  }
  template <class Reply>
  [[nodiscard]] Reply askFor(spark::BlockMessage message) const {
    return std::get<Reply>(orThrow(spark::decode(Buffer(orThrow(ask(std::move(message)))))));
  }

  static Frame chunkRequest(std::int64_t streamId, std::int32_t index, bool streamed) {
    if (streamed) return {.type = FrameType::streamRequest, .name = spark::ChunkId{streamId, index}.name()};
    return {.type = FrameType::chunkFetchRequest, .id = streamId, .index = index};
  }
  /// Opens a stream and asks for all of its chunks at once.
  [[nodiscard]] spark::StreamHandle requestAll(spark::BlockMessage opening, bool streamed) const {
    const auto handle = askFor<spark::StreamHandle>(std::move(opening));
    std::string requests;
    for (std::int32_t index = 0; index < handle.numChunks; ++index) {
      requests += bytesOf(chunkRequest(handle.streamId, index, streamed));
    }
    socket.write(requests);
    return handle;
  }
  [[nodiscard]] std::vector<Result<std::string>> fetch(spark::BlockMessage opening, bool streamed = false) const {
    std::vector<Result<std::string>> chunks(
        static_cast<std::size_t>(requestAll(std::move(opening), streamed).numChunks));
    for (Result<std::string>& chunk : chunks) chunk = reply();
    return chunks;
  }

  Socket socket;
};

/// Whether a server refused with all of `words`.
inline Verdict refused(const Result<std::string>& reply, Words words) { return fails(reply, ErrorCode::remote, words); }

/// Whether a reply is exactly `bytes`, without printing them.
inline Verdict holds(const Result<std::string>& reply, std::string_view bytes) {
  if (!reply) return {false, reply.error().what()};
  return {*reply == bytes, std::to_string(reply->size()) + " bytes for " + std::to_string(bytes.size())};
}

}  // namespace baton::test
