#pragma once

#include <baton/transport/security.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace baton::transport {

/// The first byte of a request in Spark's SASL handshake.
inline constexpr std::uint8_t kSaslTag = 0xEA;
/// The first byte of both messages of Spark's AES engine.
inline constexpr std::uint8_t kAuthEngineTag = 0xFB;
inline constexpr std::size_t kLongestAppId = 256;

/// One side of one of Spark's secret handshakes, as the bodies of RPC requests and responses.
class SparkHandshake {
 public:
  virtual ~SparkHandshake() = default;

  /// Takes the peer's body, which is empty for a client's first call, and gives the next one to send. Throws Error.
  virtual std::string exchange(std::string_view received) = 0;
  /// Whether the peer has proved that it has the secret. A server still sends its last body; a client has none.
  [[nodiscard]] virtual bool complete() const = 0;
  /// Once complete, puts the cipher that was agreed, if any, over `stream`.
  virtual void protect(std::unique_ptr<Stream>& /*stream*/) {}
};

/// The settings outlive the handshakes made from them.
std::unique_ptr<SparkHandshake> saslClient(const SecuritySettings& settings);
std::unique_ptr<SparkHandshake> saslServer(const SecuritySettings& settings, std::string appId);
std::unique_ptr<SparkHandshake> authEngineClient(const SecuritySettings& settings);
std::unique_ptr<SparkHandshake> authEngineServer(const SecuritySettings& settings, std::string appId);

/// Starts Cyrus SASL, once for the process. Throws Error if it lacks the mechanism that Spark uses.
void loadSasl();

}  // namespace baton::transport
