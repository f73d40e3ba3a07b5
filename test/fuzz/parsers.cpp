// Targets for the parsers that are plain functions of bytes.
#include <baton/transport/frame_reader.hpp>

#include "samples.hpp"
#include "spark/block_ids.hpp"
#include "spark/shuffle/registration_store.hpp"

namespace baton::fuzz::parsers {

/// Writes down all that a FrameReader finds, and checks that each frame survives being encoded again.
class Transcript final : public transport::FrameSink {
 public:
  void onFrame(const transport::RawFrame& frame) override {
    text += "frame" + std::to_string(static_cast<int>(frame.type)) + std::string(frame.fields);
    const std::string once = bytesOf(orThrow(decodeFrame(frame.type, frame.keep(frame.fields))));
    const auto again = decodeFrame(frame.type, Buffer(once.substr(kFramePrefixSize)));
    expect(again && bytesOf(*again) == once);
  }
  void onBytes(Buffer piece, bool last) override { text += std::string(piece.view()) + (last ? "end" : ""); }

  std::string text;
};

std::string framesIn(std::string_view bytes, std::size_t step) {
  static const BufferPool pool;
  transport::FrameReader reader(pool);
  reader.limitTo(1 << 20, "the fuzzer's limit");
  Transcript transcript;
  const bool whole = accepts([&] {
    for (std::size_t at = 0; at < bytes.size(); at += step) reader.consume(bytes.substr(at, step), transcript);
  });
  return transcript.text + (whole ? "" : "refused");
}

const Target frames(
    "frames",
    [](std::string_view input) { expect(framesIn(input, 1 << 20) == framesIn(input, 1 + (input.size() % 23))); },
    sparkConversations);

const Target archives(
    "archives",
    [](std::string_view input) {
      const std::string_view first = input.substr(0, input.size() / 2);
      const std::string_view second = input.substr(first.size());
      expect(shapesAgree(input, input) && shapesAgree(first, second) == shapesAgree(second, first));
      const auto value = fromBytes<Everything>(input);
      if (!value) return;
      const std::string once = toBytes(*value);
      const auto again = fromBytes<Everything>(once);
      expect(again && toBytes(*again) == once);
    },
    [] { return Seeds{toBytes(everything()), toBytes(Everything{}), shapeOf<Tree>() + shapeOf<Tree>(), "},"}; });

const Target sparkBlockMessages(
    "spark_messages",
    [](std::string_view input) {
      if (const auto block = spark::ShuffleBlock::parse(input)) expect(block->id() == input);
      if (const auto chunk = spark::ChunkId::parse(input)) expect(spark::ChunkId::parse(chunk->name()).has_value());
      std::ignore = spark::isRddBlock(input);
      const Buffer bytes(nullptr, input);
      disableChecksums(true);
      if (const auto executor = spark::decodeRegistration(bytes)) {
        expect(spark::decodeRegistration(Buffer(spark::encodeRegistration(*executor))).has_value());
        accepts([&] { std::ignore = executor->pathOf("rdd_1_2"); });
      }
      const auto message = spark::decode(bytes);
      if (!message) return;
      const Buffer once = spark::encode(*message);
      const auto again = spark::decode(once);
      expect(again && spark::encode(*again) == once);
      if (const auto* fetch = std::get_if<spark::FetchShuffleBlocks>(&*message)) accepts([&] { chunksOf(*fetch); });
    },
    [] {
      disableChecksums(true);
      const auto messages = sparkMessages();
      Seeds seeds{"shuffle_1_2_3", "shuffle_1_2_3_4", "rdd_1_2", "7_0",
                  spark::encodeRegistration({std::get<spark::RegisterExecutor>(messages[0]), {"/dir"}})};
      for (const auto& message : messages) seeds.emplace_back(spark::encode(message).view());
      return seeds;
    });

}  // namespace baton::fuzz::parsers
