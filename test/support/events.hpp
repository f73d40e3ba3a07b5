#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace baton::test {

/// How long a test waits for what must happen. Only a failing test waits that long.
inline constexpr std::chrono::seconds kPatience{30};

/// For what a peer does on its own, of which no event tells. Gives up after kPatience.
template <class Condition>
bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

/// Things that happened, in order, for a test to wait on. Thread-safe. Waits throw after kPatience.
template <class T>
class Events {
 public:
  void push(T event) {
    const std::scoped_lock lock(mutex_);  // Held while notifying, since the waiter may destroy this next.
    events_.push_back(std::move(event));
    changed_.notify_all();
  }

  /// Waits for the first event that `next` has not yet returned.
  T next() {
    std::unique_lock lock(mutex_);
    await(lock, taken_ + 1);
    return events_[taken_++];
  }
  /// Waits until there have been `count` events, and returns all so far.
  std::vector<T> waitFor(std::size_t count) const {  // NOLINT(modernize-use-nodiscard): also a way to wait.
    std::unique_lock lock(mutex_);
    await(lock, count);
    return events_;
  }
  [[nodiscard]] std::vector<T> all() const { return waitFor(0); }
  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return events_.size();
  }

 private:
  void await(std::unique_lock<std::mutex>& lock, std::size_t count) const {
    if (changed_.wait_for(lock, kPatience, [&] { return events_.size() >= count; })) return;
    throw std::runtime_error("waited for " + std::to_string(count) + " events, and saw " +
                             std::to_string(events_.size()));
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::vector<T> events_;
  std::size_t taken_ = 0;
};

/// Holds threads until it is opened, and then stays open. Thread-safe.
class Gate {
 public:
  void open() { openings_.push(0); }
  /// Throws after kPatience.
  void wait() const { openings_.waitFor(1); }
  [[nodiscard]] bool isOpen() const { return openings_.size() > 0; }

 private:
  Events<char> openings_;
};

}  // namespace baton::test
