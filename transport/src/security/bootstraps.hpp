#pragma once

#include <baton/transport/frame.hpp>
#include <baton/transport/security.hpp>

#include <optional>

#include "security/buffered_stream.hpp"
#include "security/spark_handshake.hpp"
#include "security/tls_stream.hpp"

namespace baton::transport {

/// What the bootstraps of one RpcEnv share. Immutable.
struct Credentials {
  explicit Credentials(SecuritySettings given) : settings(std::move(given)), tls(settings.secret, settings.tls) {}

  SecuritySettings settings;
  TlsContext tls;
};

/// What both sides do: TLS, then one of Spark's handshakes, each if it is called for. The steps throw Error.
class SecureBootstrap : public Bootstrap {
 public:
  Result<BootstrapStep> advance(std::unique_ptr<Stream>& stream, Caller& caller) final;

 protected:
  explicit SecureBootstrap(std::shared_ptr<const Credentials> credentials) : credentials_(std::move(credentials)) {}

  /// True once the peer is authenticated, false while it needs input.
  virtual bool authenticate(std::unique_ptr<Stream>& stream, Caller& caller) = 0;
  /// Whether a refusal waits for the peer to hang up.
  [[nodiscard]] virtual bool lingers() const { return false; }

  [[nodiscard]] const SecuritySettings& settings() const { return credentials_->settings; }
  [[nodiscard]] const TlsContext& tlsContext() const { return credentials_->tls; }

  /// The bytes as they travel, below any encryption.
  [[nodiscard]] BufferedStream& wire() const { return *wire_; }
  /// Puts TLS over `stream`.
  TlsStream& startTls(std::unique_ptr<Stream>& stream, TlsSession session) const;
  /// The next frame, once all of it has come. One that is longer than `limit` is refused.
  static std::optional<Frame> receiveFrame(BufferedStream& from, std::size_t limit);
  static void sendFrame(BufferedStream& to, const Frame& frame);

 private:
  /// Closing with input unread resets the connection, and the peer might never see why it was refused.
  Result<BootstrapStep> linger();

  std::shared_ptr<const Credentials> credentials_;
  BufferedStream* wire_ = nullptr;
  bool authenticated_ = false;
  std::optional<Error> refusal_;
  std::size_t discarded_ = 0;
};

std::unique_ptr<Bootstrap> makeClientBootstrap(std::shared_ptr<const Credentials> credentials, std::string host);
std::unique_ptr<Bootstrap> makeServerBootstrap(std::shared_ptr<const Credentials> credentials);

}  // namespace baton::transport
