#include <support/temp_dir.hpp>

#include "spark/shuffle/executor.hpp"
#include "spark/upload_metadata.hpp"
#include "wire.hpp"

#include <nlohmann/json.hpp>

namespace baton::test::block_messages_test {

using namespace spark;

/// The block message in each frame that Spark's own encoders made, by the frame's name.
std::map<std::string, Buffer> goldenBodies() {
  std::map<std::string, Buffer> bodies;
  for (const auto& frame : nlohmann::json::parse(readFile(BATON_TEST_DATA "/frames.json"))) {
    const auto& fields = frame.at("fields");
    if (!fields.contains("message")) continue;
    const std::string hex = fields.at(fields.contains("metaHex") ? "metaHex" : "bodyHex");
    std::string bytes;
    for (std::size_t at = 0; at < hex.size(); at += 2)
      bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    bodies.emplace(frame.at("name"), std::move(bytes));
  }
  return bodies;
}

TEST_CASE("block messages have the bytes that Spark gives them") {
  const Buffer java(javaUploadMetadata(StorageLevel::disk));
  const std::vector<std::string> ids{"rdd_1_2", "broadcast_0_piece0"};
  const std::map<std::string, BlockMessage> expected{
      {"OpenBlocks", OpenBlocks{"app-1", "7", ids}},
      {"RemoveBlocks", RemoveBlocks{"app-1", "7", ids}},
      {"RegisterExecutor",
       RegisterExecutor{"app-1", "7", {"/data/a", "/data/b"}, 64, "org.apache.spark.shuffle.sort.SortShuffleManager"}},
      {"GetLocalDirsForExecutors", GetLocalDirsForExecutors{"app-1", {"1", "2"}}},
      {"LocalDirsForExecutors", LocalDirsForExecutors{{"1", "2"}, {2, 1}, {"/data/a", "/data/b", "/data/c"}}},
      {"UploadBlock", UploadBlock{"app-1", "7", "rdd_1_2", java, Buffer(std::string("hello"))}},
      {"UploadBlockStream", UploadBlockStream{"rdd_1_2", java}},
      {"UploadBlockStream.kryo", UploadBlockStream{"rdd_1_2", Buffer(kryoUploadMetadata(StorageLevel::disk))}},
      {"StreamHandle", StreamHandle{123456789000, 2}},
      {"FetchShuffleBlocks", FetchShuffleBlocks{"app-1", "7", 3, {11, 12}, {{0, 1, 2}, {5}}, false}},
      {"FetchShuffleBlocks.batch", FetchShuffleBlocks{"app-1", "7", 3, {11, 12}, {{0, 3}, {5, 6}}, true}},
      {"BlocksRemoved", BlocksRemoved{2}},
      {"DiagnoseCorruption", DiagnoseCorruption{"app-1", "7", 3, 11, 4, 103547413, "ADLER32"}},
      {"CorruptionCause.NETWORK_ISSUE", CorruptionCause{Cause::network}},
      {"CorruptionCause.CHECKSUM_VERIFY_PASS", CorruptionCause{Cause::checksumsAgree}},
  };
  const auto golden = goldenBodies();
  for (const auto& entry : expected) {
    CAPTURE(entry.first);
    const Buffer& bytes = golden.at(entry.first);
    CHECK(encode(entry.second) == bytes);
    const BlockMessage decoded = orThrow(decode(bytes));
    CHECK(entry.first.starts_with(nameOf(decoded)));
    CHECK(encode(decoded) == bytes);
    CHECK(encode(orThrow(decode(Buffer(std::string(bytes.view()) + "surplus")))) == bytes);
    for (std::size_t size = 1; size < bytes.size(); ++size) {
      REQUIRE(fails(decode(bytes.slice(0, size)), ErrorCode::badMessage, {nameOf(decoded)}));
    }
  }
}

TEST_CASE("the other messages that Spark sends are refused by name") {
  const auto golden = goldenBodies();
  for (const char* name : {"PushBlockStream", "FinalizeShuffleMerge", "RemoveShuffleMerge", "MergeStatuses",
                           "FetchShuffleBlockChunks", "BlockPushReturnCode"}) {
    CHECK(fails(decode(golden.at(name)), ErrorCode::badMessage, {"push-based shuffle"}));
  }
  CHECK(fails(decode(golden.at("SaslMessage")), ErrorCode::badMessage, {"spark.authenticate"}));
  CHECK(fails(decode(golden.at("AuthMessage")), ErrorCode::badMessage, {"spark.authenticate"}));
  CHECK(fails(decode(golden.at("RpcEnvAsk")), ErrorCode::badMessage, {"JVM RpcEnv"}));
  CHECK(fails(decode(Buffer(std::string("\x04"))), ErrorCode::badMessage, {"message 4"}));
  CHECK(fails(decode(Buffer()), ErrorCode::badMessage, {"empty"}));
}

TEST_CASE("a block message cannot claim more items than it has or than the limit") {
  const auto openBlocksOf = [](std::size_t claimed, std::size_t present) {
    return decode(
        Buffer(SparkWriter().u8(0).bytes("").bytes("").count(claimed).raw(std::string(4 * present, 0)).take()));
  };
  CHECK(succeeds(openBlocksOf(3, 3)));
  CHECK(fails(openBlocksOf(2'000'000'000, 3), ErrorCode::badMessage));
  CHECK(fails(openBlocksOf(kMaxElements + 1, kMaxElements + 1), ErrorCode::tooLarge, {"1048576"}));
}

TEST_CASE("upload metadata carries the storage level") {
  CHECK(javaUploadMetadata(StorageLevel::memory).at(125) == 4);
  CHECK(javaUploadMetadata(StorageLevel::memoryAndDisk).at(125) == 12);
  CHECK(kryoUploadMetadata(StorageLevel::memory).substr(9, 2) == std::string("\0\1", 2));
  CHECK(kryoUploadMetadata(StorageLevel::memoryAndDisk).substr(9, 2) == "\1\1");
}

TEST_CASE("only the spellings of Spark are shuffle and RDD ids") {
  for (const char* id : {"shuffle_0_0_0", "shuffle_2147483647_9223372036854775807_5", "shuffle_1_2_3_40"}) {
    CHECK(ShuffleBlock::parse(id).value().id() == id);
  }
  for (const char* id : {"", "shuffle_", "shuffle_1_2", "shuffle_1_2_", "shuffle_1_2_3_", "shuffle_1_2_0.data",
                         "shuffle_01_2_3", "shuffle_-1_2_3", "shuffle_2147483648_2_3", "shuffle_1_2_3_4_5"}) {
    CHECK_MESSAGE(!ShuffleBlock::parse(id), id);
  }
  CHECK(isRddBlock("rdd_10_0"));
  CHECK_FALSE(isRddBlock("rdd_1_2/../x"));
  CHECK_FALSE(isRddBlock("rdd_1"));
}

TEST_CASE("files lie where Spark puts them") {
  const RegisteredExecutor one{{.subDirsPerLocalDir = 64}, {"A"}};
  const RegisteredExecutor three{{.subDirsPerLocalDir = 64}, {"A", "B", "C"}};
  for (const auto& [name, inOne, inThree] : std::vector<std::array<std::string, 3>>{
           {"shuffle_0_0_0.index", "A/30/", "C/3a/"},
           {"shuffle_0_0_0.data", "A/0c/", "A/04/"},
           {"shuffle_0_0_0.checksum.ADLER32", "A/34/", "B/11/"},
           {"shuffle_3_11_0.data", "A/2b/", "C/23/"},
           {"rdd_1_2", "A/17/", "A/1d/"},
           {"polygenelubricants", "A/00/", "A/00/"}}) {  // Its hash is the most negative number.
    CHECK(one.pathOf(name) == inOne + name);
    CHECK(three.pathOf(name) == inThree + name);
  }
}

}  // namespace baton::test::block_messages_test
