#include "security/tls_context.hpp"

#include <baton/base/text.hpp>
#include <baton/transport/network.hpp>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "security/tls_stream.hpp"

namespace baton::transport {
namespace {

/// Names the pre-shared key in the ClientHello.
constexpr const char* kKeyIdentity = "baton";
constexpr long kLongestCertificateChain = 32 << 10;

}  // namespace

TlsContext::TlsContext(std::string_view secret, const TlsOptions& files)
    : bioMethod_(TlsStream::newBioMethod()), context_(SSL_CTX_new(TLS_method())) {
  SSL_CTX* context = context_.get();
  // AES-128 comes first for its speed, and because the key is bound to SHA-256.
  requireOpenSsl(context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
                 SSL_CTX_set_ciphersuites(
                     context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384") == 1);
  SSL_CTX_set_app_data(context, this);
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_max_cert_list(context, kLongestCertificateChain);
  // With no resumption, a session counts as reused only if it was made from the key.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // Without `ca` nothing is trusted, so a server cannot pass a certificate off for the key.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);

  if (!secret.empty()) key_ = deriveKey(secret, kKeyIdentity, "TLS 1.3 pre-shared key", 32);
  if (!files.certificate.empty() || !files.key.empty() || !files.ca.empty()) load(files);
}

void TlsContext::load(const TlsOptions& files) {
  SSL_CTX* context = context_.get();
  const auto use = [&](const std::string& setting, const std::filesystem::path& path, auto loader) {
    if (path.empty()) {
      throw Error(ErrorCode::invalidArgument, "tls needs a certificate, a key and a ca, but has no " + setting);
    }
    ERR_clear_error();
    if (loader(context, path.c_str()) != 1) {
      throw Error(ErrorCode::invalidArgument,
                  "load the TLS " + setting + " from " + inQuotes(path.native()) + ": " + takeOpenSslReason());
    }
  };
  // OpenSSL would otherwise stop to ask for a pass phrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) {
    ERR_raise(ERR_LIB_PEM, PEM_R_PROBLEMS_GETTING_PASSWORD);
    return -1;
  });
  use("certificate", files.certificate, SSL_CTX_use_certificate_chain_file);
  use("key", files.key, [](SSL_CTX* target, const char* path) {
    return SSL_CTX_use_PrivateKey_file(target, path, SSL_FILETYPE_PEM) == 1 ? SSL_CTX_check_private_key(target) : 0;
  });
  use("ca", files.ca, SSL_CTX_load_verify_file);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

TlsSession TlsContext::session() const {
  TlsSession made(SSL_new(context_.get()));
  requireOpenSsl(made != nullptr);
  return made;
}

unsigned TlsContext::copyKey(SSL* session, unsigned char* into, unsigned room) {
  const auto* self = static_cast<const TlsContext*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)));
  return static_cast<unsigned>(self->key_.copy(reinterpret_cast<char*>(into), room));
}

TlsSession TlsContext::client(const std::string& host, bool offerKey) const {
  TlsSession made = session();
  SSL_set_connect_state(made.get());
  // OpenSSL takes an empty name to mean any name.
  if (host.empty()) throw refusal("there is no host name to verify");
  const std::string name = host.substr(0, host.find('%'));  // A certificate names no IPv6 zone.
  SSL_set_hostflags(made.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  requireOpenSsl(SSL_set1_host(made.get(), name.c_str()) == 1);
  if (hasCertificate() && !isNumeric(name)) requireOpenSsl(SSL_set_tlsext_host_name(made.get(), name.c_str()) == 1);
  if (offerKey && hasKey()) {
    SSL_set_psk_client_callback(made.get(), [](SSL* session, const char*, char* identity, unsigned identityRoom,
                                               unsigned char* key, unsigned room) {
      OPENSSL_strlcpy(identity, kKeyIdentity, identityRoom);
      return copyKey(session, key, room);
    });
  }
  return made;
}

TlsSession TlsContext::server(bool certificateOptional) const {
  TlsSession made = session();
  SSL_set_accept_state(made.get());
  // A server that verifies peers takes a key only if its sessions have some name.
  requireOpenSsl(SSL_set_session_id_context(made.get(), asOctets("b"), 1) == 1);
  if (!certificateOptional) SSL_set_verify(made.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  if (hasKey()) {
    SSL_set_psk_server_callback(made.get(), [](SSL* session, const char* identity, unsigned char* key, unsigned room) {
      return std::string_view(identity) == kKeyIdentity ? copyKey(session, key, room) : 0U;
    });
  }
  return made;
}

}  // namespace baton::transport
