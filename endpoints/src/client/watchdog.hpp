#pragma once

#include <baton/base/spin_lock.hpp>
#include <baton/base/time.hpp>

#include <list>
#include <memory>

namespace baton {
class RpcEnv;
}  // namespace baton

namespace baton::blocks {

class Transfer;

/// Has running transfers check their progress, several times per timeout. One timer for all of them keeps a short
/// transfer from paying for its own. Thread-safe.
class Watchdog : public std::enable_shared_from_this<Watchdog> {
 public:
  using Entry = std::list<std::weak_ptr<Transfer>>::iterator;

  explicit Watchdog(std::shared_ptr<RpcEnv> env) : env_(std::move(env)) {}

  Entry add(std::weak_ptr<Transfer> transfer, Duration timeout);
  void remove(Entry entry);

 private:
  void arm(Duration period);
  void tick(std::uint64_t timer);

  std::shared_ptr<RpcEnv> env_;
  SpinLock lock_;
  std::list<std::weak_ptr<Transfer>> transfers_;
  Duration period_ = Duration::forever();  // Of the timer that is set.
  std::uint64_t timer_ = 0;                // Earlier ones have been superseded.
};

}  // namespace baton::blocks
