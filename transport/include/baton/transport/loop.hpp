#pragma once

#include <baton/base/function.hpp>
#include <baton/base/spin_lock.hpp>
#include <baton/base/time.hpp>

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

namespace baton::transport {

/// Names a running timer: when it is due, and a serial number that is never 0.
using TimerId = std::pair<TimePoint, std::uint64_t>;

/// Lends threads and time to a Loop, since transport has none of its own. Thread-safe.
class LoopHost {
 public:
  virtual ~LoopHost() = default;

  /// Has a thread turn the loop soon, if none is doing so.
  virtual void ensureAttended() = 0;
  /// Whether the calling thread holds the loop, or will pick it up when its handlers have run.
  [[nodiscard]] virtual bool isOwnTurn() const = 0;
  /// Whether the calling thread is the host's, and so has SIGPIPE blocked.
  [[nodiscard]] virtual bool isOwnThread() const = 0;
  /// Runs work that may wait for a disk.
  virtual void offload(Function<void()> work) = 0;
  /// Runs work that may wait for the network, on a thread that shutdown does not wait for.
  virtual void detach(Function<void()> work) = 0;

  [[nodiscard]] virtual TimePoint now() const = 0;
  /// Calls `action`, which has to be brief, on any thread.
  virtual TimerId startTimer(TimePoint due, Function<void()> action) = 0;
  virtual void cancelTimer(TimerId timer) = 0;
};

/// Something that lives on a Loop. Only the loop's holder calls these.
class Watcher : public std::enable_shared_from_this<Watcher> {
 public:
  virtual ~Watcher() = default;

  /// Its descriptor is ready.
  virtual void onReady(bool readable, bool writable) = 0;
  /// It was passed to `Loop::schedule`.
  virtual void onScheduled() {}
  /// Looks for input without being told of any; true if there was some.
  virtual bool probe() { return false; }
  /// Has all input announced by its descriptor from now on; false if some is there already.
  virtual bool stopProbing() { return true; }
  /// The loop is ending.
  virtual void onLoopClosed() = 0;

 protected:
  [[nodiscard]] bool isScheduled() const { return scheduled_.load(std::memory_order_relaxed); }

 private:
  friend class Loop;
  struct Poll;
  Poll* poll_ = nullptr;
  std::atomic<bool> scheduled_{false};
  bool probed_ = false;
};

/// A libuv loop and what lives on it. It needs one thread at a time, its holder, but not always the same one.
class Loop {
 public:
  /// Throws Error if the system refuses.
  explicit Loop(LoopHost& host);
  ~Loop();

  [[nodiscard]] LoopHost& host() const { return host_; }

  /// @name Any thread
  /// @{

  /// Has the holder run `task`. False if the loop has closed.
  bool post(Function<void()> task);
  /// Has the holder call `onScheduled`. Unless it is `urgent`, a loop that nobody holds is left alone.
  /// What the call announces has to be guarded by a lock or sequentially consistent.
  void schedule(Watcher& watcher, bool urgent = true);
  /// Ends the current `sleep`, or else the next.
  void interrupt();
  /// Whether something waits that should not wait for the next holder to come by.
  [[nodiscard]] bool hasUrgentWork() const { return urgent_.load(); }
  [[nodiscard]] bool isAsleep() const { return asleep_.load() && !pending_.load(); }
  /// @}

  /// @name The holder
  /// @{

  /// Runs what was posted and scheduled; false if there was nothing.
  bool runQueued();
  /// Takes input without blocking; false if there was none. `now` is on the monotonic clock.
  bool poll(TimePoint now);
  /// The same, but sure to ask about every socket, which `poll` does only now and then while one is busy.
  bool pollSockets();
  /// Blocks until there is input or an interrupt, and takes the input.
  void sleep();
  /// Closes every Watcher and frees libuv's resources.
  void close();

  /// Keeps `watcher` alive until `forget`. False, after `onLoopClosed`, if the loop has closed.
  bool adopt(const std::shared_ptr<Watcher>& watcher);
  void forget(Watcher& watcher);
  /// Sets what to report of `fd`, which stays the same until `unwatch`. Throws Error if the system refuses.
  void watch(Watcher& watcher, int fd, bool readable, bool writable);
  /// Must come before the descriptor is closed.
  static void unwatch(Watcher& watcher);
  /// Calls `probe` in each `poll` until the loop sleeps.
  void startProbing(Watcher& watcher);
  /// Calls `action` at the first SIGINT or SIGTERM, and then restores their default.
  void onTerminationSignal(Function<void()> action);
  /// Memory that any Watcher may read into, until it returns.
  [[nodiscard]] std::span<char> staging();
  /// @}

 private:
  struct Native;
  void markPending(bool urgent);
  bool dispatchReady();

  LoopHost& host_;
  std::unique_ptr<Native> native_;
  std::unordered_set<std::shared_ptr<Watcher>> watchers_;
  std::vector<std::shared_ptr<Watcher>> probed_;
  Watcher* lastReady_ = nullptr;
  unsigned streak_ = 0;
  TimePoint socketsDue_{};
  TimePoint socketsBusyUntil_{};

  SpinLock queueLock_;
  bool closed_ = false;
  std::vector<Function<void()>> tasks_;
  std::vector<std::shared_ptr<Watcher>> scheduled_;
  std::vector<std::shared_ptr<Watcher>> running_;  // The holder's; swapped with scheduled_.

  std::mutex wakeMutex_;  // Keeps libuv's handle open while it is being signalled.
  std::atomic<bool> pending_{false};
  std::atomic<bool> urgent_{false};
  std::atomic<bool> asleep_{false};
};

}  // namespace baton::transport
