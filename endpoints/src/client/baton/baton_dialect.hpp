#pragma once

#include <baton/rpc/rpc_env.hpp>

#include "client/dialect.hpp"

namespace baton::blocks {

/// Talks to the BlockTransferEndpoint `endpointName` at `peer`, over the bulk lane.
std::shared_ptr<Dialect> makeBatonDialect(const std::shared_ptr<RpcEnv>& env, const RpcAddress& peer,
                                          const std::string& endpointName);

}  // namespace baton::blocks
