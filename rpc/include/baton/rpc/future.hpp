#pragma once

#include <baton/rpc/detail/future_state.hpp>

namespace baton {

class RpcEnv;
template <class T>
class Future;
template <class T>
class Task;

namespace detail {

template <class T>
inline constexpr bool kIsTask = false;
template <class T>
inline constexpr bool kIsTask<Task<T>> = true;

template <class F>
concept IsFuture = std::is_base_of_v<Future<typename F::Value>, F>;

std::shared_ptr<Executor> executorOf(RpcEnv& env);

template <class T, bool Consumes>
struct FutureAwaiter {
  [[nodiscard]] bool await_ready() const { return state->done(); }
  bool await_suspend(std::coroutine_handle<> coroutine) { return state->suspend(coroutine); }
  T await_resume() {
    if constexpr (!Consumes) state->observed.store(true, std::memory_order_relaxed);
    return orThrow(state->take());
  }

  FutureState<T>* state;
};

}  // namespace detail

/// An outcome that comes exactly once. A cheap shared handle, and thread-safe. Dropping it does not cancel.
/// Used as an rvalue, a Future that was never copied or observed gives up its value without a copy.
template <class T>
class Future {
 public:
  using Value = T;

  /// Refers to no outcome; only `valid` and assignment may be used.
  Future() = default;
  explicit Future(std::shared_ptr<detail::FutureState<T>> state) : state_(std::move(state)) {}
  Future(const Future& other) : state_(other.state_) {
    if (state_) state_->observed.store(true, std::memory_order_relaxed);
  }
  Future(Future&&) noexcept = default;
  Future& operator=(Future other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~Future() = default;

  [[nodiscard]] bool valid() const { return state_ != nullptr; }
  /// Whether the outcome is there. Never waits.
  [[nodiscard]] bool isReady() const {
    if (state()->done()) return true;
    state_->expectLater();
    return false;
  }

  /// Waits for the outcome.
  const Result<T>& result() const& {  // NOLINT(modernize-use-nodiscard): also a way to wait.
    state()->wait();
    return state_->outcome();
  }
  /// Waits for the outcome.
  Result<T> result() && {
    state()->wait();
    return state_->take();
  }
  /// Waits for the value, or throws Error.
  std::add_lvalue_reference_t<const T> get() const& {  // NOLINT(modernize-use-nodiscard): also a way to wait.
    const Result<T>& outcome = result();
    if (!outcome) throw Error(outcome.error());
    if constexpr (!std::is_void_v<T>) return *outcome;
  }
  /// Waits for the value, or throws Error.
  T get() && { return orThrow(std::move(*this).result()); }

  /// Ends it with `cancelled` unless it has ended, and tells whoever works on it.
  void cancel() const { state()->cancel(ErrorCode::cancelled); }

  /// Calls `callback(Result<T>)` later: as the current endpoint's code, or else on a thread of the RpcEnv.
  template <class F>
  void onComplete(F callback) const& {
    Future(*this).onComplete(std::move(callback));
  }
  /// The same, leaving this handle empty.
  template <class F>
  void onComplete(F callback) && {
    detail::FutureCore& core = *state();
    core.addCallback(detail::continuation([state = std::move(state_), callback = std::move(callback)]() mutable {
      if constexpr (std::is_invocable_v<F&, Result<T>>) {
        static_assert(!detail::kIsTask<std::invoke_result_t<F&, Result<T>>>,
                      "a callback cannot be a coroutine: co_await the Future in a Task and spawn that");
        callback(state->take());
      } else {
        Result<T> outcome = state->take();
        callback(outcome);
      }
    }));
  }

  /// A Future of what `next(value)` returns, or of its outcome if that is a Future. An Error skips `next`.
  template <class F>
  auto then(F next) const& {
    return Future(*this).then(std::move(next));
  }
  /// A Future of what `next(value)` returns, or of its outcome if that is a Future. An Error skips `next`.
  template <class F>
  auto then(F next) &&;

  /// Has it cancelled, as a handler's asks are, when the message now being handled is.
  void inheritCancellation() const { detail::inheritCancellation(state()); }

  /// Yields the value or throws Error.
  auto operator co_await() const& { return detail::FutureAwaiter<T, false>{state().get()}; }
  /// Yields the value or throws Error.
  auto operator co_await() && { return detail::FutureAwaiter<T, true>{state().get()}; }

  /// For Baton's own use.
  [[nodiscard]] const std::shared_ptr<detail::FutureState<T>>& state() const {
    if (!state_) throw Error(ErrorCode::invalidArgument, "this Future is empty: it was moved from or never assigned");
    return state_;
  }

 private:
  std::shared_ptr<detail::FutureState<T>> state_;
};

/// The producing side of a Future. Thread-safe; the first outcome wins. Destroyed without one, it gives `stopped`.
template <class T>
class Promise {
 public:
  /// Callbacks that belong to no endpoint will run on the threads of `env`.
  explicit Promise(RpcEnv& env) : Promise(std::make_shared<detail::PromiseSource>(detail::executorOf(env))) {}
  /// For Baton's own use.
  explicit Promise(std::shared_ptr<detail::PromiseSource> source)
      : state_(std::make_shared<detail::FutureState<T>>()), source_(source.get()) {
    state_->source = std::move(source);
  }
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&& other) noexcept {
    state_.swap(other.state_);
    std::swap(source_, other.source_);
    return *this;
  }
  ~Promise() {
    if (!state_) return;
    if (!state_->done()) state_->fail({ErrorCode::stopped, "the work was stopped before it had an outcome"});
    source_->finish();
  }

