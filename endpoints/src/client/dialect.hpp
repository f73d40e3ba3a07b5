#pragma once

#include "block_rules.hpp"

#include <limits>

// How the fetcher and the uploader talk to one kind of peer. They own retries, timeouts, budgets and checking.
//
// Calls into one BlockReader or BlockSender come one at a time, from any thread, and must not block. A Completion is
// called at most once, on any thread, even from within the call that took it, but not under a lock. The code of an
// Error decides what happens next: `unreachable`, `disconnected` and `corrupt` are retried, and so is `overloaded` from
// a read or from a sender that can resume; every other is final. Errors need not name the peer or the block.
namespace baton::blocks {

/// The `end` of a range that reaches as far as its block does.
inline constexpr std::uint64_t kBlockEnd = std::numeric_limits<std::uint64_t>::max();

/// Ends the errors that a fetch from a shuffle service gives when it names no executor that is known there.
inline constexpr std::string_view kShuffleServiceAdvice =
    "; a shuffle service needs the ids of the application and the executor "
    "(BlockTransferConfig::sparkAppId and FetchOptions::sparkExecutorId, --spark-app-id and --spark-executor-id)";

/// What the fetcher still lacks of one block. A dialect without ranges sends all of it regardless.
struct WantedBlock {
  std::string id;
  std::uint64_t begin = 0;
  std::uint64_t end = kBlockEnd;
  /// If the block is still of this version, and that is not 0, the bytes before `resumeAt` are not needed.
  std::uint64_t version = 0;
  std::uint64_t resumeAt = 0;
  bool withMetadata = false;
};

/// The next bytes of a block, or its failure. An empty block is one empty piece.
struct BlockPiece {
  std::size_t index = 0;         ///< Among the reader's blocks.
  std::optional<Error> error{};  ///< Ends this block alone.
  std::uint64_t blockSize = 0;
  std::uint64_t version = 0;
  std::uint64_t offset = 0;
  Buffer bytes{};  ///< In memory.
  /// If set, `offset` is at a chunk and these are the checksums of the chunks in `bytes`.
  std::optional<Checksums> checksums{};
  std::string metadata{};  ///< In a block's first piece.
};

/// What the next read will bring, so far as that is known.
struct UpcomingRead {
  std::uint64_t bytes = 0;
  /// If the read is a part of one block that takes several: the bytes wanted of that block.
  std::uint64_t partOf = 0;
  bool firstPart = false;
};

/// One attempt to read a list of blocks, front to back. Destroying it ends the attempt and frees the peer's stream.
class BlockReader {
 public:
  virtual ~BlockReader() = default;

  /// Nothing if a read would be useless: all has been asked for, or an earlier read must be answered first. It is
  /// asked again after each answer. A dialect that knows no sizes says `{maxBytes}` until every block has ended.
  [[nodiscard]] virtual std::optional<UpcomingRead> upcoming(std::uint64_t maxBytes) const = 0;
  /// Asks for about the next `maxBytes`; the first call opens the stream. Several reads may be outstanding. Each gets
  /// the pieces that follow those of the one before, possibly none. A failure ends the attempt. While no read is
  /// outstanding, the peer should be held back.
  virtual void read(std::uint64_t maxBytes, Completion<std::vector<BlockPiece>> done) = 0;
};

/// A block to upload.
struct OutgoingBlock {
  std::string id;
  std::optional<std::uint64_t> size;  ///< Always set for a dialect that needs it.
  PutOptions options;
  bool kryo = false;  ///< A Spark peer's `spark.serializer` is Kryo and not Java's.
};

/// The next bytes of an upload. An empty block is one empty piece.
struct OutgoingPiece {
  std::uint64_t offset = 0;
  Buffer bytes{};  ///< In memory.
  Checksums checksums{};
  bool last = false;
};

/// One upload to one peer. Destroying it before the last piece has succeeded abandons the upload.
class BlockSender {
 public:
  virtual ~BlockSender() = default;

  /// Sends pieces in order; several may be outstanding. Success means that the uploader may forget the piece, and for
  /// the last one that the block is stored.
  virtual void send(const OutgoingPiece& piece, Completion<void> done) = 0;
  /// After a failure: whether this sender can go on from the first piece that has not succeeded. If not, a retry
  /// starts again with a new one.
  [[nodiscard]] virtual bool canResume() const = 0;
  /// Of a sender that checks the block before it lets the last piece succeed. That is progress too.
  [[nodiscard]] virtual std::uint64_t bytesReadBack() const { return 0; }
};

/// The block protocol of one peer. Thread-safe. Its readers and senders may outlive it.
class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual std::unique_ptr<BlockReader> openBlocks(std::vector<WantedBlock> blocks) = 0;
  virtual std::unique_ptr<BlockSender> beginUpload(OutgoingBlock block) = 0;
  /// If so, input of unknown length is first copied to a temporary file.
  [[nodiscard]] virtual bool needsUploadSize() const = 0;
};

}  // namespace baton::blocks
