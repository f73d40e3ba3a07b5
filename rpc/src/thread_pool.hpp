#pragma once

#include <baton/base/function.hpp>

#include "job_list.hpp"

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace baton::detail {

/// Threads that come when all the others are occupied, and go when they have been idle for a while. Thread-safe.
///
/// Only one thread is being woken or started at a time, and it fetches the next if work is left. So a burst of short
/// jobs is done by a few threads, and a burst of blocking ones gets a thread each.
class ThreadPool {
 public:
  /// `prepareThread` runs first on each thread; `runJob` must not throw.
  ThreadPool(unsigned maxOccupied, Function<void()> prepareThread, Function<void(Job&)> runJob)
      : maxOccupied_(maxOccupied), prepareThread_(std::move(prepareThread)), runJob_(std::move(runJob)) {}

  /// Takes the jobs, unless it has stopped.
  void submit(JobList& jobs);
  /// Runs a job ahead of the others and beyond the limit: loops have to turn however many handlers block.
  /// Takes `behind` in the same step, so that `load` never shows the attendant without them.
  void submitAttendant(JobPtr job, JobList& behind);
  /// Counts a thread that an attendant's handler has kept against the limit, or no longer.
  void countKept(int change) { occupied_ += change; }
  [[nodiscard]] bool isFull() const { return occupied_.load(std::memory_order_relaxed) >= maxOccupied_; }

  /// Takes no more jobs. Those that are queued still run.
  void refuseJobs();
  /// After `refuseJobs`, waits for every thread to end.
  void join();

  struct Load {
    std::size_t threads;
    std::size_t jobs;  ///< Running, or about to.
    std::uint64_t started;
  };
  [[nodiscard]] Load load() const;

 private:
  struct Worker {
    std::thread thread;
    std::condition_variable wake;
    bool woken = false;
  };

  [[nodiscard]] bool hasRunnable() const { return !attendants_.empty() || (!jobs_.empty() && !isFull()); }
  void recruit();
  void work(std::list<Worker>::iterator self);
  void runNext(std::unique_lock<std::mutex>& lock);

  const long maxOccupied_;
  const Function<void()> prepareThread_;
  const Function<void(Job&)> runJob_;
  std::atomic<long> occupied_{0};

  mutable std::mutex mutex_;
  JobList attendants_;
  JobList jobs_;
  std::list<Worker> workers_;
  std::vector<Worker*> idle_;  // The last to rest is the first to be woken, so that the others can retire.
  std::thread retired_;        // Joined by the next to retire.
  std::condition_variable allGone_;
  std::size_t running_ = 0;
  std::uint64_t started_ = 0;
  bool recruiting_ = false;
  bool stopping_ = false;
};

}  // namespace baton::detail
