#pragma once

#include <baton/transport/address.hpp>

#include "client/dialect.hpp"

namespace baton {
class RpcEnv;
}  // namespace baton

namespace baton::spark {

/// The block protocol of a Spark executor or shuffle service. It keeps idle connections for as long as it lives.
/// Only a shuffle service looks at the ids of the application and the executor.
std::shared_ptr<blocks::Dialect> makeDialect(std::shared_ptr<RpcEnv> env, RpcAddress peer, std::string appId,
                                             std::string execId);

}  // namespace baton::spark
