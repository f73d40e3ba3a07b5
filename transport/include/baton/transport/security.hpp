#pragma once

#include <baton/transport/bootstrap.hpp>
#include <baton/transport/security_options.hpp>

namespace baton::transport {

/// The parts of RpcEnvConfig that protect connections.
struct SecuritySettings {
  std::string secret{};
  TlsOptions tls = TlsOptions();
  bool sparkAuth = false;
  SparkAuthOptions sparkAuthOptions = SparkAuthOptions();
};

/// Makes the Bootstraps of one RpcEnv. Thread-safe.
class Security {
 public:
  /// Null when the settings ask for no protection. Fails with `invalidArgument` when they cannot work.
  static Result<std::shared_ptr<const Security>> create(const SecuritySettings& settings);

  virtual ~Security() = default;

  /// For a connection to `peer`, as the user named it.
  [[nodiscard]] virtual std::unique_ptr<Bootstrap> clientBootstrap(const RpcAddress& peer) const = 0;
  /// For an accepted connection.
  [[nodiscard]] virtual std::unique_ptr<Bootstrap> serverBootstrap() const = 0;
};

/// For a server without Security. If a client's `firstBytes` begin TLS, tells it that there is none and throws Error.
void refuseTls(Stream& client, std::string_view firstBytes);

}  // namespace baton::transport
