#pragma once

#include "store/stored_block.hpp"

#include <set>

namespace baton::blocks {

/// The current version of each block: hashed, so that finding one is as fast among millions, and ordered for
/// listing. Thread-safe.
///
/// The blocks' own bytes keep flushing the CPU's caches, so finding a small block can cost as much as sending it. A
/// flat table misses the cache once where `std::unordered_map` does three times.
class BlockIndex {
 public:
  using Entry = std::shared_ptr<StoredBlock>;

  [[nodiscard]] Entry find(std::string_view id) const;
  /// Makes `block` the current version of `id`, or with null removes it. Returns the version that it displaces.
  Entry exchange(std::string_view id, Entry block);
  [[nodiscard]] std::vector<BlockInfo> list(std::string_view prefix, std::string_view after, std::size_t limit) const;
  [[nodiscard]] std::size_t size() const;

 private:
  struct ById {
    using is_transparent = void;
    static std::string_view idOf(const StoredBlock* block) { return block->info.id; }
    static std::string_view idOf(std::string_view id) { return id; }
    bool operator()(const auto& a, const auto& b) const { return idOf(a) < idOf(b); }
  };
  using Ordered = std::set<const StoredBlock*, ById>;
  struct Slot {
    std::size_t hash = 0;
    Entry block{};
    Ordered::const_iterator position{};
  };

  /// The slot of `id`, or the empty one where it belongs.
  [[nodiscard]] std::size_t placeOf(std::string_view id, std::size_t hash) const;
  void vacate(std::size_t place);
  void grow();

  mutable std::mutex mutex_;
  Ordered ordered_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // Probed linearly. A power of two, and at most half full.
};

}  // namespace baton::blocks
