#pragma once

#include "security/encrypted_stream.hpp"
#include "security/tls_context.hpp"

namespace baton::transport {

/// TLS 1.3 over another Stream. OpenSSL never touches the socket: it reads and writes the batches in memory.
class TlsStream final : public EncryptedStream {
 public:
  /// RFC 8446 allows about 2^24.5 full records under one AES-GCM key.
  static constexpr std::uint32_t kRecordsPerKey = 1U << 23;
  /// How a server without protection answers a ClientHello.
  static constexpr int kUnprotectedAlert = SSL_AD_INSUFFICIENT_SECURITY;

  TlsStream(std::unique_ptr<Stream> lower, std::shared_ptr<const TlsContext> context, TlsSession session,
            std::uint32_t recordsPerKey = kRecordsPerKey);

  /// For TlsContext to own.
  static BIO_METHOD* newBioMethod();

  /// Goes on with the handshake: true once it has ended. Throws Error with `unauthenticated` if it fails.
  bool handshake();
  /// Whether the peer proved that it has the pre-shared key.
  [[nodiscard]] bool peerHasKey() const;
  /// Whether the peer showed a certificate that passed every check.
  [[nodiscard]] bool peerHasCertificate() const;
  /// That certificate's common name, or else its first DNS name or URI.
  [[nodiscard]] std::string peerIdentity() const;

  void endWrites() override;

 private:
  std::size_t seal(std::string_view plain, std::span<char> into) override;
  void open(std::string_view& sealed, std::span<char>& room) override;
  [[nodiscard]] bool holdsPlainBytes() const override { return SSL_pending(session_.get()) > 0; }

  /// Takes what OpenSSL writes.
  void emit(std::string_view bytes);
  [[nodiscard]] std::string whyRefused() const;
  [[nodiscard]] Error whyBroken() const;

  std::shared_ptr<const TlsContext> context_;
  TlsSession session_;
  std::string_view input_;  // What OpenSSL may read during the present call.
  std::span<char> output_;  // Where it writes during `seal`. At other times its bytes are sent at once.
  std::uint32_t recordsPerKey_;
  std::uint32_t records_ = 0;
  bool heardFromPeer_ = false;
  bool overflowed_ = false;
};

}  // namespace baton::transport
