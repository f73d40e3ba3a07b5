#pragma once

#include <baton/base/function.hpp>
#include <baton/rpc/detail/job.hpp>

namespace baton {

namespace detail {
class Call;
class Inbox;
}  // namespace detail

/// A place where callbacks run: an endpoint, as its own code, or an RpcEnv's threads. Thread-safe.
class Executor : public std::enable_shared_from_this<Executor> {
 public:
  virtual ~Executor() = default;

  /// Runs `callback` later. An endpoint that has stopped destroys it instead; an RpcEnv that has ended runs it at once.
  void post(Function<void()> callback);
  /// `post` without the allocation.
  virtual void enqueue(detail::JobPtr job) = 0;
};

namespace detail {

/// On whose behalf the current thread runs.
struct Scope {
  Inbox* inbox = nullptr;  ///< The endpoint whose code this is.
  Call* call = nullptr;    ///< The message being handled.
  bool mayWaitForRoom = true;
  bool awaitWaits = false;  ///< `co_await` waits on this thread instead of suspending.
};

/// Sets the thread's Scope for a while.
class ScopeGuard {
 public:
  explicit ScopeGuard(const Scope& scope);
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
  ~ScopeGuard();

 private:
  Scope outer_;
};

}  // namespace detail

/// While one lives, the thread acts for no endpoint: asks inherit nothing and never wait for room, and callbacks that
/// it registers run on the RpcEnv's threads. For libraries whose work goes on while the calling endpoint waits for it.
class DetachedScope {
 private:
  detail::ScopeGuard guard_{{.mayWaitForRoom = false}};
};

}  // namespace baton
