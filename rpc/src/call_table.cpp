#include "call_table.hpp"

#include "remote_call.hpp"

#include <bit>

namespace baton::detail {

RemoteCall*& CallTable::bucketOf(std::int64_t requestId) {
  // Fibonacci hashing, by the top bits.
  const std::uint64_t mixed = static_cast<std::uint64_t>(requestId) * 0x9E3779B97F4A7C15U;
  return buckets_[mixed >> (std::countl_zero(buckets_.size()) + 1)];
}

void CallTable::link(RemoteCall& call) { call.nextInTable = std::exchange(bucketOf(call.requestId), &call); }

void CallTable::add(RemoteCall& call) {
  if (++size_ > buckets_.size() / 2) {
    const std::size_t larger = std::max<std::size_t>(8, buckets_.size() * 2);
    for (RemoteCall* moved : std::exchange(buckets_, std::vector<RemoteCall*>(larger))) {
      while (moved != nullptr) link(*std::exchange(moved, moved->nextInTable));
    }
  }
  link(call);
}

void CallTable::remove(RemoteCall& call) {
  RemoteCall** place = &bucketOf(call.requestId);
  while (*place != &call) place = &(*place)->nextInTable;
  *place = call.nextInTable;
  --size_;
}

std::shared_ptr<Delivery> CallTable::find(std::int64_t requestId) {
  if (size_ == 0) return nullptr;
  for (RemoteCall* call = bucketOf(requestId); call != nullptr; call = call->nextInTable) {
    if (call->requestId == requestId) return call->weak_from_this().lock();
  }
  return nullptr;
}

std::vector<std::shared_ptr<Delivery>> CallTable::all() {
  std::vector<std::shared_ptr<Delivery>> calls;
  for (RemoteCall* call : buckets_) {
    for (; call != nullptr; call = call->nextInTable) {
      if (auto alive = call->weak_from_this().lock()) calls.push_back(std::move(alive));
    }
  }
  return calls;
}

void CallTable::shrink() {
  if (size_ == 0) buckets_ = decltype(buckets_)();
}

}  // namespace baton::detail
