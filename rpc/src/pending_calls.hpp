#pragma once

#include <baton/base/time.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace baton::detail {

/// Entries by ticket and by deadline, in constant time each and without allocating. Not thread-safe.
/// A ticket is positive, and is not given out again for 2^31 additions.
template <class Entry>
class PendingCalls {
 public:
  [[nodiscard]] std::size_t size() const { return slots_.size() - free_.size(); }

  std::uint64_t add(Entry entry, TimePoint deadline) {
    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(slots_.size()));
      slots_.emplace_back();
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    serial_ = (serial_ % kSerials) + 1;
    const std::uint64_t ticket = (serial_ << 32U) | index;
    slots_[index].ticket = ticket;
    slots_[index].entry = std::move(entry);
    if (deadline != kNever) addDeadline({deadline, ticket});
    return ticket;
  }

  /// Null if it has been taken.
  Entry* find(std::uint64_t ticket) {
    const auto index = static_cast<std::uint32_t>(ticket);
    return ticket != 0 && index < slots_.size() && slots_[index].ticket == ticket ? &slots_[index].entry : nullptr;
  }

  /// `ticket` has to be pending.
  Entry take(std::uint64_t ticket) {
    const auto index = static_cast<std::uint32_t>(ticket);
    slots_[index].ticket = 0;
    free_.push_back(index);
    return std::move(slots_[index].entry);
  }

  /// The earliest deadline and its ticket, or kNever.
  std::pair<TimePoint, std::uint64_t> earliest() {
    while (!deadlines_.empty() && find(deadlines_.front().second) == nullptr) {
      std::ranges::pop_heap(deadlines_, std::greater());
      deadlines_.pop_back();
    }
    return deadlines_.empty() ? Deadline{kNever, 0} : deadlines_.front();
  }

  [[nodiscard]] std::vector<std::uint64_t> tickets() const {
    std::vector<std::uint64_t> all;
    for (const Slot& slot : slots_) {
      if (slot.ticket != 0) all.push_back(slot.ticket);
    }
    std::ranges::sort(all);
    return all;
  }

  /// Frees the memory of a burst that has passed.
  void shrink() {
    if (size() > 0) return;
    slots_ = decltype(slots_)();
    free_ = decltype(free_)();
    deadlines_ = decltype(deadlines_)();
  }

 private:
  using Deadline = std::pair<TimePoint, std::uint64_t>;
  static constexpr std::uint64_t kSerials = (std::uint64_t{1} << 31U) - 1;

  struct Slot {
    std::uint64_t ticket = 0;
    Entry entry{};
  };

  /// Taking an entry leaves its deadline in the heap. Those are swept out together, which costs less.
  void addDeadline(Deadline deadline) {
    if (deadlines_.size() >= (4 * size()) + 8) {
      std::erase_if(deadlines_, [this](const Deadline& old) { return find(old.second) == nullptr; });
      std::ranges::make_heap(deadlines_, std::greater());
    }
    deadlines_.push_back(deadline);
    std::ranges::push_heap(deadlines_, std::greater());
  }

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;
  std::vector<Deadline> deadlines_;
  std::uint64_t serial_ = 0;
};

}  // namespace baton::detail
