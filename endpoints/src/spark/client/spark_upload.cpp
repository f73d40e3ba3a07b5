#include "spark/client/spark_upload.hpp"

#include "spark/client/spark_fetch.hpp"
#include "spark/upload_metadata.hpp"

#include <baton/rpc/executor.hpp>

#include <deque>

namespace baton::spark {
namespace {

constexpr std::int64_t kLookupRequest = 1;
constexpr std::int64_t kUploadRequest = 2;

std::string metadataOf(const blocks::OutgoingBlock& block) {
  if (!block.options.metadata.empty()) return block.options.metadata;
  const StorageLevel level = block.options.level.value_or(StorageLevel::disk);
  return block.kryo ? kryoUploadMetadata(level) : javaUploadMetadata(level);
}

class UploadConversation final : public Conversation, public std::enable_shared_from_this<UploadConversation> {
 public:
  UploadConversation(std::shared_ptr<SparkPeer> peer, blocks::OutgoingBlock block)
      : peer_(std::move(peer)), block_(std::move(block)) {}

  void send(const blocks::OutgoingPiece& piece, blocks::Completion<void> done) {
    std::unique_lock lock(mutex_);
    unsettled_.push_back(std::move(done));
    if (failure_) return finish(lock, failure(*failure_));
    sent_.insert(sent_.end(), piece.checksums.begin(), piece.checksums.end());
    sentAll_ = piece.last;
    if (connection_) {
      connection_->channel().writeBytes(piece.bytes);
    } else {
      begin(piece);
    }
    if (piece.last) return;
    const DetachedScope detached;
    const Future<void> room = connection_->channel().ready();
    lock.unlock();
    // A failure is left to onClose, which comes after any refusal that explains it.
    room.onComplete([weak = weak_from_this()](const Result<void>& outcome) {
      if (const auto self = weak.lock(); self && outcome) self->onRoom();
    });
  }

  void onFrame(Frame frame) override {
    std::unique_lock lock(mutex_);
    const bool accepted = frame.type == FrameType::rpcResponse;
    if (frame.type == FrameType::rpcFailure) {
      const Error error = errorFromSpark(frame.error);
      // A server that refuses a stream hangs up, and its reason may be lost, so a bad id is taken from the lookup.
      if (frame.id != kLookupRequest || error.code() == ErrorCode::invalidArgument) finish(lock, failure(error));
    } else if (accepted && frame.id == kLookupRequest) {
      existed_ = true;
    } else if (!accepted || frame.id != kUploadRequest || !sentAll_) {
      finish(lock, failure(unexpectedFrame(frame)));
    } else {
      onAcknowledged(lock);
    }
  }

  void onBytes(Buffer /*piece*/, bool /*last*/) override {}

  void onClose(const Error& reason) override {
    std::unique_lock lock(mutex_);
    finish(lock, failure(reason));
  }

  [[nodiscard]] std::uint64_t bytesReadBack() const { return bytesReadBack_; }

 private:
  [[nodiscard]] bool isOfShuffle() const { return block_.id.starts_with("shuffle_"); }

  void begin(const blocks::OutgoingPiece& piece) {
    const Buffer metadata(metadataOf(block_));
    connection_ = peer_->connect(weak_from_this());
    connection_->ask(kLookupRequest, OpenBlocks{peer_->appId(), peer_->execId(), {block_.id}});
    // An executor takes shuffle files only as streams.
    if (piece.last && !isOfShuffle()) {
      return connection_->ask(kUploadRequest,
                              UploadBlock{peer_->appId(), peer_->execId(), block_.id, metadata, piece.bytes});
    }
    connection_->channel().write({.type = FrameType::uploadStream,
                                  .id = kUploadRequest,
                                  .body = encode(UploadBlockStream{block_.id, metadata}),
                                  .byteCount = static_cast<std::int64_t>(block_.size.value())},
                                 piece.bytes);
  }

  void onRoom() {
    std::unique_lock lock(mutex_);
    if (unsettled_.size() <= (sentAll_ ? 1U : 0U)) return;
    const blocks::Completion<void> done = std::move(unsettled_.front());
    unsettled_.pop_front();
    lock.unlock();
    done({});
  }

  /// An executor acknowledges bytes that it drops for another writer's, so only reading tells what it has kept.
  void onAcknowledged(std::unique_lock<std::mutex>& lock) {
    // Closing frees the lookup's stream.
    existed_ ? connection_.reset() : peer_->release(std::move(connection_));
    if (isOfShuffle() && !existed_) return finish(lock, {});  // It serves no shuffle file, and replaces them.
    readBack_ = fetchFrom(peer_, {block_.id});
    lock.unlock();
    readBack();
  }

  void readBack() {
    readBack_->read(0, [weak = weak_from_this()](Result<std::vector<blocks::BlockPiece>> pieces) {
      if (const auto self = weak.lock()) self->compare(std::move(pieces));
    });
  }

  void compare(Result<std::vector<blocks::BlockPiece>> pieces) {
    std::unique_lock lock(mutex_);
    if (!pieces) return finish(lock, failure(pieces.error()));
    bool sameSize = true;
    for (const blocks::BlockPiece& piece : *pieces) {
      if (piece.error) return finish(lock, failure(*piece.error));
      sameSize = piece.blockSize == block_.size;
      extendChecksums(stored_, piece.offset, piece.bytes.view());
      bytesReadBack_ += piece.bytes.size();
    }
    if (sameSize && readBack_->upcoming(0)) {
      lock.unlock();
      return readBack();
    }
    if (sameSize && stored_ == sent_) return finish(lock, {});
    finish(lock, failure(ErrorCode::alreadyExists, "it has other content, which Spark neither replaces nor removes"));
  }

  /// Unlocks, and gives every unsettled piece the outcome.
  void finish(std::unique_lock<std::mutex>& lock, const Result<void>& outcome) {
    if (!outcome) failure_ = outcome.error();
    connection_.reset();
    const auto settled = std::exchange(unsettled_, {});
    lock.unlock();
    for (const blocks::Completion<void>& done : settled) done(outcome);
  }

  const std::shared_ptr<SparkPeer> peer_;
  const blocks::OutgoingBlock block_;
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
  std::deque<blocks::Completion<void>> unsettled_;
  std::optional<Error> failure_;
  bool sentAll_ = false;
  bool existed_ = false;
  Checksums sent_;
  Checksums stored_;
  std::unique_ptr<blocks::BlockReader> readBack_;
  std::atomic<std::uint64_t> bytesReadBack_{0};
};

class SparkBlockSender final : public blocks::BlockSender {
 public:
  explicit SparkBlockSender(std::shared_ptr<UploadConversation> conversation)
      : conversation_(std::move(conversation)) {}

  void send(const blocks::OutgoingPiece& piece, blocks::Completion<void> done) override {
    // The completion may destroy this sender.
    std::shared_ptr(conversation_)->send(piece, std::move(done));
  }
  [[nodiscard]] bool canResume() const override { return false; }
  [[nodiscard]] std::uint64_t bytesReadBack() const override { return conversation_->bytesReadBack(); }

 private:
  std::shared_ptr<UploadConversation> conversation_;
};

}  // namespace

std::unique_ptr<blocks::BlockSender> uploadTo(std::shared_ptr<SparkPeer> peer, blocks::OutgoingBlock block) {
  return std::make_unique<SparkBlockSender>(std::make_shared<UploadConversation>(std::move(peer), std::move(block)));
}

}  // namespace baton::spark
