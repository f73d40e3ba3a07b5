#include <baton/base/text.hpp>
#include <baton/transport/frame_reader.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <algorithm>

namespace baton::transport {
namespace {

/// From this size on, a read of its own costs less than the copy out of the staging area.
constexpr std::size_t kReadInPlace = 16 << 10;
constexpr std::size_t kLargeFrame = 96 << 10;
/// After a large frame another is likely, so little more than its prefix is staged.
constexpr std::size_t kShortRead = 2 << 10;
constexpr std::uint64_t kRawPieceSize = 1 << 20;

}  // namespace

Buffer RawFrame::keep(std::string_view part) const {
  if (part.empty()) return {};
  if (owner != nullptr) return owner->slice(static_cast<std::size_t>(part.data() - fields.data()), part.size());
  MutableBuffer copy(part.size());
  std::memcpy(copy.data(), part.data(), part.size());
  return std::move(copy).freeze();
}

void FrameReader::limitTo(std::uint64_t bytes, const char* setting) {
  limit_ = std::min(bytes, kLongestFrame);
  limitName_ = setting;
}

std::span<char> FrameReader::space(std::span<char> staging) const {
  const std::size_t missing = partial_.size() - partialFilled_;
  if (missing >= kReadInPlace) return partial_.span().subspan(partialFilled_);
  return lastWasLarge_ ? staging.first(std::min(staging.size(), missing + kShortRead)) : staging;
}

void FrameReader::consume(std::string_view bytes, FrameSink& sink) {
  while (!bytes.empty()) {
    if (partial_.size() > 0) {
      const std::size_t count = std::min(bytes.size(), partial_.size() - partialFilled_);
      char* place = partial_.data() + partialFilled_;
      if (bytes.data() != place) std::memcpy(place, bytes.data(), count);
      bytes.remove_prefix(count);
      partialFilled_ += count;
      if (partialFilled_ == partial_.size()) finishPartial(sink);
      continue;
    }
    std::size_t size = 0;
    if (prefixFilled_ == 0 && bytes.size() >= kFramePrefixSize) {
      size = readPrefix(bytes.data());
      bytes.remove_prefix(kFramePrefixSize);
    } else {
      const std::size_t count = bytes.copy(prefix_.data() + prefixFilled_, kFramePrefixSize - prefixFilled_);
      bytes.remove_prefix(count);
      prefixFilled_ = (prefixFilled_ + count) % kFramePrefixSize;
      if (prefixFilled_ != 0) return;
      size = readPrefix(prefix_.data());
    }
    lastWasLarge_ = size >= kLargeFrame;
    if (size > bytes.size()) {
      beginPartial(size);
    } else {
      deliver({type_, bytes.substr(0, size), nullptr}, sink);
      bytes.remove_prefix(size);
    }
  }
}

std::size_t FrameReader::readPrefix(const char* prefix) {
  SparkReader in({prefix, kFramePrefixSize});
  const auto length = static_cast<std::uint64_t>(in.i64());
  type_ = FrameType{in.u8()};
  if (length < kFramePrefixSize || length > kLongestFrame || type_ > FrameType::mergedBlockMetaSuccess) {
    throw Error(ErrorCode::badMessage, "the peer sent something that is not a frame");
  }
  if (length > limit_) {
    throw Error(ErrorCode::tooLarge, "a frame of " + formatBytes(length) + " is larger than " + formatBytes(limit_) +
                                         " (" + limitName_ + ")");
  }
  return length - kFramePrefixSize;
}

void FrameReader::beginPartial(std::size_t size) {
  partial_ = pool_.allocate(size);
  partialFilled_ = 0;
}

void FrameReader::finishPartial(FrameSink& sink) {
  Buffer whole = std::exchange(partial_, {}).freeze();
  partialFilled_ = 0;
  if (rawLeft_ == 0) return deliver({type_, whole.view(), &whole}, sink);
  ++completed_;
  rawLeft_ -= whole.size();
  sink.onBytes(std::move(whole), rawLeft_ == 0);
  if (rawLeft_ > 0) beginPartial(std::min(rawLeft_, kRawPieceSize));
}

void FrameReader::deliver(const RawFrame& frame, FrameSink& sink) {
  ++completed_;
  sink.onFrame(frame);
  if (frame.type != FrameType::streamResponse && frame.type != FrameType::uploadStream) return;
  rawLeft_ = static_cast<std::uint64_t>(orThrow(decodeFrame(frame.type, Buffer(nullptr, frame.fields))).byteCount);
  if (rawLeft_ > 0) beginPartial(std::min(rawLeft_, kRawPieceSize));
}

}  // namespace baton::transport
