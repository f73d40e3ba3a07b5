#include "client/baton/baton_fetch.hpp"

namespace baton::blocks {
namespace {

Error garbled() { return {ErrorCode::corrupt, "the peer's answer does not fit the request"}; }

/// What the answer to an open has told. Written once, before `known` is set.
struct OpenState {
  std::vector<WantedBlock> wanted;
  std::vector<OpenedBlock> opened;
  std::vector<Range> unread;  // Of each block that the answer did not settle.
  std::atomic<bool> known{false};
  std::atomic<bool> closed{false};  // The peer has ended the stream.

  [[nodiscard]] BlockPiece toPiece(ServedRange&& served) const {
    if (served.refusal) return {.index = served.range.index, .error = toError(*served.refusal)};
    if (served.bytes.size() != served.range.size) throw garbled();
    const OpenedBlock& block = opened[served.range.index];
    // An endpoint of this same RpcEnv hands over the ranges of its files as they are.
    if (served.bytes.file() != nullptr) served.bytes = loadRange(served.bytes, 0, served.range.size, BufferPool(0));
    return {served.range.index,
            std::nullopt,
            block.size,
            block.version,
            served.range.offset,
            std::move(served.bytes),
            std::move(served.checksums),
            block.metadata};
  }

  [[nodiscard]] Range neededOf(std::uint32_t index) const {
    const WantedBlock& want = wanted[index];
    const OpenedBlock& block = opened[index];
    const bool resumes = want.version != 0 && want.version == block.version;
    const std::uint64_t from = std::min(resumes ? want.resumeAt : want.begin, block.size) / kChunkSize * kChunkSize;
    // A range that passes the end needs only an answer that tells the size.
    if (want.end != kBlockEnd && want.end > block.size) return {index, from, 0};
    const std::uint64_t to = want.end == kBlockEnd ? block.size : chunkCount(want.end) * kChunkSize;
    return {index, from, std::min(to, block.size) - from};
  }

  std::vector<BlockPiece> learn(StreamHandle&& handle) {
    if (handle.blocks.size() != wanted.size()) throw garbled();
    opened = std::move(handle.blocks);
    std::vector<BlockPiece> pieces;
    pieces.reserve(handle.included.size());
    auto included = handle.included.begin();
    for (std::uint32_t index = 0; index < opened.size(); ++index) {
      const OpenedBlock& block = opened[index];
      if (block.refusal) {
        pieces.push_back({.index = index, .error = toError(*block.refusal)});
      } else if (block.seal != sealOf(wanted[index].id, block)) {
        throw garbled();
      } else if (included != handle.included.end() && included->range == Range{index, 0, block.size}) {
        pieces.push_back(toPiece(std::move(*included++)));
      } else {
        unread.push_back(neededOf(index));
      }
    }
    closed.store(unread.empty(), std::memory_order_relaxed);
    known.store(true, std::memory_order_release);
    return pieces;
  }

  [[nodiscard]] std::vector<BlockPiece> match(std::vector<ServedRange>&& served, std::span<const Range> asked) const {
    if (!std::ranges::equal(served, asked, {}, &ServedRange::range)) throw garbled();
    std::vector<BlockPiece> pieces;
    pieces.reserve(served.size());
    for (ServedRange& range : served) pieces.push_back(toPiece(std::move(range)));
    return pieces;
  }
};

template <class Reply, class Translate>
auto translated(Completion<std::vector<BlockPiece>> done, Translate translate) {
  return [done = std::move(done), translate = std::move(translate)](Result<Reply> reply) {
    Result<std::vector<BlockPiece>> pieces;
    // A missing block is a Refusal, so this is a missing endpoint.
    if (!reply && reply.error().code() == ErrorCode::notFound) {
      reply = failure(ErrorCode::notFound, reply.error().what() + std::string(kShuffleServiceAdvice));
    }
    try {
      pieces = translate(orThrow(std::move(reply)));
    } catch (...) {
      pieces = failure(currentError(ErrorCode::io));
    }
    done(std::move(pieces));
  };
}

class BatonReader final : public BlockReader {
 public:
  BatonReader(Conversation conversation, std::vector<WantedBlock> blocks) : conversation_(std::move(conversation)) {
    state_->wanted = std::move(blocks);
  }

