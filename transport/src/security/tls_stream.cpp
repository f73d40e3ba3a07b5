#include "security/tls_stream.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <array>

namespace baton::transport {
namespace {

std::string textOf(const ASN1_STRING* value) {
  unsigned char* utf8 = nullptr;
  const int size = ASN1_STRING_to_UTF8(&utf8, value);
  std::string text = size > 0 ? std::string(reinterpret_cast<char*>(utf8), static_cast<std::size_t>(size)) : "";
  OPENSSL_free(utf8);
  return text;
}

/// The alert that the peer sent, if that is why the last call failed, or else a negative number.
int receivedAlert() {
  const unsigned long last = ERR_peek_last_error();
  return ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) - SSL_AD_REASON_OFFSET : -1;
}

bool isAboutCertificate(int alert) {
  return (alert >= SSL_AD_BAD_CERTIFICATE && alert <= SSL_AD_CERTIFICATE_UNKNOWN) || alert == SSL_AD_UNKNOWN_CA;
}

}  // namespace

BIO_METHOD* TlsStream::newBioMethod() {
  BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "baton stream");
  requireOpenSsl(method != nullptr);
  BIO_meth_set_read_ex(method, [](BIO* bio, char* into, std::size_t room, std::size_t* size) {
    std::string_view& input = static_cast<TlsStream*>(BIO_get_data(bio))->input_;
    *size = input.copy(into, room);
    input.remove_prefix(*size);
    return *size > 0 ? 1 : 0;
  });
  BIO_meth_set_write_ex(method, [](BIO* bio, const char* bytes, std::size_t size, std::size_t* taken) {
    static_cast<TlsStream*>(BIO_get_data(bio))->emit({bytes, size});
    *taken = size;
    return 1;
  });
  BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
  return method;
}

TlsStream::TlsStream(std::unique_ptr<Stream> lower, std::shared_ptr<const TlsContext> context, TlsSession session,
                     std::uint32_t recordsPerKey)
    : EncryptedStream(std::move(lower)),
      context_(std::move(context)),
      session_(std::move(session)),
      recordsPerKey_(recordsPerKey) {
  BIO* bio = BIO_new(context_->bioMethod());
  requireOpenSsl(bio != nullptr);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  BIO_set_retry_read(bio);  // An empty input never means the end: the stream below reports that.
  SSL_set_bio(session_.get(), bio, bio);
}

void TlsStream::emit(std::string_view bytes) {
  if (output_.data() == nullptr) {
    std::ignore = send(bytes);  // A broken socket also fails the next read or write.
    return;
  }
  const std::size_t fitted = bytes.copy(output_.data(), output_.size());
  output_ = output_.subspan(fitted);
  overflowed_ = overflowed_ || fitted < bytes.size();
}

bool TlsStream::handshake() {
  std::array<char, 4096> piece;  // NOLINT(*-member-init): filled before use.
  for (;;) {
    ERR_clear_error();
    const int outcome = SSL_do_handshake(session_.get());
    const bool tookAll = input_.empty();
    unread(std::exchange(input_, {}));
    if (outcome == 1) return true;
    // After a close_notify OpenSSL reads no more, although it may still claim to want input.
    if (!tookAll || SSL_get_error(session_.get(), outcome) != SSL_ERROR_WANT_READ) throw refusal(whyRefused());
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): these bytes are not records of the application.
    const auto got = BufferedStream::read(piece);
    if (!got) {
      if (heardFromPeer_ || SSL_is_server(session_.get()) == 1) throw got.error().within("in the TLS handshake");
      throw Error(ErrorCode::disconnected,
                  "the server hung up on the TLS handshake: it is stopping or full, or it is Spark without TLS, for "
                  "which see SparkAuthOptions::appId");
    }
    if (*got == 0) return false;
    heardFromPeer_ = true;
    input_ = {piece.data(), *got};
  }
}

