#pragma once

#include <baton/base/result.hpp>

#include <cstdint>
#include <filesystem>
#include <string>

namespace baton {

/// The fewest bytes that a secret may have.
inline constexpr std::size_t kShortestSecret = 16;
/// The most bytes that a secret may have.
inline constexpr std::size_t kLongestSecret = 4096;

/// A new secret: 256 random bits as hexadecimal digits.
std::string generateSecret();

/// The secret in a file or pipe, without the line endings after it. One that is empty, too short or too long is
/// refused.
Result<std::string> readSecretFile(const std::filesystem::path& path);

/// Mutual TLS with certificates: paths of PEM files.
struct TlsOptions {
  std::filesystem::path certificate{};  ///< This side's certificate, then any intermediate ones.
  std::filesystem::path key{};          ///< Its private key, not encrypted.
  std::filesystem::path ca{};           ///< The authorities whose certificates are accepted. No others are.
};

/// The values of `spark.network.crypto.cipher`.
enum class SparkCipher : std::uint8_t {
  ctr,  ///< AES/CTR/NoPadding, Spark's default, which does not detect changed bytes.
  gcm,  ///< AES/GCM/NoPadding.
};

/// Details of Spark's own secret handshakes, used where `RpcEnvConfig::sparkAuth` is set. Spark does not negotiate the
/// cipher or the engine version, so they must match its settings.
struct SparkAuthOptions {
  /// The application to speak for. If set, every connection that this side opens uses Spark's handshakes, not the key.
  std::string appId{};
  /// `spark.network.crypto.enabled`: use the AES engine and refuse plain SASL. A server otherwise accepts both.
  bool encrypt = false;
  /// `spark.network.crypto.cipher`.
  SparkCipher cipher = SparkCipher::ctr;
  /// `spark.network.crypto.authEngineVersion`: 1 or 2.
  int engineVersion = 1;
};

}  // namespace baton
