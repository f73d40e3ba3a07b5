#pragma once

#include <baton/rpc/future.hpp>

#include <coroutine>
#include <exception>

namespace baton {
namespace detail {

/// The part of a Task's promise that does not depend on its type.
class TaskCore {
 public:
  TaskCore() = default;
  TaskCore(const TaskCore&) = delete;
  TaskCore& operator=(const TaskCore&) = delete;
  ~TaskCore();

  struct FinalAwaiter {
    /// A Task that nobody awaits reports, and then lets its frame go.
    [[nodiscard]] bool await_ready() const noexcept { return core->reportIfRoot(); }
    [[nodiscard]] std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
      return core->arriveSecond() ? core->awaiter_ : std::noop_coroutine();
    }
    void await_resume() const noexcept {}

    TaskCore* core;
  };

  static std::suspend_always initial_suspend() noexcept { return {}; }
  FinalAwaiter final_suspend() noexcept { return {this}; }
  void unhandled_exception() { exception_ = std::current_exception(); }

  /// Runs it for `awaiter`; false if it finished at once. Returning, not transferring, keeps the stack flat at -O0.
  bool startFor(std::coroutine_handle<> awaiter) {
    awaiter_ = awaiter;
    self_.resume();
    return !arriveSecond();
  }
  /// Runs it with nobody awaiting. It owns its frame, which the current endpoint destroys if it stops first.
  void startAsRoot(Function<void()> report);
  /// Destroys a suspended root.
  void abandon() const { self_.destroy(); }

 protected:
  void rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

  std::coroutine_handle<> self_;

 private:
  bool arriveSecond() { return oneArrived_.exchange(true, std::memory_order_acq_rel); }
  bool reportIfRoot() noexcept;

  std::coroutine_handle<> awaiter_;
  std::atomic<bool> oneArrived_{false};
  std::exception_ptr exception_;
  Function<void()> report_;
  Inbox* owner_ = nullptr;
};

template <class T>
class TaskResult : public TaskCore {
 public:
  template <class U = T>
  void return_value(U&& value) {
    value_.emplace(std::forward<U>(value));
  }
  T take() {
    rethrow();
    return std::move(*value_);  // NOLINT(bugprone-unchecked-optional-access): it returned, since it did not throw.
  }

 private:
  std::optional<T> value_;
};

template <>
class TaskResult<void> : public TaskCore {
 public:
  void return_void() const {}
  void take() const { rethrow(); }
};

/// Runs `body` so that each `co_await` in it waits on this thread.
void runWaiting(const Function<void()>& body);

}  // namespace detail

/// A coroutine that yields a `T`. It starts when it is awaited, spawned, run or returned by a handler.
template <class T = void>
class [[nodiscard]] Task {
 public:
  using Value = T;

  /// For the compiler.
  struct promise_type : detail::TaskResult<T> {  // NOLINT(readability-identifier-naming)
    Task get_return_object() {
      const auto self = std::coroutine_handle<promise_type>::from_promise(*this);
      this->self_ = self;
      return Task(self);
    }
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (frame_) frame_.destroy();
  }

  /// Runs it, once, and yields its value or throws what it threw.
  auto operator co_await() const {
    struct Awaiter {
      static bool await_ready() { return false; }
      bool await_suspend(std::coroutine_handle<> awaiter) { return promise->startFor(awaiter); }
      T await_resume() { return promise->take(); }

      promise_type* promise;
    };
    return Awaiter{&frame_.promise()};
  }

  /// For Baton's own use: runs it unawaited, then calls `report(take)`, where `take()` yields the value or throws.
  template <class Report>
  void start(Report report) && {
    promise_type& promise = std::exchange(frame_, nullptr).promise();
    promise.startAsRoot([&promise, report = std::move(report)]() mutable { report([&] { return promise.take(); }); });
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

/// Runs `task` on this thread, as `main` would, and returns its value or throws what it threw.
template <class T>
T run(Task<T> task) {
  const Promise<T> promise(detail::PromiseSource::following(nullptr));
  std::exception_ptr thrown;
  detail::runWaiting([&] {
    std::move(task).start([&](auto take) {
      detail::completeFrom(promise, [&] {
        try {
          return take();
        } catch (...) {
          thrown = std::current_exception();
          throw;
        }
      });
    });
  });
  Result<T> outcome = promise.future().result();
  if (thrown) std::rethrow_exception(thrown);
  return orThrow(std::move(outcome));
}

namespace detail {

/// Keeps a coroutine lambda, and so its captures, alive for as long as it runs.
template <class T>
Task<T> holding(Function<Task<T>()> makeTask) {
  auto task = makeTask();
  co_return co_await task;
}

template <class Work>
auto toTask(Work work) {
  if constexpr (kIsTask<Work>) {
    return work;
  } else {
    return holding<typename std::invoke_result_t<Work&>::Value>(std::move(work));
  }
}

/// Starts `task` on `executor`. An exception also goes to `onFailure`, inside its handler.
template <class T>
Future<T> spawnOn(Executor& executor, std::shared_ptr<PromiseSource> source, Task<T> task, void (*onFailure)()) {
  Promise<T> promise(std::move(source));
  Future<T> future = promise.future();
  executor.post([task = std::move(task), promise = std::move(promise), onFailure]() mutable {
    std::move(task).start([promise = std::move(promise), onFailure](auto take) {
      completeFrom(promise, [&] {
        try {
          return take();
        } catch (...) {
          if (onFailure != nullptr) onFailure();
          throw;
        }
      });
    });
  });
  return future;
}

}  // namespace detail
}  // namespace baton
