#include "spark/server/reply_queue.hpp"

#include <algorithm>

namespace baton::spark {
namespace {

constexpr std::int64_t kMostBacklog = 8 << 20;
/// What a waiting reply counts as.
constexpr std::int64_t kReplyBacklog = 1 << 10;
/// A stream is read and checked this much at a time.
constexpr std::uint64_t kStreamPart = 4 * blocks::kPieceSize;

/// Throws Error if a block is missing.
std::uint64_t joinedSize(const ChunkReply& reply) {
  std::uint64_t size = 0;
  for (std::size_t index = reply.first; index < reply.end; ++index) size += orThrow((*reply.stream)[index])->size();
  return size;
}

/// Whether it is so quick to read and check that the thread which reads requests may do it.
bool isQuick(const ChunkReply& reply) {
  const auto& block = (*reply.stream)[reply.first];
  return reply.stream->endsAtOnce() && reply.end == reply.first + 1 &&
         (!block || (*block)->size() <= blocks::kPieceSize);
}

}  // namespace

void ReplyQueue::push(std::variant<Frame, ChunkReply> reply) {
  {
    const std::scoped_lock lock(mutex_);
    replies_.push_back(std::move(reply));
    addBacklogLocked(kReplyBacklog);
    if (std::exchange(working_, true)) return;
  }
  work(false);
}

void ReplyQueue::addBacklog(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  addBacklogLocked(bytes);
}

void ReplyQueue::addBacklogLocked(std::int64_t bytes) {
  const bool wasFull = backlog_ > kMostBacklog;
  backlog_ += bytes;
  if (wasFull != (backlog_ > kMostBacklog)) wasFull ? channel_.resume() : channel_.pause();
}

void ReplyQueue::work(bool onPool) {
  while (hasRoom()) {
    std::unique_lock lock(mutex_);
    working_ = !replies_.empty();
    if (!working_) return;
    auto& reply = replies_.front();  // Pushing leaves it where it is.
    lock.unlock();

    sentSinceRoom_ += kReplyBacklog;
    if (auto* chunk = std::get_if<ChunkReply>(&reply)) {
      if (!onPool && !isQuick(*chunk)) return served_->run(false, [self = shared_from_this()] { self->work(true); });
      try {
        if (!sendPart(*chunk)) continue;
      } catch (...) {
        const Error error = currentError(ErrorCode::remote)
                                .within(chunk->name.empty() ? "chunk " + chunk->request.chunk.name() : chunk->name);
        if (midStream_) {
          // Bytes that were announced cannot be taken back, so hanging up is the only way to say no.
          served_->env->config().logger.write(LogLevel::warning, error.within("stream a block to Spark").what());
          return channel_.close();
        }
        channel_.write(chunk->request.refusal(error));
      }
      chunk->stream.reset();
    } else {
      channel_.write(std::get<Frame>(reply));
    }
    lock.lock();
    replies_.pop_front();
    addBacklogLocked(-kReplyBacklog);
  }
}

bool ReplyQueue::hasRoom() {
  if (sentSinceRoom_ < blocks::kPieceSize) return true;
  sentSinceRoom_ = 0;
  const DetachedScope detached;
  const Future<void> room = channel_.ready();
  if (room.isReady() && room.result()) return true;
  room.onComplete([self = shared_from_this()](const Result<void>& open) {
    // Closing drops the requests that are held back, without which the handler would never hear of the end.
    open ? self->work(false) : self->channel_.close();
  });
  return false;
}

bool ReplyQueue::sendPart(ChunkReply& reply) {
  const std::uint64_t size = midStream_ ? 0 : joinedSize(reply);
  reply.request.checkSize(size);
  if (!midStream_) offset_ = 0;
  const Buffer bytes = reply.request.streamed ? readPart(reply) : readWhole(reply, size);
  if (!midStream_) {
    channel_.write(reply.request.success(size, bytes), reply.request.streamed ? bytes : Buffer());
  } else if (!bytes.empty()) {
    channel_.writeBytes(bytes);
  }
  sentSinceRoom_ += bytes.size();
  midStream_ = reply.request.streamed && reply.first < reply.end;
  return !midStream_;
}

Buffer ReplyQueue::readWhole(const ChunkReply& reply, std::uint64_t size) const {
  if (reply.end == reply.first + 1) return orThrow(reply.stream->readVerified(reply.first, 0, size));
  MutableBuffer joined = served_->env->buffers().allocate(size);
  std::span<char> rest = joined.span();
  for (std::size_t index = reply.first; index < reply.end; ++index) {
    const Buffer block = orThrow(reply.stream->readVerified(index, 0, (*(*reply.stream)[index])->size()));
    orThrow(block.copyTo(0, rest.first(block.size())));
    rest = rest.subspan(block.size());
  }
  return std::move(joined).freeze();
}

Buffer ReplyQueue::readPart(ChunkReply& reply) {
  const std::uint64_t blockSize = (*(*reply.stream)[reply.first])->size();
  Buffer part = orThrow(reply.stream->readVerified(reply.first, offset_, std::min(kStreamPart, blockSize - offset_)));
  offset_ += part.size();
  if (offset_ == blockSize) {
    offset_ = 0;
    ++reply.first;
  }
  return part;
}

}  // namespace baton::spark
