#include <baton/transport/frame_reader.hpp>
#include <baton/transport/spark_encoding.hpp>
#include <support/checks.hpp>
#include <support/property.hpp>
#include <support/temp_dir.hpp>

#include <nlohmann/json.hpp>

#include <random>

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

/// Writes back out what a FrameReader finds.
class Rewriter : public transport::FrameSink {
 public:
  void onFrame(const transport::RawFrame& raw) override {
    frames.push_back(orThrow(decodeFrame(raw.type, raw.keep(raw.fields))));
  }
  void onBytes(Buffer piece, bool last) override {
    std::string& bytes = trailing[frames.size() - 1];
    bytes += piece.view();
    if (last != (std::ssize(bytes) == frames.back().byteCount)) throw std::logic_error("the last piece is not marked");
  }
  /// Called at the end, so that bytes that were kept but later overwritten show.
  std::string all() {
    std::string bytes;
    for (std::size_t index = 0; index < frames.size(); ++index) bytes += encoded(frames[index]) + trailing[index];
    return bytes;
  }

  std::vector<Frame> frames;
  std::map<std::size_t, std::string> trailing;
};

/// Feeds `bytes` to `reader` as a socket would, in reads of any size.
void readInPieces(transport::FrameReader& reader, std::string_view bytes, transport::FrameSink& sink) {
  std::string staging(64 << 10, '\0');
  while (!bytes.empty()) {
    const std::span<char> space = reader.space(staging);
    const std::size_t count = bytes.copy(space.data(), std::min<std::size_t>(space.size(), 1 + below(1 << below(22))));
    reader.consume({space.data(), count}, sink);
    bytes.remove_prefix(count);
  }
}

std::string anyStream() {
  static const std::string noise = [] {
    std::string bytes(1 << 21, '\0');
    std::ranges::generate(bytes, std::minstd_rand());
    return bytes;
  }();
  const auto anyBytes = [] { return noise.substr(below(100), below(1 << below(22))); };
  std::string stream;
  for (int count = 1 + below(6); count > 0; --count) {
    Frame frame = anyFrame();
    frame.body = Buffer(anyBytes());
    const bool announces = frame.type == FrameType::streamResponse || frame.type == FrameType::uploadStream;
    const std::string raw = announces ? anyBytes() : "";
    frame.byteCount = std::ssize(raw);
    stream += encoded(frame) + raw;
  }
  return stream;
}

TEST_CASE("a stream of frames and raw bytes reads the same however it is split") {
  const BufferPool pool;
  checkProperty([&] {
    const std::string stream = anyStream();
    transport::FrameReader reader(pool);
    Rewriter sink;
    readInPieces(reader, std::string_view(stream).substr(0, stream.size() - 1), sink);
    RC_ASSERT(reader.isMidway());
    readInPieces(reader, std::string_view(stream).substr(stream.size() - 1), sink);
    RC_ASSERT(!reader.isMidway());
    RC_ASSERT((sink.all() == stream));
  });
}

TEST_CASE("a length or type that cannot be is refused as soon as the prefix is whole") {
  const BufferPool pool;
  const auto refusal = [&](std::int64_t length, std::uint8_t type, ErrorCode code, Words words = {}) {
    transport::FrameReader reader(pool);
    reader.limitTo(1024, "someLimit");
    Rewriter sink;
    const std::string prefix = SparkWriter().i64(length).u8(type).take();
    const auto byteByByte = [&] {
      for (const char& byte : prefix) reader.consume({&byte, 1}, sink);
    };
    return fails(byteByByte, code, words);
  };
  for (const std::int64_t length : {-1L, 0L, 8L, 1L << 60}) CHECK(refusal(length, 3, ErrorCode::badMessage));
  CHECK(refusal(100, 13, ErrorCode::badMessage));
  CHECK(refusal(1025, 3, ErrorCode::tooLarge, {"1 KiB", "someLimit"}));
  CHECK(refusal(1024, 3, ErrorCode::tooLarge).seen == "success");
}

}  // namespace baton::test::frames
