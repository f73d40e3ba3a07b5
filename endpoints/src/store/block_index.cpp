#include "store/block_index.hpp"

namespace baton::blocks {

BlockIndex::Entry BlockIndex::find(std::string_view id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hashed_.find(id);
  return found != hashed_.end() ? *found->second : nullptr;
}

BlockIndex::Entry BlockIndex::exchange(std::string_view id, Entry block) {
  Entry displaced;
  const std::scoped_lock lock(mutex_);
  auto hint = ordered_.cend();
  if (const auto found = hashed_.find(id); found != hashed_.end()) {
    displaced = *found->second;
    hint = ordered_.erase(found->second);
    hashed_.erase(found);
  }
  if (block != nullptr) {
    const auto position = ordered_.insert(hint, std::move(block));
    hashed_.emplace((*position)->info.id, position);
  }
  return displaced;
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
  return hashed_.size();
}

}  // namespace baton::blocks
