#pragma once

#include "spark/block_messages.hpp"

#include <optional>

namespace baton::spark {

/// One partition of one map's output, or a run of them joined.
struct ShuffleBlock {
  std::int64_t mapId = 0;
  std::int32_t shuffleId = 0;
  std::int32_t reduceId = 0;
  std::optional<std::int32_t> endReduceId{};  ///< Of a run, excluded.

  /// Reads `shuffle_<shuffle>_<map>_<reduce>[_<end>]`, spelled as Spark does.
  static std::optional<ShuffleBlock> parse(std::string_view id);
  /// The form that `parse` reads.
  [[nodiscard]] std::string id() const;
  /// The partition after the last.
  [[nodiscard]] std::int64_t end() const { return endReduceId ? *endReduceId : std::int64_t{reduceId} + 1; }
  /// How many partitions it has. Throws Error if its numbers are no range.
  [[nodiscard]] std::size_t partitions() const;
};

/// Whether `id` is `rdd_<rdd>_<partition>`.
bool isRddBlock(std::string_view id);

/// The chunks that `request` asks for, in order. Throws Error if its rows do not fit its maps.
std::vector<ShuffleBlock> chunksOf(const FetchShuffleBlocks& request);

/// Which chunk of which stream a request means.
struct ChunkId {
  std::int64_t streamId = 0;
  std::int32_t index = 0;

  /// Reads the name in a StreamRequest, `<stream>_<index>`.
  static std::optional<ChunkId> parse(std::string_view name);
  /// The form that `parse` reads.
  [[nodiscard]] std::string name() const;
};

}  // namespace baton::spark
