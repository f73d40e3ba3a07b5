#include "client/budget.hpp"

#include <baton/rpc/rpc_env.hpp>

#include "block_rules.hpp"

#include <mutex>

namespace baton::blocks {
namespace {

constexpr std::chrono::milliseconds kFirstStall(250);

}  // namespace

Budget::Budget(std::shared_ptr<RpcEnv> env, std::uint64_t limit)
    : env_(std::move(env)), limit_(std::clamp(limit, 4 * kChunkSize, std::uint64_t{1} << 56)), ceiling_(limit_) {}

std::optional<Budget::Share> Budget::tryTake(std::uint64_t bytes) {
  bytes = std::min(bytes, largestShare());
  const std::scoped_lock lock(lock_);
  if (!waiters_.empty() || used_ + bytes > ceiling_) return std::nullopt;
  used_.store(used_ + bytes, std::memory_order_relaxed);
  return Share(this, bytes);
}

Budget::Share Budget::take(std::uint64_t bytes) {
  bytes = std::min(bytes, largestShare());
  const std::scoped_lock lock(lock_);
  used_.store(used_ + bytes, std::memory_order_relaxed);
  return {this, bytes};
}

void Budget::wait(std::uint64_t bytes, Function<void(Share)> granted) {
  std::unique_lock lock(lock_);
  waiters_.push_back({std::min(bytes, largestShare()), std::move(granted)});
  const bool watched = std::exchange(watching_, true);
  lock.unlock();
  if (!watched) watchForStall(kFirstStall);
  grant();
}

void Budget::giveBack(std::uint64_t bytes) {
  std::unique_lock lock(lock_);
  used_.store(used_ - bytes, std::memory_order_relaxed);
  moved_ = true;
  if (ample()) ceiling_ = limit_;
  if (waiters_.empty()) return;
  lock.unlock();
  grant();
}

void Budget::grant() {
  const auto self = shared_from_this();  // A waiter may hold the last transfer, and that the last of this.
  while (true) {
    std::unique_lock lock(lock_);
    if (waiters_.empty() || used_ + waiters_.front().bytes > ceiling_) return;
    const Waiter waiter = std::move(waiters_.front());
    waiters_.pop_front();
    used_.store(used_ + waiter.bytes, std::memory_order_relaxed);
    lock.unlock();
    waiter.granted(Share(this, waiter.bytes));
  }
}

void Budget::watchForStall(std::chrono::milliseconds interval) {
  const DetachedScope detached;
  env_->sleep(interval).onComplete([self = shared_from_this(), interval](const Result<void>& slept) {
    std::unique_lock lock(self->lock_);
    const bool stalled = !std::exchange(self->moved_, false) && !self->waiters_.empty();
    if (stalled) self->ceiling_ = std::max<std::uint64_t>(self->ceiling_, self->used_) + (self->limit_ / 2);
    if (!slept) self->ceiling_ = UINT64_MAX;  // The RpcEnv has stopped, which each waiter has to find out.
    const bool again = self->watching_ = slept && !self->waiters_.empty();
    lock.unlock();
    if (again) self->watchForStall(stalled ? 4 * interval : kFirstStall);
    self->grant();
  });
}

}  // namespace baton::blocks
