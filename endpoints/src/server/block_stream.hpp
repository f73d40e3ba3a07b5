#pragma once

#include "server/lease_table.hpp"
#include "server/served_store.hpp"

#include <any>

namespace baton::blocks {

/// Some bytes of a block with the checksums of their chunks.
struct CheckedBytes {
  Buffer bytes;
  Checksums checksums;
};

/// The versions of some blocks, pinned until this is destroyed. Thread-safe once they are pinned. Pinning and reading
/// wait if the store does.
class BlockStream final : public Leased {
 public:
  BlockStream(std::shared_ptr<const ServedStore> served, std::any layout)
      : served_(std::move(served)), layout_(std::move(layout)) {}
  ~BlockStream() override;

  void pin(std::span<const std::string> ids);
  [[nodiscard]] bool pinned() const { return pinned_.load(std::memory_order_acquire); }

  /// What its dialect has to remember of it, kept here so that it ends with the lease.
  [[nodiscard]] const std::any& layout() const { return layout_; }
  [[nodiscard]] std::size_t size() const { return blocks_.size(); }
  /// A block, or why it could not be opened.
  [[nodiscard]] const Result<std::shared_ptr<const Block>>& operator[](std::size_t index) const {
    return blocks_[index];
  }

  /// Whole chunks of a block, for a peer that checks them. Those of a file stay unread if the store has checksums.
  [[nodiscard]] Result<CheckedBytes> read(std::size_t index, std::uint64_t offset, std::uint64_t size) const;
  /// The same for a peer that cannot: they are checked here, which reads a file and so always belongs on the pool.
  [[nodiscard]] Result<Buffer> readVerified(std::size_t index, std::uint64_t offset, std::uint64_t size) const;

  [[nodiscard]] bool endsAtOnce() const override { return served_->readsAtOnce; }

 private:
  [[nodiscard]] const Block& blockFor(std::size_t index, std::uint64_t offset, std::uint64_t size) const;

  std::shared_ptr<const ServedStore> served_;
  std::any layout_;
  std::vector<Result<std::shared_ptr<const Block>>> blocks_;
  std::atomic<bool> pinned_{false};
};

}  // namespace baton::blocks
