#include "client/baton/baton_upload.hpp"

namespace baton::blocks {
namespace {

class BatonSender final : public BlockSender {
 public:
  BatonSender(Conversation conversation, OutgoingBlock block)
      : conversation_(std::move(conversation)), block_(std::move(block)) {}

  ~BatonSender() override {
    pieces_.reset();  // First, so that pieces which have not left never do.
    if (peerKeepsIt_) conversation_.close();
  }

  void send(const OutgoingPiece& piece, Completion<void> done) override {
    UploadBlock message{.streamId = conversation_.id(),
                        .offset = piece.offset,
                        .bytes = piece.bytes,
                        .checksums = piece.checksums,
                        .last = piece.last};
    if (piece.offset == 0) {
      message.id = block_.id;
      message.size = piece.last ? piece.bytes.size() : block_.size;
      message.options = block_.options;
    }
    message.seal = sealOf(message);
    peerKeepsIt_ = peerKeepsIt_ || !piece.last;
    auto answered = [refused = refused_, done = std::move(done)](const Result<std::optional<Refusal>>& reply) {
      if (reply && *reply) *refused = true;
      done(!reply ? failure(reply.error()) : *reply ? failure(toError(**reply)) : Result<void>());
    };
    pieces_->add(conversation_.ask(std::move(message), std::move(answered)));
  }

  [[nodiscard]] bool canResume() const override { return !*refused_; }

 private:
  Conversation conversation_;
  OutgoingBlock block_;
  std::optional<PendingAsks<UploadBlock::Reply>> pieces_{std::in_place};
  std::shared_ptr<std::atomic<bool>> refused_ = std::make_shared<std::atomic<bool>>(false);
  bool peerKeepsIt_ = false;
};

}  // namespace

std::unique_ptr<BlockSender> uploadTo(Conversation conversation, OutgoingBlock block) {
  return std::make_unique<BatonSender>(std::move(conversation), std::move(block));
}

}  // namespace baton::blocks