  ~BatonReader() override {
    if (!opening_.valid()) return;
    if (!known()) opening_.cancel();
    if (!state_->closed) conversation_.close();
  }

  [[nodiscard]] std::optional<UpcomingRead> upcoming(std::uint64_t maxBytes) const override {
    if (!opening_.valid()) return UpcomingRead{maxBytes};
    if (!known() || next_ == state_->unread.size()) return std::nullopt;
    const Range& range = state_->unread[next_];
    if (!takesSeveral(range, maxBytes)) return UpcomingRead{batchFrom(next_, maxBytes).bytes};
    return UpcomingRead{std::min(maxBytes, range.size - taken_), range.size, taken_ == 0};
  }

  void read(std::uint64_t maxBytes, Completion<std::vector<BlockPiece>> done) override {
    if (!opening_.valid()) {
      open(maxBytes, std::move(done));
      return;
    }
    std::vector<Range> ranges = takeRanges(maxBytes);
    const bool last = next_ == state_->unread.size();
    FetchRanges request{conversation_.id(), ranges, last};
    auto match = [state = state_, asked = std::move(ranges), last](std::vector<ServedRange>&& served) {
      if (last) state->closed = true;
      return state->match(std::move(served), asked);
    };
    fetches_.add(
        conversation_.ask(std::move(request), translated<FetchRanges::Reply>(std::move(done), std::move(match))));
  }

 private:
  struct Batch {
    std::size_t end = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] bool known() const { return state_->known.load(std::memory_order_acquire); }
  [[nodiscard]] bool takesSeveral(const Range& range, std::uint64_t maxBytes) const {
    return taken_ != 0 || range.size > maxBytes;
  }

  [[nodiscard]] Batch batchFrom(std::size_t first, std::uint64_t maxBytes) const {
    const std::vector<Range>& unread = state_->unread;
    Batch batch{first};
    while (batch.end < unread.size() && unread[batch.end].size <= maxBytes - batch.bytes) {
      batch.bytes += unread[batch.end++].size;
    }
    return batch;
  }

  std::vector<Range> takeRanges(std::uint64_t maxBytes) {
    const std::vector<Range>& unread = state_->unread;
    const Range& range = unread[next_];
    if (!takesSeveral(range, maxBytes)) {
      const std::size_t first = std::exchange(next_, batchFrom(next_, maxBytes).end);
      return {unread.data() + first, unread.data() + next_};
    }
    const Range part{range.index, range.offset + taken_, std::min(maxBytes, range.size - taken_)};
    taken_ += part.size;
    if (taken_ == range.size) {
      taken_ = 0;
      ++next_;
    }
    return {part};
  }

  void open(std::uint64_t maxBytes, Completion<std::vector<BlockPiece>> done) {
    OpenBlocks request{conversation_.id(), {}, maxBytes, state_->wanted.front().withMetadata};
    request.ids.reserve(state_->wanted.size());
    for (const WantedBlock& block : state_->wanted) {
      request.ids.push_back(block.id);
      if (block.resumeAt != 0 || block.end != kBlockEnd) request.includeBytes = 0;
    }
    auto learn = [state = state_](StreamHandle&& handle) { return state->learn(std::move(handle)); };
    opening_ = conversation_.ask(std::move(request), translated<StreamHandle>(std::move(done), std::move(learn)));
  }

  Conversation conversation_;
  std::shared_ptr<OpenState> state_ = std::make_shared<OpenState>();
  Future<StreamHandle> opening_;
  PendingAsks<FetchRanges::Reply> fetches_;
  std::size_t next_ = 0;     // In the state's unread ranges.
  std::uint64_t taken_ = 0;  // Of that range.
};

}  // namespace

std::unique_ptr<BlockReader> fetchFrom(Conversation conversation, std::vector<WantedBlock> blocks) {
  return std::make_unique<BatonReader>(std::move(conversation), std::move(blocks));
}

}  // namespace baton::blocks
