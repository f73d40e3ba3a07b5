#include <baton/base/buffer_pool.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

namespace baton {
namespace {

/// Below this, malloc recycles well enough.
constexpr std::size_t kSmallestPooled = 32 << 10;

/// Two blocks too large for the shelves are kept beside them, up to this size: enough for the largest message.
constexpr std::size_t kLargestKept = 160 << 20;

/// Sixteen sizes per doubling waste at most a sixteenth.
std::size_t shelfSize(std::size_t size) {
  const std::size_t step = std::bit_floor(size) / 16;
  return (size + step - 1) / step * step;
}

}  // namespace

struct BufferPool::Shelves {
  struct Shelf {
    std::vector<MutableBuffer> blocks;  // Last in, first out: the newest is still in the CPU's cache.
    bool used = false;
  };

  MutableBuffer take(std::size_t size) {
    const std::scoped_lock lock(mutex);
    if (isOversize(size)) {
      oversizeUsed = true;
      auto* const match = std::ranges::find(oversize, size, &MutableBuffer::size);
      return match != oversize.end() ? std::exchange(*match, {}) : MutableBuffer(size);
    }
    Shelf& shelf = bySize[size];
    shelf.used = true;
    if (shelf.blocks.empty()) return MutableBuffer(size);
    MutableBuffer block = std::move(shelf.blocks.back());
    shelf.blocks.pop_back();
    room += size;
    return block;
  }

  void giveBack(MutableBuffer block) {
    const std::scoped_lock lock(mutex);
    if (isOversize(block.size())) {
      if (block.size() > kLargestKept) return;
      if (oversize[0].size() > 0) std::swap(oversize[0], oversize[1]);
      return std::swap(oversize[0], block);
    }
    if (block.size() > room) return;
    room -= block.size();
    bySize[block.size()].blocks.push_back(std::move(block));
  }

  [[nodiscard]] bool isOversize(std::size_t size) const { return size > capacity / 2; }

  std::size_t capacity = 0;
  std::mutex mutex;
  std::array<MutableBuffer, 2> oversize;
  bool oversizeUsed = false;
  std::map<std::size_t, Shelf> bySize;
  std::size_t room = 0;
};

BufferPool::BufferPool(std::size_t capacity) : shelves_(std::make_shared<Shelves>()) {
  shelves_->capacity = shelves_->room = capacity;
}

MutableBuffer BufferPool::allocate(std::size_t size) const {
  if (size < kSmallestPooled) return MutableBuffer(size);
  MutableBuffer block = shelves_->take(shelfSize(size));
  char* start = block.data();
  auto giveBack = [block = std::move(block), home = std::weak_ptr(shelves_)](char*) mutable {
    if (const auto shelves = home.lock()) shelves->giveBack(std::move(block));
  };
  return {std::shared_ptr<char>(start, std::move(giveBack)), size};
}

void BufferPool::trim() const {
  const std::scoped_lock lock(shelves_->mutex);
  if (!std::exchange(shelves_->oversizeUsed, false)) shelves_->oversize = {};
  for (auto& [size, shelf] : shelves_->bySize) {
    if (std::exchange(shelf.used, false)) continue;
    shelves_->room += size * shelf.blocks.size();
    shelf.blocks.clear();
  }
}

}  // namespace baton
