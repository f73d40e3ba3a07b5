#pragma once

#include "client/descriptor.hpp"
#include "client/pacer.hpp"
#include "client/transfer.hpp"

namespace baton::blocks {

/// The upload of one block to one peer. It keeps each piece until the peer has acknowledged it, so that it can go on
/// after a broken connection even when its source can be read only once.
class Uploader final : public Transfer {
 public:
  /// The bytes come from `input` if that is open, and otherwise from `bytes`.
  Uploader(std::shared_ptr<ClientContext> shared, const RpcAddress& peer, std::string_view id, Buffer bytes,
           UniqueFd input, UploadOptions options);

  Future<void> run();

 private:
  struct Unacknowledged {
    OutgoingPiece piece;
    Budget::Share share;
    TimePoint sent{};
  };

  void advance() override;
  void checkProgress(const Check& check) override;
  void linkFailed(Link& link, const Error& error) override;
  void abort(const Error& error) override;

  void spoolInput();
  bool readPiece();
  void endWaitForInput();
  void addPiece(Buffer bytes, bool last, Budget::Share share);
  void send(std::size_t place);
  void onAnswer(std::uint64_t number, std::uint64_t round, const Result<void>& answer);
  bool restart();
  void finish(Result<void> outcome);

  Promise<void> promise_;
  OutgoingBlock block_;
  ProgressCallback onProgress_;
  Buffer bytes_;
  std::shared_ptr<const Descriptor> input_;  // Read on the pool.
  Link link_;
  Pacer pacer_;
  std::unique_ptr<BlockSender> sender_;

  std::vector<Unacknowledged> window_;
  std::uint64_t firstNumber_ = 0;  // Of the window's first piece. Numbers are never used again.
  std::size_t sent_ = 0;           // Of the window's pieces, in this round.
  std::uint64_t round_ = 0;        // The failures of earlier rounds have been dealt with.
  std::uint64_t read_ = 0;
  std::uint64_t furthest_ = 0;  // That any try has had acknowledged.
  std::uint64_t readBack_ = 0;  // At the last check.
  bool reading_ = false;
  bool readAll_ = false;
};

}  // namespace baton::blocks
