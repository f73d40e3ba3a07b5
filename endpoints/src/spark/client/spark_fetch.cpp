#include "spark/client/spark_fetch.hpp"

#include "spark/block_ids.hpp"

#include <algorithm>

namespace baton::spark {
namespace {

using Pieces = std::vector<blocks::BlockPiece>;

constexpr std::size_t kMostBlocksPerOpen = 1024;
/// What may arrive while nobody reads, before the peer is held back.
constexpr std::uint64_t kMostUnreadBytes = 256 << 10;

/// The message that opens the first of `ids`, and as many after it as one message can name, and how many those are.
std::pair<BlockMessage, std::size_t> openingOf(std::span<const std::string> ids, const SparkPeer& peer) {
  const std::optional<ShuffleBlock> first = ShuffleBlock::parse(ids.front());
  if (!first) {
    const auto end = std::ranges::find_if(ids, [&](const std::string& id) {
      return ShuffleBlock::parse(id) || isRddBlock(id) != isRddBlock(ids.front());
    });
    return {OpenBlocks{peer.appId(), peer.execId(), {ids.begin(), end}}, end - ids.begin()};
  }
  FetchShuffleBlocks fetch{peer.appId(), peer.execId(), first->shuffleId};
  fetch.batch = first->endReduceId.has_value();
  for (const std::string& id : ids) {
    const std::optional<ShuffleBlock> block = ShuffleBlock::parse(id);
    if (!block || block->shuffleId != fetch.shuffleId || block->endReduceId.has_value() != fetch.batch) break;
    // A row for each block keeps the caller's order.
    fetch.mapIds.push_back(block->mapId);
    fetch.reduceIds.push_back({block->reduceId});
    if (fetch.batch) fetch.reduceIds.back().push_back(*block->endReduceId);
  }
  const std::size_t count = fetch.mapIds.size();
  return {std::move(fetch), count};
}

/// Opens a run of blocks, streams each, and goes on to the next run.
///
/// In Spark one missing block fails a whole open, or every chunk after its own. So a refused open is halved until the
/// culprit stands alone, and what follows a failed chunk is opened again. Runs then grow back by doubling.
class FetchConversation final : public Conversation, public std::enable_shared_from_this<FetchConversation> {
 public:
  FetchConversation(std::shared_ptr<SparkPeer> peer, std::vector<std::string> ids)
      : peer_(std::move(peer)), ids_(std::move(ids)) {}

  bool mayRead() {
    const std::scoped_lock lock(mutex_);
    return !reader_ && (next_ < ids_.size() || !unread_.empty());
  }

  void read(blocks::Completion<Pieces> done) {
    update([&] {
      reader_ = std::move(done);
      if (state_ == State::unstarted) openNextRun();
    });
  }

  void onFrame(Frame frame) override {
    update([&] {
      if (state_ == State::opening && frame.id == requestId_) {
        if (frame.type == FrameType::rpcResponse) return onOpened(orThrow(decode(frame.body)));
        if (frame.type == FrameType::rpcFailure) return onOpenRefused(frame.error);
      } else if (state_ == State::streaming && frame.name == chunkOf(next_).name()) {
        if (frame.type == FrameType::streamResponse) return onBlockBegins(static_cast<std::uint64_t>(frame.byteCount));
        if (frame.type == FrameType::streamFailure) return onChunkFailed(frame.error);
      }
      throw unexpectedFrame(frame);
    });
  }

  void onBytes(Buffer piece, bool last) override {
    update([&] { onPiece(std::move(piece), last); });
  }

  void onClose(const Error& reason) override {
    update([&] { throw Error(reason); });
  }

 private:
  enum class State : std::uint8_t { unstarted, opening, streaming, ended };

  /// Makes a change under the lock, where an Error ends the attempt, and then answers the reader if it can.
  template <class Change>
  void update(Change change) {
    std::unique_lock lock(mutex_);
    try {
      change();
    } catch (const Error& error) {
      if (state_ != State::ended) failure_ = error;
      state_ = State::ended;
      connection_.reset();
    }
    if (!reader_ || (unread_.empty() && state_ != State::ended)) return holdBack(unreadBytes_ > kMostUnreadBytes);
    Result<Pieces> outcome = std::exchange(unread_, {});
    if (outcome->empty() && failure_) outcome = failure(*failure_);
    unreadBytes_ = 0;
    holdBack(false);
    const blocks::Completion<Pieces> done = std::exchange(reader_, {});
    lock.unlock();
    done(std::move(outcome));
  }

