#include <baton/transport/frame.hpp>
#include <baton/transport/spark_encoding.hpp>
#include <support/checks.hpp>
#include <support/property.hpp>
#include <support/temp_dir.hpp>

#include <nlohmann/json.hpp>

namespace baton::test::frames {

std::string fromHex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

std::string encoded(const Frame& frame) {
  const EncodedFrame parts = encodeFrame(frame).value();
  return parts.head + std::string(parts.body.view());
}

Result<Frame> decoded(std::string_view bytes) {
  return decodeFrame(static_cast<FrameType>(bytes[kFramePrefixSize - 1]),
                     Buffer(std::string(bytes.substr(kFramePrefixSize))));
}

TEST_CASE("every frame that Spark wrote decodes to its fields and encodes to the same bytes") {
  const auto recorded = nlohmann::json::parse(readFile(BATON_TEST_DATA "/frames.json"));
  std::set<FrameType> types;
  for (const auto& entry : recorded) {
    INFO(entry["name"].get<std::string>());
    const auto& fields = entry["fields"];
    const std::string bytes = fromHex(entry["hex"]);
    const std::string framed = bytes.substr(0, fields["frameLength"]);
    const Frame frame = decoded(framed).value();

    CHECK(static_cast<int>(frame.type) == fields["typeId"].get<int>());
    CHECK(frame.id == fields.value("requestId", fields.value("streamId", std::int64_t{0})));
    CHECK(frame.index == fields.value("chunkIndex", fields.value("reduceId", fields.value("numChunks", 0))));
    CHECK(frame.name == fields.value("streamName", fields.value("appId", "")));
    CHECK(frame.error == fields.value("error", ""));
    CHECK(frame.body.view() == fromHex(fields.value("bodyHex", fields.value("metaHex", ""))));
    CHECK(frame.shuffleId == fields.value("shuffleId", 0));
    CHECK(frame.shuffleMergeId == fields.value("shuffleMergeId", 0));
    CHECK(frame.byteCount == std::ssize(bytes) - std::ssize(framed));
    CHECK(encoded(frame) == framed);
    types.insert(frame.type);
  }
  CHECK(types.size() == 13);
}

int below(std::size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int>(0, limit)); }

Frame anyFrame() {
  const auto text = rc::gen::arbitrary<std::string>();
  const auto number = rc::gen::arbitrary<std::int32_t>();
  return {static_cast<FrameType>(below(13)),
          *rc::gen::arbitrary<std::int64_t>(),
          *number,
          *text,
          *text,
          Buffer(*text),
          below(300),
          *number,
          *number};
}

TEST_CASE("any frame states its length and survives decoding") {
  checkProperty([] {
    const std::string bytes = encoded(anyFrame());
    RC_ASSERT(SparkReader(bytes).i64() == std::ssize(bytes));
    RC_ASSERT(encoded(decoded(bytes).value()) == bytes);
  });
}

TEST_CASE("a frame that ends before its last field is refused") {
  checkProperty([] {
    const std::string head = encodeFrame(anyFrame()).value().head;
    const std::size_t kept = kFramePrefixSize + below(head.size() - kFramePrefixSize);
    RC_ASSERT(fails(decoded(head.substr(0, kept)), ErrorCode::badMessage).holds);
  });
}

TEST_CASE("an unknown type or a count that cannot be is refused") {
  const auto refused = [](FrameType type, SparkWriter& fields) {
    return fails(decodeFrame(type, Buffer(fields.take())), ErrorCode::badMessage, {"frame of type"});
  };
  SparkWriter out;
  CHECK(refused(static_cast<FrameType>(13), out.i64(0)));
  CHECK(refused(FrameType::streamRequest, out.i32(-1).raw("name")));
  CHECK(refused(FrameType::streamRequest, out.i32(0x7fffffff).raw("name")));
  CHECK(refused(FrameType::streamResponse, out.bytes("name").i64(-1)));
}

TEST_CASE("a body is not copied and one past Spark's limit is tooLarge") {
  const TempDir directory;
  writeFile(directory / "sparse", "");
  std::filesystem::resize_file(directory / "sparse", kLongestFrame);
  const Buffer file = Buffer::fromFile(directory / "sparse");
  constexpr std::size_t kHead = kFramePrefixSize + 12;
  const auto ofLength = [&](std::uint64_t length) {
    return encodeFrame({.type = FrameType::chunkFetchSuccess, .body = file.slice(0, length - kHead)});
  };
  CHECK(ofLength(kLongestFrame).value().body.file() == file.file());
  CHECK(fails(ofLength(kLongestFrame + 1), ErrorCode::tooLarge, {"2 GiB"}));
}

}  // namespace baton::test::frames
