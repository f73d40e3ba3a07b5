#pragma once

#include <baton/base/buffer.hpp>

#include <memory>

namespace baton {

/// Recycles large allocations, because faulting fresh pages in costs more than filling them.
/// Thread-safe. Buffers may outlive the pool.
class BufferPool {
 public:
  /// Keeps at most `capacity` bytes that nobody uses.
  explicit BufferPool(std::size_t capacity = std::size_t{32} << 20);

  [[nodiscard]] MutableBuffer allocate(std::size_t size) const;
  /// Frees what has not been used since the previous call.
  void trim() const;

 private:
  struct Shelves;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace baton
