#pragma once

#include <memory>

namespace baton::detail {

/// A piece of work that waits in a queue. It runs at most once, and is released whether it ran or not.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual void run() = 0;
  virtual void release() noexcept { delete this; }

  Job* next = nullptr;  ///< Belongs to the queue.
};

struct ReleaseJob {
  void operator()(Job* job) const noexcept { job->release(); }
};
using JobPtr = std::unique_ptr<Job, ReleaseJob>;

}  // namespace baton::detail
