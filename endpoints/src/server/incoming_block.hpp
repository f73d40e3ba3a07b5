#pragma once

#include "server/lease_table.hpp"
#include "server/served_store.hpp"

#include <mutex>

namespace baton::blocks {

/// An upload on its way into the store. Its pieces are checksummed as they arrive and written in order, on the pool if
/// the store may wait. Destroying it before its last piece leaves nothing. One thread at a time may call it.
class IncomingBlock final : public Leased, public std::enable_shared_from_this<IncomingBlock> {
 public:
  /// A refusal by the store comes with the first piece.
  IncomingBlock(std::shared_ptr<const ServedStore> served, std::string id, std::optional<std::uint64_t> size,
                PutOptions options);

  /// The bytes taken so far.
  [[nodiscard]] std::uint64_t received() const { return received_; }

  /// Takes the next piece, of any size, and calls `done` on any thread once it is written, or for the last one
  /// stored. One failure fails every later piece.
  void append(Buffer bytes, bool last, Completion<void> done);
  /// The same for whole chunks whose `checksums` have been verified.
  void append(Buffer bytes, std::span<const std::uint32_t> checksums, bool last, Completion<void> done);
  /// Calls `done` when the pieces taken so far have been dealt with, to acknowledge one of them again.
  void confirm(Completion<void> done);
  /// Whether the last piece has been taken.
  [[nodiscard]] bool complete() const { return complete_; }

  [[nodiscard]] bool endsAtOnce() const override { return atOnce_; }

 private:
  struct Step {
    std::optional<Buffer> bytes;  // Unset for a confirmation.
    bool last = false;
    Completion<void> done;
  };

  void enqueue(Step step);
  void work();
  void write(Buffer bytes);

  std::shared_ptr<const ServedStore> served_;
  std::string id_;
  std::optional<std::uint64_t> size_;
  PutOptions options_;
  bool atOnce_;
  std::uint64_t received_ = 0;
  bool complete_ = false;
  Checksums checksums_;  // Passes to the worker with the last piece.

  std::mutex mutex_;
  std::vector<Step> steps_;
  bool working_ = false;

  // The worker's alone.
  std::unique_ptr<BlockWriter> writer_;
  Result<void> outcome_;
};

}  // namespace baton::blocks
