#include "spark/block_ids.hpp"

#include <fmt/format.h>

#include <charconv>

namespace baton::spark {
namespace {

/// Takes `prefix` and then a plain decimal number from the front of `text`.
template <class T>
bool takeNumber(std::string_view& text, std::string_view prefix, T& value) {
  if (!text.starts_with(prefix)) return false;
  const std::string_view digits = text.substr(prefix.size());
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const auto length = static_cast<std::size_t>(end - digits.data());
  if (error != std::errc() || digits.front() == '-' || (digits.front() == '0' && length > 1)) return false;
  text = digits.substr(length);
  return true;
}

}  // namespace

std::optional<ShuffleBlock> ShuffleBlock::parse(std::string_view id) {
  ShuffleBlock block;
  if (!takeNumber(id, "shuffle_", block.shuffleId) || !takeNumber(id, "_", block.mapId) ||
      !takeNumber(id, "_", block.reduceId)) {
    return std::nullopt;
  }
  if (std::int32_t end = 0; takeNumber(id, "_", end)) block.endReduceId = end;
  return id.empty() ? std::optional(block) : std::nullopt;
}

std::string ShuffleBlock::id() const {
  const std::string first = fmt::format("shuffle_{}_{}_{}", shuffleId, mapId, reduceId);
  return endReduceId ? fmt::format("{}_{}", first, *endReduceId) : first;
}

std::size_t ShuffleBlock::partitions() const {
  if (reduceId >= 0 && end() > reduceId) return static_cast<std::size_t>(end() - reduceId);
  throw Error(ErrorCode::invalidArgument, fmt::format("[{}, {}) is no range of partitions", reduceId, end()));
}

bool isRddBlock(std::string_view id) {
  std::int32_t number = 0;
  return takeNumber(id, "rdd_", number) && takeNumber(id, "_", number) && id.empty();
}

std::vector<ShuffleBlock> chunksOf(const FetchShuffleBlocks& request) {
  if (request.mapIds.size() != request.reduceIds.size()) {
    throw Error(ErrorCode::badMessage, fmt::format("FetchShuffleBlocks has {} maps but {} rows of partitions",
                                                   request.mapIds.size(), request.reduceIds.size()));
  }
  std::vector<ShuffleBlock> chunks;
  chunks.reserve(request.mapIds.size());
  for (std::size_t at = 0; at < request.mapIds.size(); ++at) {
    const std::vector<std::int32_t>& row = request.reduceIds[at];
    if (!request.batch) {
      for (const std::int32_t reduceId : row) chunks.push_back({request.mapIds[at], request.shuffleId, reduceId});
    } else if (row.size() == 2) {
      chunks.push_back({request.mapIds[at], request.shuffleId, row[0], row[1]});
    } else {
      throw Error(ErrorCode::badMessage,
                  fmt::format("a row of FetchShuffleBlocks in batch mode has 2 numbers, not {}", row.size()));
    }
  }
  return chunks;
}

std::optional<ChunkId> ChunkId::parse(std::string_view name) {
  ChunkId id;
  if (takeNumber(name, "", id.streamId) && takeNumber(name, "_", id.index) && name.empty()) return id;
  return std::nullopt;
}

std::string ChunkId::name() const { return fmt::format("{}_{}", streamId, index); }

}  // namespace baton::spark
