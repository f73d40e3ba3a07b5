#pragma once

#include <baton/rpc/detail/job.hpp>

#include <cstddef>
#include <utility>

namespace baton::detail {

/// Jobs, first in and first out, linked through themselves. Those left in it are released without running.
class JobList {
 public:
  JobList() = default;
  explicit JobList(JobPtr job) { push(std::move(job)); }
  JobList(JobList&& other) noexcept { append(other); }
  JobList& operator=(JobList&&) = delete;
  ~JobList() {
    while (pop()) {
    }
  }

  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] std::size_t size() const { return size_; }

  void push(JobPtr job) {
    Job* added = job.release();
    added->next = nullptr;
    (empty() ? first_ : last_->next) = added;
    last_ = added;
    ++size_;
  }

  /// Moves all of `other` to the back.
  void append(JobList& other) {
    if (other.empty()) return;
    (empty() ? first_ : last_->next) = std::exchange(other.first_, nullptr);
    last_ = other.last_;
    size_ += std::exchange(other.size_, 0);
  }

  /// Null if it is empty.
  JobPtr pop() {
    if (empty()) return nullptr;
    --size_;
    return JobPtr(std::exchange(first_, first_->next));
  }

 private:
  Job* first_ = nullptr;
  Job* last_ = nullptr;
  std::size_t size_ = 0;
};

template <class F>
JobPtr makeJob(F work) {
  struct CallableJob final : Job {
    explicit CallableJob(F&& held) : callable(std::move(held)) {}
    void run() override { callable(); }
    F callable;
  };
  return JobPtr(new CallableJob(std::move(work)));
}

}  // namespace baton::detail
