#include "security/crypto.hpp"

#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <system_error>

namespace baton::transport {
namespace {

using KeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
constexpr std::size_t kX25519Size = 32;

int lengthOf(std::string_view bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

void startOpenSsl() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

std::string takeOpenSslReason() {
  // The first error is the cause. Later ones only name the layers that it passed through.
  const unsigned long cause = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(cause)) return std::generic_category().message(ERR_GET_REASON(cause));
  const char* reason = ERR_reason_error_string(cause);
  return reason != nullptr ? reason : "OpenSSL gave no reason";
}

void requireOpenSsl(bool succeeded) {
  if (!succeeded) throw Error(ErrorCode::io, "OpenSSL failed: " + takeOpenSslReason());
}

std::string randomBytes(std::size_t size) {
  startOpenSsl();
  std::string bytes(size, '\0');
  requireOpenSsl(RAND_priv_bytes(toOctets(bytes.data()), lengthOf(bytes)) == 1);
  return bytes;
}

std::string deriveKey(std::string_view secret, std::string_view salt, std::string_view info, std::size_t size) {
  std::string key(size, '\0');
  const KeyContext hkdf(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr));
  requireOpenSsl(hkdf && EVP_PKEY_derive_init(hkdf.get()) == 1 &&
                 EVP_PKEY_CTX_set_hkdf_md(hkdf.get(), EVP_sha256()) == 1 &&
                 EVP_PKEY_CTX_set1_hkdf_key(hkdf.get(), asOctets(secret), lengthOf(secret)) == 1 &&
                 EVP_PKEY_CTX_set1_hkdf_salt(hkdf.get(), asOctets(salt), lengthOf(salt)) == 1 &&
                 EVP_PKEY_CTX_add1_hkdf_info(hkdf.get(), asOctets(info), lengthOf(info)) == 1 &&
                 EVP_PKEY_derive(hkdf.get(), toOctets(key.data()), &size) == 1);
  return key;
}

AesCipher::AesCipher(Mode mode, std::string_view key, std::string_view iv) : context_(EVP_CIPHER_CTX_new()) {
  const bool wide = key.size() == 32;
  const EVP_CIPHER* cipher = mode == Mode::ctr ? (wide ? EVP_aes_256_ctr() : EVP_aes_128_ctr())
                                               : (wide ? EVP_aes_256_gcm() : EVP_aes_128_gcm());
  requireOpenSsl(context_ &&
                 EVP_CipherInit_ex(get(), cipher, nullptr, asOctets(key), asOctets(iv), mode != Mode::openGcm) == 1);
}

void AesCipher::update(std::string_view in, char* out) {
  int written = 0;
  requireOpenSsl(in.empty() || EVP_CipherUpdate(get(), toOctets(out), &written, asOctets(in), lengthOf(in)) == 1);
}

std::string sealGcm(std::string_view key, std::string_view nonce, std::string_view associated, std::string_view plain) {
  AesCipher cipher(AesCipher::Mode::sealGcm, key, nonce);
  std::string sealed(plain.size() + kGcmTagSize, '\0');
  cipher.update(associated, nullptr);
  cipher.update(plain, sealed.data());
  char* tag = &sealed[plain.size()];
  int none = 0;
  requireOpenSsl(EVP_CipherFinal_ex(cipher.get(), toOctets(tag), &none) == 1 &&
                 EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, kGcmTagSize, tag) == 1);
  return sealed;
}

std::optional<std::string> openGcm(std::string_view key, std::string_view nonce, std::string_view associated,
                                   std::string_view sealed) {
  if (sealed.size() < kGcmTagSize) return std::nullopt;
  AesCipher cipher(AesCipher::Mode::openGcm, key, nonce);
  std::string plain(sealed.size() - kGcmTagSize, '\0');
  std::string tag(sealed.substr(plain.size()));
  cipher.update(associated, nullptr);
  cipher.update(sealed.substr(0, plain.size()), plain.data());
  requireOpenSsl(EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_SET_TAG, kGcmTagSize, tag.data()) == 1);
  int none = 0;
  if (EVP_CipherFinal_ex(cipher.get(), toOctets(tag.data()), &none) != 1) return std::nullopt;
  return plain;
}

EphemeralKey::EphemeralKey() : pair_(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519")) {
  requireOpenSsl(pair_ != nullptr);
}

std::string EphemeralKey::publicKey() const {
  std::string key(kX25519Size, '\0');
  std::size_t size = key.size();
  requireOpenSsl(EVP_PKEY_get_raw_public_key(pair_.get(), toOctets(key.data()), &size) == 1);
  return key;
}

std::string EphemeralKey::agree(std::string_view peerKey) const {
  const Owned<EVP_PKEY, EVP_PKEY_free> peer(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, asOctets(peerKey), peerKey.size()));
  const KeyContext exchange(EVP_PKEY_CTX_new(pair_.get(), nullptr));
  std::string shared(kX25519Size, '\0');
  std::size_t size = shared.size();
  requireOpenSsl(peer && exchange && EVP_PKEY_derive_init(exchange.get()) == 1 &&
                 EVP_PKEY_derive_set_peer(exchange.get(), peer.get()) == 1 &&
                 EVP_PKEY_derive(exchange.get(), toOctets(shared.data()), &size) == 1);
  return shared;
}

}  // namespace baton::transport