  [[nodiscard]] Future<T> future() const {
    if (handedOut_++ > 0) state_->observed.store(true, std::memory_order_relaxed);
    return Future<T>(state_);
  }
  /// Gives the outcome: a value, `failure(...)`, or `{}` for success without a value.
  void complete(Result<T> outcome) const {
    const auto state = state_;  // A waiter may destroy this Promise as soon as it wakes.
    source_->finish();
    state->complete(std::move(outcome));
  }
  /// Makes `Future::cancel` call `handler`, on its thread, in place of ending the Future. It has to `complete` soon.
  void onCancel(Function<void()> handler) const { source_->onCancel(std::move(handler)); }
  /// Calls `handler` when an endpoint is about to block on the Future, or on a `whenAll` of it, so that work which was
  /// to run as that endpoint's code can move. Set it before sharing the Future. It must not hold the Promise.
  void onBlocked(Function<void(const Executor& waiter)> handler) const { source_->onBlocked(std::move(handler)); }

 private:
  /// Counts across moves and threads.
  struct Count : std::atomic<unsigned> {
    Count() : std::atomic<unsigned>(0) {}
    Count(Count&& other) noexcept : std::atomic<unsigned>(other.load()) {}
  };

  std::shared_ptr<detail::FutureState<T>> state_;
  detail::PromiseSource* source_;
  mutable Count handedOut_;
};

namespace detail {

/// Completes `promise` with what `work()` returns or throws.
template <class T, class F>
void completeFrom(const Promise<T>& promise, F&& work) {
  try {
    if constexpr (std::is_void_v<T>) {
      work();
      promise.complete({});
    } else {
      promise.complete(work());
    }
  } catch (...) {
    promise.complete(failure(currentError(ErrorCode::remote)));
  }
}

/// Cancelling `promise`'s Future cancels `upstream`, whose outcome then completes it.
template <class T>
void forwardCancel(const Promise<T>& promise, std::weak_ptr<FutureCore> upstream) {
  promise.onCancel([upstream = std::move(upstream)] {
    if (const auto state = upstream.lock()) state->cancel(ErrorCode::cancelled);
  });
}

template <class T, class F>
auto applyTo(F& next, Result<T>&& outcome) {
  if constexpr (std::is_void_v<T>) {
    orThrow(std::move(outcome));
    return next();
  } else {
    return next(orThrow(std::move(outcome)));
  }
}

template <class R>
struct Unwrapped {
  using Value = R;
};
template <IsFuture R>
struct Unwrapped<R> {
  using Value = typename R::Value;
};

}  // namespace detail

template <class T>
template <class F>
auto Future<T>::then(F next) && {
  using Returned = decltype(detail::applyTo(next, std::declval<Result<T>>()));
  using U = typename detail::Unwrapped<Returned>::Value;
  static_assert(!detail::kIsTask<Returned>, "then() cannot take a coroutine: co_await the Future in a Task instead");
  auto source = detail::PromiseSource::following(state().get());
  source->needCurrentEndpoint();
  Promise<U> promise(std::move(source));
  Future<U> chained = promise.future();
  detail::forwardCancel(promise, state_);
  std::move(*this).onComplete([promise = std::move(promise), next = std::move(next)](Result<T> outcome) mutable {
    if constexpr (detail::IsFuture<Returned>) {
      try {
        const auto inner = detail::applyTo(next, std::move(outcome)).state();
        detail::forwardCancel(promise, inner);
        inner->expectLater();
        inner->addInternal(
            detail::continuation([inner, promise = std::move(promise)] { promise.complete(inner->take()); }));
      } catch (...) {
        promise.complete(failure(currentError(ErrorCode::remote)));
      }
    } else {
      detail::completeFrom(promise, [&] { return detail::applyTo(next, std::move(outcome)); });
    }
  });
  return chained;
}

}  // namespace baton
