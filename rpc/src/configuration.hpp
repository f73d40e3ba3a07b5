#pragma once

#include <baton/rpc/rpc_env_config.hpp>
#include <baton/transport/transport_context.hpp>

namespace baton::detail {

/// `config`, if an RpcEnv can work with it. Otherwise throws Error with `invalidArgument`, naming the setting.
RpcEnvConfig checked(RpcEnvConfig config);

/// The part of `config` that connections need. Throws Error if its secret or certificates cannot serve.
std::shared_ptr<transport::TransportContext> makeTransport(const RpcEnvConfig& config);

}  // namespace baton::detail
