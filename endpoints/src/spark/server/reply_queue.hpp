#pragma once

#include "server/block_stream.hpp"
#include "spark/server/request_handler.hpp"

#include <deque>
#include <mutex>

namespace baton::spark {

/// A chunk to send: the blocks [first, end) of a stream, joined.
struct ChunkReply {
  ChunkRequest request{};
  std::shared_ptr<const blocks::BlockStream> stream{};
  std::size_t first = 0;
  std::size_t end = 0;
  std::string name{};  ///< For errors, where it is known.
};

/// The replies of one connection to a block store, sent in order. Blocks are read and checked only as fast as the peer
/// takes them, and the peer is held back while too much of what it asked is undone. Thread-safe.
class ReplyQueue : public std::enable_shared_from_this<ReplyQueue> {
 public:
  ReplyQueue(Channel channel, std::shared_ptr<const blocks::ServedStore> served)
      : channel_(std::move(channel)), served_(std::move(served)) {}

  void push(std::variant<Frame, ChunkReply> reply);
  /// Counts bytes, such as those of an upload, into or out of what is undone.
  void addBacklog(std::int64_t bytes);

 private:
  /// Sends until nothing is left, or until the rest has to wait for the peer or move to the pool.
  void work(bool onPool);
  /// Whether to go on at once. If not, `work` is called again when there is room.
  bool hasRoom();
  /// Sends the next part of `reply`, and says whether that was the last.
  bool sendPart(ChunkReply& reply);
  [[nodiscard]] Buffer readWhole(const ChunkReply& reply, std::uint64_t size) const;
  Buffer readPart(ChunkReply& reply);
  void addBacklogLocked(std::int64_t bytes);

  const Channel channel_;
  const std::shared_ptr<const blocks::ServedStore> served_;
  std::mutex mutex_;
  std::deque<std::variant<Frame, ChunkReply>> replies_;
  std::int64_t backlog_ = 0;
  bool working_ = false;  // Stays set once the connection has failed.

  // The worker's alone.
  bool midStream_ = false;
  std::uint64_t offset_ = 0;  // In the block that is being streamed.
  std::uint64_t sentSinceRoom_ = 0;
};

}  // namespace baton::spark
