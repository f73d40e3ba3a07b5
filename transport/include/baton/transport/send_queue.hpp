#pragma once

#include <baton/base/buffer.hpp>
#include <baton/base/spin_lock.hpp>
#include <baton/transport/stream.hpp>

#include <initializer_list>
#include <vector>

namespace baton::transport {

/// Bytes on their way to one Stream. Small pieces are copied into one run; Buffers are spliced in uncopied.
/// Any thread may append; one thread at a time may call the rest.
class SendQueue {
 public:
  /// Why `writeTo` stopped.
  enum class Stop : std::uint8_t { empty, noRoom, budget, fileNext };

  /// Adds `pieces` and then `buffers`, with nothing in between. Returns the stream's position after them, which
  /// is never reached if the queue is sealed.
  std::uint64_t append(std::initializer_list<std::string_view> pieces, std::span<const Buffer> buffers = {});
  /// Drops what is queued, and all that is appended later.
  void discard();
  /// Ignores all that is appended later.
  void seal();

  [[nodiscard]] std::uint64_t written() const { return written_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t unsent() const;
  /// How many appends wait, or 0 if any of them has a Buffer.
  [[nodiscard]] unsigned smallAppendsWaiting() const { return smallAppends_.load(std::memory_order_relaxed); }

  /// Writes at most `budget` bytes. It stops at bytes of a file that is cold, or of any file unless `mayWriteFiles`.
  Result<Stop> writeTo(Stream& stream, std::uint64_t budget, bool mayWriteFiles);
  /// After Stop::fileNext, the bytes to bring into the page cache.
  [[nodiscard]] Buffer nextFileRange() const;
  /// Says that they are there.
  void markWarm(std::uint64_t size) { warmUntil_ = spliceWritten_ + size; }
  /// Frees the memory of an empty queue.
  void shrink();

 private:
  struct Splice {
    std::size_t at;  ///< The place in `bytes` before which it goes.
    Buffer buffer;
  };
  /// A string without the checks and the terminator, which cost more than copying a header does.
  class Bytes {
   public:
    [[nodiscard]] std::string_view view() const { return {memory_.data(), size_}; }
    [[nodiscard]] std::size_t size() const { return size_; }
    void append(std::string_view piece);
    void clear() { size_ = 0; }

   private:
    MutableBuffer memory_;
    std::size_t size_ = 0;
  };
  struct Batch {
    Bytes bytes;
    std::vector<Splice> splices;
  };

  bool refill();
  [[nodiscard]] const Buffer* fileAtFront() const;
  bool isWarm(const Buffer& range);
  Result<std::size_t> writeMemory(Stream& stream, std::uint64_t budget);
  void advance(std::size_t count);

  SpinLock lock_;
  Batch open_;
  bool sealed_ = false;
  std::atomic<std::uint64_t> appended_{0};
  std::atomic<unsigned> smallAppends_{0};

  Batch draining_;
  std::size_t bytesWritten_ = 0;
  std::size_t nextSplice_ = 0;
  std::uint64_t spliceWritten_ = 0;
  std::uint64_t warmUntil_ = 0;
  std::atomic<std::uint64_t> written_{0};
};

}  // namespace baton::transport
