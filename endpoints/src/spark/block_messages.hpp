#pragma once

#include <baton/base/buffer.hpp>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// The messages that Spark's block servers exchange inside frames. `kId` is a message's first byte.
namespace baton::spark {

/// One message holds at most this many ids, partitions or directories.
inline constexpr std::size_t kMaxElements = 1 << 20;

struct OpenBlocks {
  static constexpr std::uint8_t kId = 0;
  std::string appId{};
  std::string execId{};
  std::vector<std::string> blockIds{};
};

struct UploadBlock {
  static constexpr std::uint8_t kId = 1;
  std::string appId{};
  std::string execId{};
  std::string blockId{};
  Buffer metadata{};
  Buffer data{};
};

struct RegisterExecutor {
  static constexpr std::uint8_t kId = 2;
  std::string appId{};
  std::string execId{};
  std::vector<std::string> localDirs{};
  std::int32_t subDirsPerLocalDir = 0;
  std::string shuffleManager{};
};

struct StreamHandle {
  static constexpr std::uint8_t kId = 3;
  std::int64_t streamId = 0;
  std::int32_t numChunks = 0;
};

struct UploadBlockStream {
  static constexpr std::uint8_t kId = 6;
  std::string blockId{};
  Buffer metadata{};
};

struct RemoveBlocks {
  static constexpr std::uint8_t kId = 7;
  std::string appId{};
  std::string execId{};
  std::vector<std::string> blockIds{};
};

struct BlocksRemoved {
  static constexpr std::uint8_t kId = 8;
  std::int32_t numRemoved = 0;
};

struct FetchShuffleBlocks {
  static constexpr std::uint8_t kId = 9;
  std::string appId{};
  std::string execId{};
  std::int32_t shuffleId = 0;
  std::vector<std::int64_t> mapIds{};
  std::vector<std::vector<std::int32_t>> reduceIds{};  ///< A row for each map.
  bool batch = false;                                  ///< Each row is [start, end), and makes one chunk.
};

struct GetLocalDirsForExecutors {
  static constexpr std::uint8_t kId = 10;
  std::string appId{};
  std::vector<std::string> execIds{};
};

struct LocalDirsForExecutors {
  static constexpr std::uint8_t kId = 11;
  std::vector<std::string> execIds{};
  std::vector<std::int32_t> dirCounts{};
  std::vector<std::string> dirs{};  ///< The lists of all the executors, joined.
};

struct DiagnoseCorruption {
  static constexpr std::uint8_t kId = 16;
  std::string appId{};
  std::string execId{};
  std::int32_t shuffleId = 0;
  std::int64_t mapId = 0;
  std::int32_t reduceId = 0;
  std::int64_t checksum = 0;  ///< Of the bytes that the reader got.
  std::string algorithm{};
};

enum class Cause : std::uint8_t { disk, network, unknown, checksumsAgree, unsupportedAlgorithm };

struct CorruptionCause {
  static constexpr std::uint8_t kId = 17;
  Cause cause = Cause::unknown;
};

using BlockMessage = std::variant<OpenBlocks, UploadBlock, RegisterExecutor, StreamHandle, UploadBlockStream,
                                  RemoveBlocks, BlocksRemoved, FetchShuffleBlocks, GetLocalDirsForExecutors,
                                  LocalDirsForExecutors, DiagnoseCorruption, CorruptionCause>;

/// Spark's name for it.
std::string nameOf(const BlockMessage& message);

Buffer encode(BlockMessage message);

/// Fails with `badMessage`, naming what the bytes are if Spark has such a message, or with `tooLarge`.
/// Buffers in the message are slices of `bytes`.
Result<BlockMessage> decode(const Buffer& bytes);

/// The refusal of anything that belongs to push-based shuffle.
Error pushShuffleUnsupported();

}  // namespace baton::spark
