#include <baton/base/text.hpp>

#include "security/bootstraps.hpp"

namespace baton::transport {
namespace {

/// The settings alone choose the handshakes. Nothing that a server says makes this side try a weaker one.
class ClientBootstrap final : public SecureBootstrap {
 public:
  ClientBootstrap(std::shared_ptr<const Credentials> credentials, std::string host)
      : SecureBootstrap(std::move(credentials)), host_(std::move(host)) {}

 private:
  /// Spark's refusals carry a stack trace.
  static constexpr std::size_t kLongestResponse = 64 << 10;

  bool authenticate(std::unique_ptr<Stream>& stream, Caller& caller) override {
    const bool asSpark = settings().sparkAuth && !settings().sparkAuthOptions.appId.empty();
    if (!spark_ && (!asSpark || tlsContext().hasCertificate())) {
      if (tls_ == nullptr) tls_ = &startTls(stream, tlsContext().client(host_, !asSpark));
      if (!tls_->handshake()) return false;
      if (!tls_->peerHasKey() && !tls_->peerHasCertificate()) throw refusal("the server proved nothing");
      caller.identity = tls_->peerIdentity();
    }
    return !asSpark || authenticateAsSpark(stream, caller);
  }

  bool authenticateAsSpark(std::unique_ptr<Stream>& stream, Caller& caller) {
    if (!spark_) {
      spark_ = settings().sparkAuthOptions.encrypt ? authEngineClient(settings()) : saslClient(settings());
      frames_ = &BufferedStream::over(stream);
      request(spark_->exchange(""));
    }
    while (const auto response = receiveResponse()) {
      std::string next = spark_->exchange(response->body.view());
      if (spark_->complete()) {
        spark_->protect(stream);
        caller.sparkAppId = settings().sparkAuthOptions.appId;
        return true;
      }
      request(std::move(next));
    }
    return false;
  }

  void request(std::string body) {
    sendFrame(*frames_, {.type = FrameType::rpcRequest, .id = ++requestId_, .body = Buffer(std::move(body))});
  }

  std::optional<Frame> receiveResponse() {
    std::optional<Frame> frame = receiveFrame(*frames_, kLongestResponse);
    if (frame && frame->type == FrameType::rpcFailure) {
      const std::string_view firstLine = std::string_view(frame->error).substr(0, frame->error.find('\n'));
      throw refusal("the server refused Spark's handshake: " + printable(firstLine.substr(0, 300)));
    }
    if (frame && (frame->type != FrameType::rpcResponse || frame->id != requestId_)) {
      throw refusal("the server did not answer Spark's handshake");
    }
    return frame;
  }

  std::string host_;
  TlsStream* tls_ = nullptr;
  BufferedStream* frames_ = nullptr;
  std::unique_ptr<SparkHandshake> spark_;
  std::int64_t requestId_ = 0;
};

}  // namespace

std::unique_ptr<Bootstrap> makeClientBootstrap(std::shared_ptr<const Credentials> credentials, std::string host) {
  return std::make_unique<ClientBootstrap>(std::move(credentials), std::move(host));
}

}  // namespace baton::transport
