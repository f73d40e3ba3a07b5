#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/transport/frame.hpp>

#include <array>

namespace baton::transport {

/// A whole frame that has not been parsed. Valid during the call that it is passed to.
struct RawFrame {
  /// `part` of `fields`, to keep. It is copied only if the frame lies in a staging area.
  [[nodiscard]] Buffer keep(std::string_view part) const;

  FrameType type;
  std::string_view fields;  ///< All that follows the prefix.
  const Buffer* owner;      ///< Holds `fields`, or is null.
};

/// Takes what a FrameReader finds.
class FrameSink {
 public:
  virtual ~FrameSink() = default;

  virtual void onFrame(const RawFrame& frame) = 0;
  /// The next piece of the raw bytes that the last frame announced.
  virtual void onBytes(Buffer piece, bool last) = 0;
};

/// Cuts a stream of bytes, split anywhere, into frames. Small frames are read in batches through a staging area, and
/// large ones straight into memory of their own. For one thread at a time.
class FrameReader {
 public:
  explicit FrameReader(const BufferPool& pool) : pool_(pool) {}

  /// Refuses frames longer than `bytes`, naming `setting`, which has to be a literal.
  void limitTo(std::uint64_t bytes, const char* setting);

  /// Where the next bytes should be read to: a part of `staging`, or of the frame that they belong to.
  [[nodiscard]] std::span<char> space(std::span<char> staging) const;
  /// Takes the bytes that were read to the start of `space`, or that lie anywhere else. Throws Error on bad input,
  /// after which the stream is useless.
  void consume(std::string_view bytes, FrameSink& sink);

  /// Frees a frame that will never be whole.
  void reset() { partial_ = {}; }

  /// Whether a frame, or a piece of raw bytes, has begun and not ended.
  [[nodiscard]] bool isMidway() const { return prefixFilled_ > 0 || partial_.size() > 0 || rawLeft_ > 0; }
  /// Counts the frames and pieces that have ended.
  [[nodiscard]] std::uint64_t completed() const { return completed_; }

 private:
  std::size_t readPrefix(const char* prefix);
  void beginPartial(std::size_t size);
  void finishPartial(FrameSink& sink);
  void deliver(const RawFrame& frame, FrameSink& sink);

  const BufferPool& pool_;
  std::uint64_t limit_ = kLongestFrame;
  const char* limitName_ = "Spark's own limit";
  std::array<char, kFramePrefixSize> prefix_{};
  std::size_t prefixFilled_ = 0;
  FrameType type_{};
  MutableBuffer partial_;
  std::size_t partialFilled_ = 0;
  std::uint64_t rawLeft_ = 0;
  std::uint64_t completed_ = 0;
  bool lastWasLarge_ = false;
};

}  // namespace baton::transport
