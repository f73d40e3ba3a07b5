#pragma once

#include <baton/base/error.hpp>

#include <openssl/evp.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Thin forms of OpenSSL's primitives over strings of bytes. They throw Error if OpenSSL cannot do its work.
namespace baton::transport {

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};
/// Owns an object of a C library, which `release` frees.
template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

inline const unsigned char* asOctets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline unsigned char* toOctets(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

/// A peer is not accepted, or has not accepted this side.
inline Error refusal(const std::string& reason) { return {ErrorCode::unauthenticated, reason}; }

/// Comes before any other use. An RpcEnv that its own handler destroys ends on a thread that the process's exit does
/// not wait for, and only OpenSSL's first user can turn off its clean-up at exit.
void startOpenSsl();
/// The cause of this thread's OpenSSL failure, which is then forgotten.
std::string takeOpenSslReason();
/// Throws OpenSSL's reason unless a call `succeeded`.
void requireOpenSsl(bool succeeded);

std::string randomBytes(std::size_t size);
/// HKDF with SHA-256.
std::string deriveKey(std::string_view secret, std::string_view salt, std::string_view info, std::size_t size);

inline constexpr std::size_t kGcmNonceSize = 12;
inline constexpr std::size_t kGcmTagSize = 16;
/// The ciphertext and its tag. The key has 16 or 32 bytes.
std::string sealGcm(std::string_view key, std::string_view nonce, std::string_view associated, std::string_view plain);
/// Undoes `sealGcm`, or gives nothing if any input differs.
std::optional<std::string> openGcm(std::string_view key, std::string_view nonce, std::string_view associated,
                                   std::string_view sealed);

/// One direction of AES. The key has 16 or 32 bytes.
class AesCipher {
 public:
  enum class Mode : std::uint8_t { ctr, sealGcm, openGcm };

  AesCipher(Mode mode, std::string_view key, std::string_view iv);
  /// Transforms the next bytes into as many at `out`. With a null `out` they are GCM's associated data.
  void update(std::string_view in, char* out);
  [[nodiscard]] EVP_CIPHER_CTX* get() const { return context_.get(); }

 private:
  Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context_;
};

/// A new X25519 key pair.
class EphemeralKey {
 public:
  EphemeralKey();
  [[nodiscard]] std::string publicKey() const;
  /// The secret shared with the owner of `peerKey`.
  [[nodiscard]] std::string agree(std::string_view peerKey) const;

 private:
  Owned<EVP_PKEY, EVP_PKEY_free> pair_;
};

}  // namespace baton::transport
