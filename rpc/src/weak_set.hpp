#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace baton::detail {

/// Objects that have to be found again at shutdown, without keeping them alive. Thread-safe.
template <class T>
class WeakSet {
 public:
  void add(std::weak_ptr<T> member) {
    const std::scoped_lock lock(mutex_);
    if (members_.size() >= sweepAt_) {
      std::erase_if(members_, [](const std::weak_ptr<T>& old) { return old.expired(); });
      sweepAt_ = (2 * members_.size()) + 16;
    }
    members_.push_back(std::move(member));
  }

  /// Oldest first.
  [[nodiscard]] std::vector<std::shared_ptr<T>> living() const {
    std::vector<std::shared_ptr<T>> result;
    const std::scoped_lock lock(mutex_);
    for (const std::weak_ptr<T>& member : members_) {
      if (auto alive = member.lock()) result.push_back(std::move(alive));
    }
    return result;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<T>> members_;
  std::size_t sweepAt_ = 0;
};

}  // namespace baton::detail
