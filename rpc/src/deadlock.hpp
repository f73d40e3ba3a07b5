#pragma once

#include <baton/rpc/detail/future_state.hpp>

namespace baton::detail {

/// What a serial endpoint's blocked code waits for. Guarded by `EnvCore::waitsMutex`.
struct WaitEdge {
  const FutureCore* awaited = nullptr;  ///< Null while it is not blocked.
  std::shared_ptr<Inbox> needs;
  const FutureCore* serving = nullptr;  ///< The local ask that the blocked code is handling.
};

/// Notes, while it lives, that the current endpoint waits for `future`. If that closes a cycle of endpoints of one
/// RpcEnv, it fails `future` with `deadlock` instead.
class DeadlockCheck {
 public:
  explicit DeadlockCheck(FutureCore& future);
  DeadlockCheck(const DeadlockCheck&) = delete;
  DeadlockCheck& operator=(const DeadlockCheck&) = delete;
  ~DeadlockCheck();

 private:
  Inbox* waiter_ = nullptr;
};

}  // namespace baton::detail