std::string TlsStream::whyRefused() const {
  const bool serving = SSL_is_server(session_.get()) == 1;
  const std::string peer = serving ? "the client" : "the server";
  const int alert = receivedAlert();
  const int cause = ERR_GET_REASON(ERR_peek_error());
  const std::string detail = " (" + takeOpenSslReason() + ")";
  if (const long verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK && !peerHasKey()) {
    if (!context_->hasCertificate())
      return peer + " showed a certificate instead of the secret, and this side has no tls";
    std::string reason = peer + "'s certificate is not accepted: " + X509_verify_cert_error_string(verdict);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
      reason += " (it must name the host as this side dials it)";
    }
    return reason;
  }
  if (alert == kUnprotectedAlert) return "the server has no secret and no tls, and this side does not use plain text";
  if (isAboutCertificate(alert)) return peer + " did not accept this side's certificate" + detail;
  if (cause == SSL_R_BINDER_DOES_NOT_VERIFY) return "the client has a different secret";
  if (cause == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) return "the client showed no certificate";
  if (cause == SSL_R_UNSUPPORTED_PROTOCOL || alert == SSL_AD_PROTOCOL_VERSION) return peer + " lacks TLS 1.3" + detail;
  if (serving && !context_->hasCertificate() && alert < 0) return "the client did not use the secret" + detail;
  // OpenSSL's releases differ in the alert that they send for a wrong key.
  if (!serving && context_->hasKey() && (alert == SSL_AD_ILLEGAL_PARAMETER || alert == SSL_AD_DECRYPT_ERROR)) {
    return "the server has a different secret" + detail;
  }
  if (!serving && alert == SSL_AD_HANDSHAKE_FAILURE) return "the server may take only a secret" + detail;
  return "the TLS handshake with " + peer + " failed" + detail;
}

Error TlsStream::whyBroken() const {
  if ((SSL_get_shutdown(session_.get()) & SSL_RECEIVED_SHUTDOWN) != 0 && receivedAlert() < 0) {
    ERR_clear_error();
    return peerClosed();
  }
  // A client's handshake ends before the server has judged its certificate.
  const int alert = receivedAlert();
  if (isAboutCertificate(alert) || alert == SSL_AD_CERTIFICATE_REQUIRED || alert == SSL_AD_DECRYPT_ERROR) {
    return refusal("the server did not accept this side's certificate (" + takeOpenSslReason() + ")");
  }
  return {ErrorCode::disconnected, "TLS failed: " + takeOpenSslReason()};
}

bool TlsStream::peerHasKey() const { return SSL_session_reused(session_.get()) == 1; }

bool TlsStream::peerHasCertificate() const {
  return SSL_get0_peer_certificate(session_.get()) != nullptr && SSL_get_verify_result(session_.get()) == X509_V_OK;
}

std::string TlsStream::peerIdentity() const {
  if (!peerHasCertificate()) return {};
  const X509* certificate = SSL_get0_peer_certificate(session_.get());
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); at >= 0) {
    return textOf(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int kind = 0;
    const void* name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &kind);
    if (kind == GEN_DNS || kind == GEN_URI) return textOf(static_cast<const ASN1_STRING*>(name));
  }
  return {};
}

std::size_t TlsStream::seal(std::string_view plain, std::span<char> into) {
  if (++records_ % recordsPerKey_ == 0) SSL_key_update(session_.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
  output_ = into;
  std::size_t taken = 0;
  const bool sealed = SSL_write_ex(session_.get(), plain.data(), plain.size(), &taken) == 1;
  const std::size_t left = std::exchange(output_, {}).size();
  if (!sealed) throw whyBroken();
  if (overflowed_) throw Error(ErrorCode::disconnected, "the peer asked for TLS records that are too short");
  return into.size() - left;
}

void TlsStream::open(std::string_view& sealed, std::span<char>& room) {
  input_ = sealed;
  while (!room.empty() && (!input_.empty() || holdsPlainBytes())) {
    std::size_t got = 0;
    if (SSL_read_ex(session_.get(), room.data(), room.size(), &got) == 1) {
      room = room.subspan(got);
    } else if (!SSL_want_read(session_.get()) || !input_.empty()) {
      input_ = {};
      throw whyBroken();
    }
  }
  sealed = std::exchange(input_, {});
}

void TlsStream::endWrites() {
  if (SSL_is_init_finished(session_.get()) == 1) SSL_shutdown(session_.get());
  ERR_clear_error();
  lower().endWrites();
}

}  // namespace baton::transport
