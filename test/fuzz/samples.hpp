#pragma once

#include <baton/serialization/message_type.hpp>
#include <baton/transport/frame.hpp>

#include "spark/block_messages.hpp"
#include "target.hpp"

// Well-formed inputs that several targets start from.
namespace baton::fuzz {

struct Tree {
  std::int16_t weight = 0;
  std::vector<Tree> children{};
  std::unique_ptr<Tree> next{};
};

/// One field of each kind that the archives know.
struct Everything {
  bool flag = false;
  std::string text{};
  std::vector<std::int32_t> numbers{};
  std::vector<bool> bits{};
  std::map<std::string, std::vector<std::string>> table{};
  std::set<std::int64_t> ordered{};
  std::list<std::array<bool, 2>> pairs{};
  std::deque<std::optional<std::uint8_t>> maybes{};
  std::vector<std::variant<std::monostate, double, std::string>> choices{};
  std::tuple<char, std::chrono::seconds> fixed{};
  Tree tree{};
};

inline Everything everything() {
  Everything value{true,   "text",          {1, 2},  {true, false},       {{"key", {"a", "b"}}},
                   {7, 9}, {{true, false}}, {3, {}}, {{}, 1.5, "choice"}, {'c', std::chrono::seconds(5)}};
  value.tree.children.resize(2);
  value.tree.next = std::make_unique<Tree>();
  return value;
}

inline std::string bytesOf(const Frame& frame) {
  const EncodedFrame encoded = orThrow(encodeFrame(frame));
  return encoded.head + std::string(encoded.body.view());
}

inline std::vector<spark::BlockMessage> sparkMessages() {
  const Buffer bytes(std::string("bytes"));
  return {spark::RegisterExecutor{"app", "1", {"dir"}, 1, "sort"},
          spark::UploadBlock{"app", "1", "test_a", bytes, bytes},
          spark::OpenBlocks{"app", "1", {"test_a", "shuffle_1_2_0"}},
          spark::FetchShuffleBlocks{"app", "1", 1, {2}, {{0, 1}}, true},
          spark::StreamHandle{7, 2},
          spark::UploadBlockStream{"test_b", bytes},
          spark::GetLocalDirsForExecutors{"app", {"1"}},
          spark::LocalDirsForExecutors{{"1"}, {1}, {"dir"}},
          spark::DiagnoseCorruption{"app", "1", 1, 2, 0, 99, "CRC32"},
          spark::CorruptionCause{},
          spark::RemoveBlocks{"app", "1", {"rdd_1_2"}},
          spark::BlocksRemoved{1}};
}

/// What a Spark client might send on one connection, and one frame of every other type.
inline Seeds sparkConversations() {
  const auto messages = sparkMessages();
  std::string requests;
  for (const auto& message : messages)
    requests += bytesOf({.type = FrameType::rpcRequest, .id = 1, .body = encode(message)});
  Seeds seeds{requests,
              bytesOf({.type = FrameType::uploadStream, .body = encode(messages[5]), .byteCount = 3}) + "raw"};
  for (std::uint8_t type = 0; FrameType{type} <= FrameType::mergedBlockMetaSuccess; ++type) {
    seeds.push_back(
        bytesOf({.type = FrameType{type}, .id = 7, .name = "7_0", .error = "no", .body = encode(messages[2])}));
  }
  return seeds;
}

}  // namespace baton::fuzz
