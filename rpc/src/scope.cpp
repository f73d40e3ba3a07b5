#include "scope.hpp"

#include "inbox.hpp"

namespace baton {
namespace detail {
namespace {

thread_local constinit Scope threadScope;

}  // namespace

const Scope& currentScope() { return threadScope; }

ScopeGuard::ScopeGuard(const Scope& scope) : outer_(std::exchange(threadScope, scope)) {}

ScopeGuard::~ScopeGuard() { threadScope = outer_; }

std::shared_ptr<Executor> currentExecutorOr(Executor& otherwise) {
  return (threadScope.inbox != nullptr ? *threadScope.inbox : otherwise).shared_from_this();
}

}  // namespace detail

void Executor::post(Function<void()> callback) { enqueue(detail::makeJob(std::move(callback))); }

}  // namespace baton
