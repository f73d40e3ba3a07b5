// The handshake of spark.network.crypto.enabled: each side sends an X25519 key, sealed under the secret.
#include "security/crypto.hpp"
#include "security/spark_ciphers.hpp"
#include "security/spark_handshake.hpp"

namespace baton::transport {
namespace {

class AuthEngine final : public SparkHandshake {
 public:
  AuthEngine(const SecuritySettings& settings, std::string appId, bool serving)
      : settings_(settings), appId_(std::move(appId)), serving_(serving) {}

  std::string exchange(std::string_view received) override {
    if (!serving_ && transcript_.empty()) return sealOwnKey();
    shared_ = ownKey_.agree(openPeerKey(received));
    return serving_ ? sealOwnKey() : "";
  }

  [[nodiscard]] bool complete() const override { return !shared_.empty(); }

  void protect(std::unique_ptr<Stream>& stream) override {
    const SparkAuthOptions& options = settings_.sparkAuthOptions;
    // Version 1 uses all 32 bytes of the exchange as they are.
    const std::string key = options.engineVersion == 1 ? shared_ : sessionValue("derivedKey");
    if (options.cipher == SparkCipher::gcm) {
      stream = sparkGcmStream(std::move(stream), key);
      return;
    }
    // Spark names the two directions as its client sees them.
    const std::string toClient = sessionValue("inputIv");
    const std::string toServer = sessionValue("outputIv");
    stream = sparkCtrStream(std::move(stream), key, serving_ ? toServer : toClient, serving_ ? toClient : toServer);
  }

 private:
  static constexpr std::size_t kValueSize = 16;

  [[nodiscard]] std::string sessionValue(std::string_view label) const {
    return deriveKey(shared_, transcript_, label, kValueSize);
  }

  /// What ties a message to the application and to the messages before it.
  [[nodiscard]] std::string bindingOf(std::string_view salt) const { return appId_ + std::string(salt) + transcript_; }

  [[nodiscard]] std::string wrappingKey(std::string_view salt) const {
    return deriveKey(settings_.secret, salt, bindingOf(salt), kValueSize);
  }

  std::string record(std::string_view salt, std::string_view sealed) {
    std::string message = SparkWriter().u8(kAuthEngineTag).bytes(appId_).bytes(salt).bytes(sealed).take();
    transcript_ += message;
    return message;
  }

  std::string sealOwnKey() {
    const std::string salt = randomBytes(kValueSize);
    const std::string nonce = randomBytes(kGcmNonceSize);
    return record(salt, nonce + sealGcm(wrappingKey(salt), nonce, bindingOf(salt), ownKey_.publicKey()));
  }

  std::string openPeerKey(std::string_view message) {
    SparkReader in(message);
    if (in.u8() != kAuthEngineTag || in.bytes() != appId_)
      throw refusal("the peer did not answer Spark's AES handshake");
    const std::string_view salt = in.bytes();
    const std::string_view sealed = in.bytes();
    if (salt.size() != kValueSize || sealed.size() < kGcmNonceSize) throw refusal("Spark's AES handshake is malformed");
    auto key =
        openGcm(wrappingKey(salt), sealed.substr(0, kGcmNonceSize), bindingOf(salt), sealed.substr(kGcmNonceSize));
    if (!key) throw refusal("the two sides have different secrets");
    record(salt, sealed);
    return std::move(*key);
  }

  const SecuritySettings& settings_;
  std::string appId_;
  bool serving_;
  EphemeralKey ownKey_;
  std::string transcript_;
  std::string shared_;
};

}  // namespace

std::unique_ptr<SparkHandshake> authEngineClient(const SecuritySettings& settings) {
  return std::make_unique<AuthEngine>(settings, settings.sparkAuthOptions.appId, false);
}

std::unique_ptr<SparkHandshake> authEngineServer(const SecuritySettings& settings, std::string appId) {
  return std::make_unique<AuthEngine>(settings, std::move(appId), true);
}

}  // namespace baton::transport
