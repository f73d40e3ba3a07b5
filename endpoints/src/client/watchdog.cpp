#include "client/watchdog.hpp"

#include "client/transfer.hpp"

#include <algorithm>
#include <mutex>

namespace baton::blocks {
namespace {

/// An upload whose input is silent reconnects at a look, which has to come well within the server's `resumeWindow`.
Duration periodFor(Duration timeout) {
  return std::clamp<Duration>(timeout.chrono() / 8, std::chrono::milliseconds(2), std::chrono::seconds(3));
}

}  // namespace

Watchdog::Entry Watchdog::add(std::weak_ptr<Transfer> transfer, Duration timeout) {
  std::unique_lock lock(lock_);
  const auto entry = transfers_.insert(transfers_.end(), std::move(transfer));
  const bool soonEnough = period_ <= periodFor(timeout);
  lock.unlock();
  if (!soonEnough) arm(periodFor(timeout));
  return entry;
}

void Watchdog::remove(Entry entry) {
  const std::scoped_lock lock(lock_);
  transfers_.erase(entry);
}

void Watchdog::arm(Duration period) {
  std::unique_lock lock(lock_);
  if (period_ <= period) return;
  period_ = period;
  const std::uint64_t timer = ++timer_;
  lock.unlock();
  const DetachedScope detached;
  env_->sleep(period).onComplete([weak = weak_from_this(), timer](const Result<void>& slept) {
    if (const auto self = weak.lock(); self != nullptr && slept) self->tick(timer);
  });
}

void Watchdog::tick(std::uint64_t timer) {
  std::unique_lock lock(lock_);
  if (timer != timer_) return;
  period_ = Duration::forever();
  const std::vector transfers(transfers_.begin(), transfers_.end());
  lock.unlock();
  const TimePoint now = env_->now();
  Duration shortest = Duration::forever();
  for (const auto& weak : transfers) {
    if (const auto transfer = weak.lock()) {
      shortest = std::min(shortest, transfer->timeout());
      transfer->inspect(now);
    }
  }
  if (!transfers.empty()) arm(periodFor(shortest));
}

}  // namespace baton::blocks
