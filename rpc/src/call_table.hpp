#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace baton::detail {

class Delivery;
class RemoteCall;

/// Unanswered asks by request id, for cancelling them. It allocates nothing per ask. Not thread-safe.
class CallTable {
 public:
  void add(RemoteCall& call);
  void remove(RemoteCall& call);
  /// Null if there is none.
  std::shared_ptr<Delivery> find(std::int64_t requestId);
  std::vector<std::shared_ptr<Delivery>> all();
  /// Frees the memory of a burst that has passed.
  void shrink();

 private:
  RemoteCall*& bucketOf(std::int64_t requestId);
  void link(RemoteCall& call);

  std::vector<RemoteCall*> buckets_;
  std::size_t size_ = 0;
};

}  // namespace baton::detail