  void holdBack(bool wanted) {
    if (!connection_ || wanted == paused_) return;
    paused_ = wanted;
    wanted ? connection_->channel().pause() : connection_->channel().resume();
  }

  void openNextRun() {
    if (next_ == ids_.size()) {
      state_ = State::ended;
      holdBack(false);
      if (connection_) peer_->release(std::move(connection_));
      return;
    }
    if (!connection_) {
      connection_ = peer_->connect(weak_from_this());
      paused_ = false;
    }
    auto [message, count] = openingOf(std::span(ids_).subspan(next_, std::min(runLimit_, ids_.size() - next_)), *peer_);
    runBegin_ = next_;
    runEnd_ = next_ + count;
    state_ = State::opening;
    connection_->ask(++requestId_, std::move(message));
  }

  void onOpened(const BlockMessage& reply) {
    const auto* handle = std::get_if<StreamHandle>(&reply);
    if (handle == nullptr || static_cast<std::size_t>(handle->numChunks) != runEnd_ - runBegin_) {
      throw Error(ErrorCode::badMessage, "the Spark peer did not open a stream with a chunk for each block");
    }
    streamId_ = handle->streamId;
    state_ = State::streaming;
    for (std::size_t block = runBegin_; block < runEnd_; ++block) {
      connection_->channel().write({.type = FrameType::streamRequest, .name = chunkOf(block).name()});
    }
  }

  void onOpenRefused(std::string_view text) {
    runLimit_ = std::max<std::size_t>((runEnd_ - runBegin_) / 2, 1);
    if (runEnd_ - runBegin_ == 1) unread_.push_back({.index = next_++, .error = errorFromSpark(text)});
    openNextRun();
  }

  void onChunkFailed(std::string_view text) {
    unread_.push_back({.index = next_++, .error = errorFromSpark(text)});
    runLimit_ = 1;
    // Only closing frees the server's stream, and spares reading the replies that can no longer be trusted.
    connection_.reset();
    openNextRun();
  }

  void onBlockBegins(std::uint64_t size) {
    blockSize_ = size;
    offset_ = 0;
    if (size == 0) onPiece({}, true);
  }

  void onPiece(Buffer bytes, bool last) {
    const std::uint64_t size = bytes.size();
    unread_.push_back({.index = next_, .blockSize = blockSize_, .offset = offset_, .bytes = std::move(bytes)});
    offset_ += size;
    unreadBytes_ += size;
    if (!last || ++next_ < runEnd_) return;
    runLimit_ = std::min(2 * runLimit_, kMostBlocksPerOpen);
    openNextRun();
  }

  [[nodiscard]] ChunkId chunkOf(std::size_t block) const {
    return {streamId_, static_cast<std::int32_t>(block - runBegin_)};
  }

  const std::shared_ptr<SparkPeer> peer_;
  const std::vector<std::string> ids_;
  std::mutex mutex_;
  State state_ = State::unstarted;
  std::optional<Error> failure_;
  std::unique_ptr<Connection> connection_;
  bool paused_ = false;
  std::int64_t requestId_ = 0;
  std::int64_t streamId_ = 0;
  std::size_t runLimit_ = kMostBlocksPerOpen;
  std::size_t runBegin_ = 0;
  std::size_t runEnd_ = 0;
  std::size_t next_ = 0;  // The first block that has not ended.
  std::uint64_t blockSize_ = 0;
  std::uint64_t offset_ = 0;
  Pieces unread_;
  std::uint64_t unreadBytes_ = 0;
  blocks::Completion<Pieces> reader_;
};

class SparkBlockReader final : public blocks::BlockReader {
 public:
  explicit SparkBlockReader(std::shared_ptr<FetchConversation> conversation) : conversation_(std::move(conversation)) {}

  [[nodiscard]] std::optional<blocks::UpcomingRead> upcoming(std::uint64_t maxBytes) const override {
    return conversation_->mayRead() ? std::optional(blocks::UpcomingRead{maxBytes}) : std::nullopt;
  }
  void read(std::uint64_t /*maxBytes*/, blocks::Completion<Pieces> done) override {
    // The completion may destroy this reader.
    std::shared_ptr(conversation_)->read(std::move(done));
  }

 private:
  std::shared_ptr<FetchConversation> conversation_;
};

}  // namespace

std::unique_ptr<blocks::BlockReader> fetchFrom(std::shared_ptr<SparkPeer> peer, std::vector<std::string> ids) {
  return std::make_unique<SparkBlockReader>(std::make_shared<FetchConversation>(std::move(peer), std::move(ids)));
}

}  // namespace baton::spark
