#pragma once

#include <baton/base/result.hpp>
#include <baton/base/spin_lock.hpp>
#include <baton/rpc/executor.hpp>

#include <coroutine>
#include <optional>

namespace baton {
class InputArchive;
}  // namespace baton

namespace baton::detail {

class FutureCore;
class Reactor;

/// Whatever will complete a Future.
class FutureSource {
 public:
  virtual ~FutureSource() = default;

  /// Sees to it that `future` completes soon, as a rule with `reason`.
  virtual void cancel(FutureCore& future, ErrorCode reason) = 0;
  /// The Dispatcher, which runs the callbacks that belong to no endpoint. If null, they run where the Future completes.
  [[nodiscard]] virtual Executor* executor() const = 0;
  /// The loop on which the outcome will arrive, for a waiter to drive.
  [[nodiscard]] virtual Reactor* reactor() const { return nullptr; }
  /// The endpoint that has to run first, for finding deadlocks.
  [[nodiscard]] virtual std::shared_ptr<Inbox> needs() const { return nullptr; }
  /// The endpoint `waiter` is about to block until the outcome comes.
  virtual void awaitedBy(const Executor& /*waiter*/) {}
};

/// Work that waits for a Future, and then runs in the Scope that it was made in.
class Continuation : public Job {
 public:
  void run() final;

 protected:
  virtual void resume() = 0;

 private:
  friend class FutureCore;
  std::shared_ptr<Executor> endpoint_;
  std::shared_ptr<Call> call_;
  bool internal_ = false;
};

/// The part of a Future's state that does not depend on its type.
class FutureCore {
 public:
  FutureCore() = default;
  FutureCore(const FutureCore&) = delete;
  FutureCore& operator=(const FutureCore&) = delete;
  virtual ~FutureCore();

  [[nodiscard]] bool done() const { return done_.load(std::memory_order_acquire); }
  /// Of those who complete it, the first wins.
  virtual void fail(Error error) = 0;
  /// Completes an ask from its reply, or throws.
  virtual void decodeReply(InputArchive& /*archive*/) {}

  void wait();
  void cancel(ErrorCode reason);
  /// Has the outcome read promptly although no thread waits for it.
  void expectLater() const;
  /// Runs `continuation` as a callback of the current endpoint, or of the RpcEnv.
  void addCallback(std::unique_ptr<Continuation> continuation);
  /// Runs `continuation`, which is Baton's own brief code, where the Future completes.
  void addInternal(std::unique_ptr<Continuation> continuation);
  /// For `co_await`: false if the coroutine goes on at once.
  bool suspend(std::coroutine_handle<> coroutine);

  std::shared_ptr<FutureSource> source;  ///< Set before the state is shared.
  std::uint64_t ticket = 0;              ///< The source's own name for it.
  std::atomic<bool> observed{false};     ///< More than one reader may want the value, so none may move it out.
  std::atomic<bool> started{false};      ///< A local ask's handler has begun.

 protected:
  bool claim() { return !claimed_.exchange(true, std::memory_order_acq_rel); }
  void publish();

 private:
  void add(std::unique_ptr<Continuation> continuation);
  void dispatch(Continuation* continuation) const;

  std::atomic<bool> claimed_{false};
  std::atomic<bool> done_{false};
  SpinLock lock_;
  Job* first_ = nullptr;
  Job* last_ = nullptr;
};

template <class T>
class FutureState : public FutureCore {
 public:
  void fail(Error error) final { complete(failure(std::move(error))); }

  template <class... Args>
  void complete(Args&&... args) {
    if (!claim()) return;
    result_.emplace(std::forward<Args>(args)...);
    publish();
  }

  /// The outcome, moved out unless somebody else may read it.
  Result<T> take() {
    if constexpr (std::is_copy_constructible_v<Result<T>>) {
      if (observed.load(std::memory_order_relaxed)) return outcome();
    }
    return std::move(outcome());
  }

  /// Only once `done()`.
  Result<T>& outcome() { return *result_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  std::optional<Result<T>> result_;
};

template <class F>
class CallableContinuation final : public Continuation {
 public:
  explicit CallableContinuation(F&& callable) : callable_(std::move(callable)) {}

 private:
  void resume() override { callable_(); }
  F callable_;
};

template <class F>
std::unique_ptr<Continuation> continuation(F callable) {
  return std::make_unique<CallableContinuation<F>>(std::move(callable));
}

/// The source of a Future that a Promise completes.
class PromiseSource final : public FutureSource {
 public:
  explicit PromiseSource(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}
  /// For a Future made from `upstream`, which is null if there is none.
  static std::shared_ptr<PromiseSource> following(const FutureCore* upstream);

  void onCancel(Function<void()> handler);
  /// Before the Future is shared.
  void onBlocked(Function<void(const Executor&)> handler) { onBlocked_ = std::move(handler); }
  /// Notes that `endpoint` has to run for the Promise to be kept.
  void need(const std::shared_ptr<Inbox>& endpoint) { needs_ = endpoint; }
  /// Notes that the current endpoint, if there is one, has to run for the Promise to be kept.
  void needCurrentEndpoint();
  /// Lets go of the handler, which may hold the Promise.
  void finish();

  void cancel(FutureCore& future, ErrorCode reason) override;
  [[nodiscard]] Executor* executor() const override { return executor_.get(); }
  [[nodiscard]] Reactor* reactor() const override { return reactor_; }
  [[nodiscard]] std::shared_ptr<Inbox> needs() const override { return needs_.lock(); }
  void awaitedBy(const Executor& waiter) override {
    if (onBlocked_) onBlocked_(waiter);
  }

 private:
  std::shared_ptr<Executor> executor_;
  Reactor* reactor_ = nullptr;  // Kept alive by executor_.
  std::weak_ptr<Inbox> needs_;
  SpinLock lock_;
  Function<void()> onCancel_;
  Function<void(const Executor&)> onBlocked_;
  bool cancelled_ = false;
  bool finished_ = false;
};

/// Has `future` cancelled when the message being handled is.
void inheritCancellation(const std::shared_ptr<FutureCore>& future);

}  // namespace baton::detail
