#pragma once

#include <baton/rpc/rpc_endpoint.hpp>
#include <baton/rpc/stats.hpp>

namespace baton::detail {

class EnvCore;

struct CheckExistence {
  static constexpr const char* kName = "baton.CheckExistence";
  using Reply = bool;
  std::string name;
};

/// Fails, with the reason, when the endpoint has stopped or is not there. It never succeeds.
struct WatchEndpoint {
  static constexpr const char* kName = "baton.WatchEndpoint";
  using Reply = void;
  std::string name;
};

struct Ping {
  static constexpr const char* kName = "baton.Ping";
  using Reply = void;
};

struct GetStats {
  static constexpr const char* kName = "baton.GetStats";
  using Reply = RpcStats;
};

/// The Error of an ask to a verifier without the words that name that ask, which the user never made.
Error withoutContext(const Error& error);

/// The endpoint that every RpcEnv has, which answers questions about the others.
class RpcEndpointVerifier final : public RpcEndpoint {
 public:
  static constexpr const char* kName = "endpoint-verifier";

  explicit RpcEndpointVerifier(EnvCore& env);

  /// The verifier of the RpcEnv that `ref` leads to.
  static RpcEndpointRef beside(const RpcEndpointRef& ref) { return RpcEndpointRef(ref.route().sibling(kName, 0)); }
};

}  // namespace baton::detail
