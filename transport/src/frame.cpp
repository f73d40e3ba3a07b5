#include <baton/transport/frame.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <array>

namespace baton {
namespace {

enum class Field : std::uint8_t { none, id, index, name, error, bodySize, body, meta, byteCount, shuffle };

/// The fields of each frame type, in order.
const std::array<Field, 4>& layoutOf(FrameType type) {
  using enum Field;
  static constexpr auto kLayouts = std::to_array<std::array<Field, 4>>({
      {id, index},
      {id, index, body},
      {id, index, error},
      {id, bodySize, body},
      {id, bodySize, body},
      {id, error},
      {name},
      {name, byteCount},
      {name, error},
      {bodySize, body},
      {id, meta, byteCount},
      {id, name, shuffle, index},
      {id, index, body},
  });
  const auto number = static_cast<std::size_t>(type);
  if (number >= kLayouts.size()) throw Error(ErrorCode::badMessage, "no such type");
  return kLayouts[number];
}

std::string describe(FrameType type) { return "frame of type " + std::to_string(static_cast<int>(type)); }

}  // namespace

Result<EncodedFrame> encodeFrame(const Frame& frame) try {
  SparkWriter out;
  out.i64(0).u8(static_cast<std::uint8_t>(frame.type));
  Buffer body;
  for (const Field field : layoutOf(frame.type)) {
    switch (field) {
      case Field::none: break;
      case Field::id: out.i64(frame.id); break;
      case Field::index: out.i32(frame.index); break;
      case Field::name: out.bytes(frame.name); break;
      case Field::error: out.bytes(frame.error); break;
      case Field::bodySize: out.count(frame.body.size()); break;
      case Field::body: body = frame.body; break;
      case Field::meta: out.bytes(frame.body.view()); break;
      case Field::byteCount: out.i64(frame.byteCount); break;
      case Field::shuffle: out.i32(frame.shuffleId).i32(frame.shuffleMergeId); break;
    }
  }
  const std::uint64_t length = out.size() + body.size();
  if (length > kLongestFrame) throw Error(ErrorCode::tooLarge, "Spark's frames hold less than 2 GiB");
  std::string head = out.take();
  head.replace(0, sizeof length, SparkWriter().i64(static_cast<std::int64_t>(length)).take());
  return EncodedFrame{std::move(head), std::move(body)};
} catch (const Error& error) {
  return failure(error.within(describe(frame.type)));
}

Result<Frame> decodeFrame(FrameType type, const Buffer& fields) try {
  const std::string_view all = fields.view();
  SparkReader in(all);
  const auto slice = [&](std::string_view part) {
    return fields.slice(static_cast<std::size_t>(part.data() - all.data()), part.size());
  };
  Frame frame{.type = type};
  for (const Field field : layoutOf(type)) {
    switch (field) {
      case Field::none: break;
      case Field::id: frame.id = in.i64(); break;
      case Field::index: frame.index = in.i32(); break;
      case Field::name: frame.name = in.bytes(); break;
      case Field::error: frame.error = in.bytes(); break;
      case Field::bodySize: in.i32(); break;  // As in Spark, the frame's length alone ends the body.
      case Field::body: frame.body = slice(in.rest()); break;
      case Field::meta: frame.body = slice(in.bytes()); break;
      case Field::byteCount: frame.byteCount = in.i64(); break;
      case Field::shuffle:
        frame.shuffleId = in.i32();
        frame.shuffleMergeId = in.i32();
        break;
    }
  }
  if (frame.byteCount < 0) throw Error(ErrorCode::badMessage, "the byte count is negative");
  return frame;
} catch (const Error& error) {
  return failure(error.within(describe(type)));
}

}  // namespace baton
