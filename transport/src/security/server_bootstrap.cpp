#include <baton/base/text.hpp>

#include "security/bootstraps.hpp"

namespace baton::transport {
namespace {

/// Tells from a client's first bytes which handshake it wants, and allows only those that the settings do.
class ServerBootstrap final : public SecureBootstrap {
 public:
  explicit ServerBootstrap(std::shared_ptr<const Credentials> credentials) : SecureBootstrap(std::move(credentials)) {}

 private:
  static constexpr std::size_t kLongestClientHello = 16 << 10;
  static constexpr std::size_t kLongestRequest = 4 << 10;

  [[nodiscard]] bool lingers() const override { return true; }

  bool authenticate(std::unique_ptr<Stream>& stream, Caller& caller) override {
    if (tls_ == nullptr && frames_ == nullptr) {
      const std::string_view first = wire().peek(1);
      if (first.empty()) return false;
      if (first[0] != SSL3_RT_HANDSHAKE) {
        frames_ = &wire();
      } else if (hasWholeClientHello()) {
        // Spark's client need not have a certificate if it goes on to prove the secret.
        tls_ = &startTls(stream, tlsContext().server(settings().sparkAuth));
      } else {
        return false;
      }
    }
    if (frames_ == nullptr) {
      if (!tls_->handshake()) return false;
      caller.identity = tls_->peerIdentity();
      if (tls_->peerHasKey() || (tls_->peerHasCertificate() && !settings().sparkAuth)) return true;
      frames_ = &BufferedStream::over(stream);
    }
    return authenticateByFrames(stream, caller);
  }

  /// OpenSSL takes tens of KiB for a session, and as much again as a message claims, so it is started late.
  [[nodiscard]] bool hasWholeClientHello() const {
    constexpr std::size_t kRecordHeader = 5;
    constexpr std::size_t kMessageHeader = 4;
    const std::string_view head = wire().peek(kRecordHeader + kMessageHeader);
    if (head.size() < kRecordHeader + kMessageHeader) return false;
    const std::size_t recordSize = SparkReader(head.substr(1)).i32() & 0xFFFF;
    const std::size_t messageSize = SparkReader(head.substr(kRecordHeader)).i32() & 0xFFFFFF;
    if (recordSize < kMessageHeader || std::max(recordSize, messageSize) > kLongestClientHello) {
      throw refusal("the client's TLS hello is malformed or longer than " + formatBytes(kLongestClientHello));
    }
    const std::size_t size = kRecordHeader + std::max(recordSize, kMessageHeader + messageSize);
    return wire().peek(size).size() == size;
  }

  bool authenticateByFrames(std::unique_ptr<Stream>& stream, Caller& caller) try {
    if (!spark_) {
      const auto tag = peekFirstBodyByte();
      if (!tag) return false;
      if (!settings().sparkAuth || (*tag != kSaslTag && *tag != kAuthEngineTag)) {
        if (tls_ != nullptr && tls_->peerHasCertificate()) return true;
        throw refusal(requirement());
      }
      if (tls_ == nullptr && tlsContext().hasCertificate()) throw refusal(requirement());
    }
    while (const auto request = receiveFrame(*frames_, kLongestRequest)) {
      if (request->type != FrameType::rpcRequest) throw refusal("the client left Spark's handshake");
      requestId_ = request->id;
      if (!spark_) startSparkHandshake(request->body.view());
      Buffer answer(spark_->exchange(request->body.view()));
      sendFrame(*frames_, {.type = FrameType::rpcResponse, .id = request->id, .body = std::move(answer)});
      if (spark_->complete()) {
        spark_->protect(stream);
        caller.sparkAppId = appId_;
        return true;
      }
    }
    return false;
  } catch (const Error& error) {
    if (requestId_ && error.code() != ErrorCode::disconnected) {
      const std::string text = std::string("unauthenticated: ") + error.what();
      sendFrame(*frames_, {.type = FrameType::rpcFailure, .id = *requestId_, .error = text});
    }
    throw;
  }

  /// Of the first frame, once it has come: 0 unless it is a request with a body. Notes the id to which a refusal goes.
  std::optional<std::uint8_t> peekFirstBodyByte() {
    constexpr std::size_t kRequestHeader = kFramePrefixSize + 12;
    const std::string_view head = frames_->peek(kRequestHeader + 1);
    if (!head.empty() && head[0] != 0) return 0;
    if (head.size() < kFramePrefixSize) return std::nullopt;
    SparkReader in(head);
    const std::int64_t size = in.i64();
    const auto type = static_cast<FrameType>(in.u8());
    if ((type != FrameType::rpcRequest && type != FrameType::uploadStream) || std::cmp_less_equal(size, kRequestHeader))
      return 0;
    if (head.size() <= kRequestHeader) return std::nullopt;
    requestId_ = in.i64();
    return type == FrameType::rpcRequest ? static_cast<std::uint8_t>(head.back()) : 0;
  }

  void startSparkHandshake(std::string_view body) {
    SparkReader in(body);
    const bool sasl = in.u8() == kSaslTag;
    appId_ = in.bytes();
    // An empty id would pass for a peer that is not confined to one application.
    if (appId_.empty() || appId_.size() > kLongestAppId) {
      throw refusal("an application's id has 1 to " + std::to_string(kLongestAppId) + " bytes");
    }
    if (sasl && tls_ == nullptr && settings().sparkAuthOptions.encrypt) {
      throw refusal("this server requires encryption: set spark.network.crypto.enabled");
    }
    spark_ = sasl ? saslServer(settings(), appId_) : authEngineServer(settings(), appId_);
  }

  /// What a client that came without protection has to change.
  [[nodiscard]] std::string requirement() const {
    std::string ways = tlsContext().hasKey() ? "its secret (RpcEnvConfig::secret, --secret-file)" : "";
    if (tlsContext().hasCertificate()) {
      ways += std::string(ways.empty() ? "" : " or ") + "a certificate (RpcEnvConfig::tls, spark.ssl.rpc.enabled)";
    }
    if (settings().sparkAuth) {
      ways += tlsContext().hasCertificate() ? "; Spark may use spark.authenticate inside TLS"
                                            : "; Spark needs spark.authenticate";
    } else if (!tlsContext().hasCertificate()) {
      ways += "; it takes Spark's handshakes only with sparkAuth";
    }
    return "this server requires " + ways;
  }

  TlsStream* tls_ = nullptr;
  BufferedStream* frames_ = nullptr;  // Set once the client is to speak in Spark's frames.
  std::optional<std::int64_t> requestId_;
  std::unique_ptr<SparkHandshake> spark_;
  std::string appId_;
};

}  // namespace

std::unique_ptr<Bootstrap> makeServerBootstrap(std::shared_ptr<const Credentials> credentials) {
  return std::make_unique<ServerBootstrap>(std::move(credentials));
}

}  // namespace baton::transport
