#pragma once

#include <baton/transport/security_options.hpp>

#include <openssl/ssl.h>

#include "security/crypto.hpp"

namespace baton::transport {

using TlsSession = Owned<SSL, SSL_free>;

/// What the TLS connections of one RpcEnv share: its key, its certificates and its policy. Thread-safe.
class TlsContext {
 public:
  /// Either may be empty. Throws Error with `invalidArgument` if the files cannot serve.
  TlsContext(std::string_view secret, const TlsOptions& files);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  /// A client that accepts a certificate only for `host`.
  [[nodiscard]] TlsSession client(const std::string& host, bool offerKey) const;
  /// A server. Unless `certificateOptional`, a client needs the key or a certificate.
  [[nodiscard]] TlsSession server(bool certificateOptional) const;

  [[nodiscard]] bool hasKey() const { return !key_.empty(); }
  [[nodiscard]] bool hasCertificate() const { return SSL_CTX_get0_certificate(context_.get()) != nullptr; }
  /// The kind of BIO that joins a session to its TlsStream.
  [[nodiscard]] BIO_METHOD* bioMethod() const { return bioMethod_.get(); }

 private:
  void load(const TlsOptions& files);
  [[nodiscard]] TlsSession session() const;
  static unsigned copyKey(SSL* session, unsigned char* into, unsigned room);

  std::string key_;
  Owned<BIO_METHOD, BIO_meth_free> bioMethod_;
  Owned<SSL_CTX, SSL_CTX_free> context_;
};

}  // namespace baton::transport
