#pragma once

#include "store/stored_block.hpp"

#include <set>
#include <unordered_map>

namespace baton::blocks {

/// The current version of each block: hashed, so that finding one is as fast among millions, and ordered for
/// listing. Thread-safe.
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
    static std::string_view idOf(const Entry& entry) { return entry->info.id; }
    static std::string_view idOf(std::string_view id) { return id; }
    bool operator()(const auto& a, const auto& b) const { return idOf(a) < idOf(b); }
  };
  using Ordered = std::set<Entry, ById>;

  mutable std::mutex mutex_;
  Ordered ordered_;
  std::unordered_map<std::string_view, Ordered::const_iterator> hashed_;  // Keys are the blocks' own ids.
};

}  // namespace baton::blocks
