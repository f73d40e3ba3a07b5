#include "thread_pool.hpp"

#include <system_error>

namespace baton::detail {
namespace {

constexpr std::chrono::seconds kRetireAfter{5};

}  // namespace

void ThreadPool::submit(JobList& jobs) {
  if (jobs.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (stopping_) return;
  jobs_.append(jobs);
  recruit();
}

void ThreadPool::submitAttendant(JobPtr job, JobList& behind) {
  const std::scoped_lock lock(mutex_);
  attendants_.push(std::move(job));
  jobs_.append(behind);
  recruit();
}

void ThreadPool::recruit() {
  if (recruiting_ || !hasRunnable()) return;
  recruiting_ = true;
  if (!idle_.empty()) {
    idle_.back()->woken = true;
    idle_.back()->wake.notify_one();
    idle_.pop_back();
    return;
  }
  const auto worker = workers_.emplace(workers_.end());
  try {
    worker->thread = std::thread(&ThreadPool::work, this, worker);
  } catch (const std::system_error&) {
    // The system has no more threads to give. The jobs wait for those that there are.
    workers_.erase(worker);
    recruiting_ = false;
  }
}

void ThreadPool::work(std::list<Worker>::iterator self) {
  prepareThread_();
  std::unique_lock lock(mutex_);
  do {
    recruiting_ = false;
    while (hasRunnable()) runNext(lock);
    if (stopping_) break;
    self->woken = false;
    idle_.push_back(&*self);
    self->wake.wait_for(lock, kRetireAfter, [&] { return self->woken || stopping_; });
  } while (self->woken);

  std::erase(idle_, &*self);
  std::thread previous = std::exchange(retired_, std::move(self->thread));
  workers_.erase(self);
  allGone_.notify_all();
  lock.unlock();
  if (previous.joinable()) previous.join();
}

void ThreadPool::runNext(std::unique_lock<std::mutex>& lock) {
  const int counted = attendants_.empty() ? 1 : 0;
  JobPtr job = counted == 1 ? jobs_.pop() : attendants_.pop();
  occupied_ += counted;
  ++running_;
  ++started_;
  recruit();
  lock.unlock();
  runJob_(*job);
  job.reset();
  lock.lock();
  occupied_ -= counted;
  --running_;
}

void ThreadPool::refuseJobs() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  for (Worker* worker : idle_) worker->wake.notify_one();
}

void ThreadPool::join() {
  std::unique_lock lock(mutex_);
  allGone_.wait(lock, [this] { return workers_.empty(); });
  std::thread last = std::move(retired_);
  lock.unlock();
  if (last.joinable()) last.join();
}

ThreadPool::Load ThreadPool::load() const {
  const std::scoped_lock lock(mutex_);
  return {workers_.size(), running_ + attendants_.size() + (isFull() ? 0 : jobs_.size()), started_};
}

}  // namespace baton::detail
