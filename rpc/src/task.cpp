#include <baton/rpc/task.hpp>

#include "inbox.hpp"
#include "scope.hpp"

namespace baton::detail {

TaskCore::~TaskCore() {
  if (owner_ != nullptr) owner_->removeTask(*this);
}

void TaskCore::startAsRoot(Function<void()> report) {
  report_ = std::move(report);
  owner_ = currentScope().inbox;
  if (owner_ != nullptr) owner_->addTask(*this);
  self_.resume();
}

bool TaskCore::reportIfRoot() noexcept {
  if (!report_) return false;
  report_();
  return true;
}

void runWaiting(const Function<void()>& body) {
  Scope scope = currentScope();
  scope.awaitWaits = true;
  const ScopeGuard guard(scope);
  body();
}

}  // namespace baton::detail
