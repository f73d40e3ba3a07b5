#pragma once

#include <baton/rpc/rpc_env.hpp>

#include "command.hpp"

namespace baton::cli {

/// What the flags that servers and clients share have said.
struct CommonFlags {
  /// The settings of an RpcEnv called `name`. Reads the secret, or throws.
  [[nodiscard]] RpcEnvConfig config(const std::string& name) const;

  RpcEnvConfig settings{};
  std::optional<std::string> secretFile{};
  std::optional<Duration> timeout{};
  bool tcpOnly = false;
  bool json = false;
  std::optional<RpcAddress> metrics{};  ///< Of a server.
  RpcAddress peer{};                    ///< Of a client.
};

/// Declares the common flags, and a server's `--host` and `--port`.
void addServerFlags(const Command& command, CommonFlags& flags, int defaultPort);
/// Declares the common flags, and a client's first argument, HOST:PORT.
void addClientFlags(const Command& command, CommonFlags& flags);

/// Prints "listening on H:P", and serves until SIGINT or SIGTERM has been followed by a drain.
int serveUntilSignal(RpcEnv& env, const CommonFlags& flags);

}  // namespace baton::cli
