#pragma once

#include <baton/rpc/executor.hpp>

namespace baton::detail {

/// On whose behalf this thread runs now.
const Scope& currentScope();

/// The current endpoint, or else `otherwise`.
std::shared_ptr<Executor> currentExecutorOr(Executor& otherwise);

}  // namespace baton::detail
