#include "store/block_index.hpp"

namespace baton::blocks {

std::size_t BlockIndex::placeOf(std::string_view id, std::size_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot& slot = slots_[place];
    if (slot.block == nullptr) return place;
    if (slot.hash != hash) continue;
    slot.block->prefetchFields();
    if (slot.block->info.id == id) return place;
  }
}

BlockIndex::Entry BlockIndex::find(std::string_view id) const {
  const std::size_t hash = std::hash<std::string_view>()(id);
  const std::scoped_lock lock(mutex_);
  return slots_[placeOf(id, hash)].block;
}

BlockIndex::Entry BlockIndex::exchange(std::string_view id, Entry block) {
  const std::size_t hash = std::hash<std::string_view>()(id);
  const std::scoped_lock lock(mutex_);
  if (2 * ordered_.size() >= slots_.size()) grow();
  const std::size_t place = placeOf(id, hash);
  Slot& slot = slots_[place];
  const auto hint = slot.block != nullptr ? ordered_.erase(slot.position) : ordered_.cend();
  if (block != nullptr) slot.position = ordered_.insert(hint, block.get());
  slot.hash = hash;
  slot.block.swap(block);
  if (slot.block == nullptr && block != nullptr) vacate(place);
  return block;
}

void BlockIndex::vacate(std::size_t place) {
  // Each later slot of the run moves into the gap, unless that would put it before its own start.
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t next = (place + 1) & mask; slots_[next].block != nullptr; next = (next + 1) & mask) {
    if (((next - slots_[next].hash) & mask) < ((next - place) & mask)) continue;
    std::swap(slots_[place], slots_[next]);
    place = next;
  }
}

void BlockIndex::grow() {
  std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  const std::size_t mask = slots_.size() - 1;
  for (Slot& slot : old) {
    if (slot.block == nullptr) continue;
    std::size_t place = slot.hash & mask;
    while (slots_[place].block != nullptr) place = (place + 1) & mask;
    slots_[place] = std::move(slot);
  }
}

std::vector<BlockInfo> BlockIndex::list(std::string_view prefix, std::string_view after, std::size_t limit) const {
  std::vector<BlockInfo> page;
  const std::scoped_lock lock(mutex_);
  auto next = after < prefix ? ordered_.lower_bound(prefix) : ordered_.upper_bound(after);
  for (; next != ordered_.end() && page.size() < limit && (*next)->info.id.starts_with(prefix); ++next) {
    page.push_back((*next)->info);
  }
  return page;
}

std::size_t BlockIndex::size() const {
  const std::scoped_lock lock(mutex_);
  return ordered_.size();
}

}  // namespace baton::blocks
