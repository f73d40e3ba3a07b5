#include <baton/transport/link.hpp>
#include <baton/transport/spark_encoding.hpp>

#include "ring.hpp"
#include "security/crypto.hpp"

#include <unistd.h>

namespace baton::transport {
namespace {

enum class LinkKind : std::uint8_t { hello = 1, heartbeat, ringOffer, ringMarker, ringRefusal };

constexpr std::int64_t kHelloRequestId = 1;
constexpr std::size_t kLongestHello = 4096;
/// Room for headers and for a type's shape, on top of the largest message.
constexpr std::size_t kFrameSlack = 1 << 20;
/// A payload above this is handed over, not copied.
constexpr std::size_t kCopiedPayload = 16 << 10;

/// A connection is busy, and worth a ring, after this many messages or bytes.
constexpr std::uint64_t kBusyMessages = 32;
constexpr std::uint64_t kBusyBytes = 1 << 20;
constexpr std::size_t kRingCapacity = 256 << 10;
constexpr std::size_t kBulkRingCapacity = 2 << 20;

/// All that comes before a Baton body's own bytes.
class FrameHead {
 public:
  FrameHead(FrameType type, std::int64_t requestId, std::uint8_t kind, std::size_t bytesAfterKind) {
    const bool hasId = type != FrameType::oneWayMessage;
    const std::size_t bodySize = 2 + bytesAfterKind;
    put(htobe64(kFramePrefixSize + (hasId ? 8 : 0) + 4 + bodySize));
    put(type);
    if (hasId) put(htobe64(static_cast<std::uint64_t>(requestId)));
    put(htobe32(static_cast<std::uint32_t>(bodySize)));
    put(kBatonMark);
    put(kind);
  }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  template <class T>
  void put(T value) {
    std::memcpy(&bytes_[size_], &value, sizeof value);
    size_ += sizeof value;
  }

  std::array<char, 24> bytes_{};
  std::size_t size_ = 0;
};

std::optional<LinkMessage> asLinkMessage(const RawFrame& frame) {
  const bool hasId = frame.type == FrameType::rpcRequest || frame.type == FrameType::rpcResponse;
  if (!hasId && frame.type != FrameType::oneWayMessage) return std::nullopt;
  SparkReader in(frame.fields);
  const std::int64_t requestId = hasId ? in.i64() : 0;
  in.i32();
  if (in.rest().size() < 2 || in.u8() != kBatonMark) return std::nullopt;
  const std::uint8_t kind = in.u8();
  return LinkMessage{frame, requestId, kind, in.rest()};
}

Error plainSpark() {
  return {ErrorCode::badMessage, "the peer is plain Spark, which takes block transfers but not Baton's messages"};
}

/// A refusal of the hello begins with the name of its code if it is Baton's.
Error refusalOfHello(const RawFrame& frame) {
  const std::string text = orThrow(decodeFrame(frame.type, frame.keep(frame.fields))).error;
  for (const ErrorCode code : {ErrorCode::unauthenticated, ErrorCode::overloaded}) {
    const std::string lead = std::string(toString(code)) + ": ";
    if (text.starts_with(lead)) return {code, "the peer refused: " + text.substr(lead.size())};
  }
  if (text.find("SaslMessage") != std::string::npos || text.find("AuthMessage") != std::string::npos) {
    return {ErrorCode::unauthenticated, "the peer is Spark and wants its secret (RpcEnvConfig::sparkAuth)"};
  }
  return plainSpark();
}

}  // namespace

Body Body::of(OutputArchive& archive) {
  const auto payloadSize = static_cast<std::uint32_t>(archive.payload().size());
  const auto totalSize = static_cast<std::uint32_t>(archive.totalSize());
  std::vector<Buffer>& buffers = archive.attachments();
  if (payloadSize <= kCopiedPayload) return {archive.payload(), buffers, payloadSize, totalSize};
  buffers.insert(buffers.begin(), archive.releasePayload());
  return {{}, buffers, payloadSize, totalSize};
}

Link::Link(std::shared_ptr<Connection> connection, Hello own, bool dials)
    : connection_(std::move(connection)), own_(std::move(own)), dials_(dials) {}

Link::~Link() = default;

bool Link::isPlainSpark(const Error& reason) { return std::string_view(reason.what()) == plainSpark().what(); }

std::uint64_t Link::queue(FrameType type, std::int64_t requestId, std::uint8_t kind, std::string_view header,
                          const Body& body) const {
  const FrameHead head(type, requestId, kind, header.size() + body.totalSize);
  return connection_->queue({head.view(), header, body.copied}, body.buffers);
}

void Link::onOpen() {
  own_.heartbeatNanos = connection_->tickInterval().count();
  own_.ownEnd = connection_->localAddress();
  own_.otherEnd = connection_->caller().address;
  own_.user = geteuid();
  own_.maxMessageSize = connection_->context().maxMessageSize;
  if (dials_ && cameBySparkAuth()) throw plainSpark();
  if (dials_) sayHello(FrameType::rpcRequest, kHelloRequestId);
}

void Link::sayHello(FrameType type, std::int64_t requestId) {
  OutputArchive archive;
  archive(own_);
  queue(type, requestId, static_cast<std::uint8_t>(LinkKind::hello), {}, Body::of(archive));
  connection_->flush();
}

void Link::onFrame(const RawFrame& frame) {
  if (!greeted_) return onFirstFrame(frame);
  const std::optional<LinkMessage> message = asLinkMessage(frame);
  if (!message) throw Error(ErrorCode::badMessage, "the peer sent a frame that is not Baton's after its hello");
  if (message->kind < kFirstMessageKind) return onOwnMessage(*message);
  onMessage(*message);
  if (mayOfferRing_ &&
      (++messages_ >= kBusyMessages || connection_->bytesSent() + connection_->bytesReceived() >= kBusyBytes)) {
    offerRing();
  }
}

void Link::onBytes(Buffer /*piece*/, bool /*last*/) {
  // Only a connection that is being refused gets this far.
}

void Link::onFirstFrame(const RawFrame& frame) {
  if (refusal_) {
    const std::int64_t requestId = SparkReader(frame.fields).i64();
    const std::string text = std::string(toString(refusal_->code())) + ": " + refusal_->what();
    connection_->queue({orThrow(encodeFrame({.type = FrameType::rpcFailure, .id = requestId, .error = text})).head});
    return connection_->finish();
  }
  const std::optional<LinkMessage> message = asLinkMessage(frame);
  const FrameType expected = dials_ ? FrameType::rpcResponse : FrameType::rpcRequest;
  const bool isHello = message && LinkKind{message->kind} == LinkKind::hello && frame.type == expected;
  if (isHello && !cameBySparkAuth()) return onHello(*message);
  if (!dials_) return onForeignPeer(frame);
  if (frame.type == FrameType::rpcFailure) throw refusalOfHello(frame);
  throw Error(ErrorCode::unreachable, "the peer did not answer the hello");
}

void Link::onHello(const LinkMessage& message) {
  if (message.bytes.size() > kLongestHello) throw Error(ErrorCode::tooLarge, "the peer's hello is too long");
  peer_ = readControl<Hello>(message.bytes);
  if (!dials_) {
    if (isJoinedDirectly()) own_.ringToken = randomBytes(Ring::kTokenSize);
    sayHello(FrameType::rpcResponse, message.requestId);
  }
  if (peer_.version != kProtocolVersion) {
    refusal_ = Error(ErrorCode::unreachable, "the peer speaks version " + std::to_string(peer_.version) +
                                                 " of Baton's protocol, not " + std::to_string(kProtocolVersion));
    if (dials_) throw Error(*refusal_);
    return connection_->finish();
  }
  mayOfferRing_ = dials_ && !peer_.ringToken.empty() && isJoinedDirectly();
  greeted_ = true;
  if (peer_.heartbeatNanos > 0) connection_->tickAtLeastEvery(std::chrono::nanoseconds(peer_.heartbeatNanos));
  connection_->endHandshake(connection_->context().maxMessageSize + kFrameSlack, "RpcEnvConfig::maxMessageSize");
  onPeer();
}

/// Both sides see the same two ends, so no proxy would be bypassed, and those are on one host.
bool Link::isJoinedDirectly() const {
  return connection_->context().maxRings > 0 && peer_.user == own_.user && peer_.ownEnd == own_.otherEnd &&
         peer_.otherEnd == own_.ownEnd && (own_.ownEnd.host == own_.otherEnd.host || isLoopback(own_.otherEnd.host));
}

void Link::offerRing() {
  mayOfferRing_ = false;
  const bool bulk = connection_->bytesSent() + connection_->bytesReceived() >= kBusyBytes || own_.lane == 1;
  auto ring = Ring::create(connection_->sharedContext(), bulk ? kBulkRingCapacity : kRingCapacity, peer_.ringToken);
  if (!ring) return;
  offered_ = std::move(*ring);
  queueControl(LinkKind::ringOffer, offered_->offer());
  connection_->flush();
}

void Link::onOwnMessage(const LinkMessage& message) {
  const FrameHead marker(FrameType::oneWayMessage, 0, static_cast<std::uint8_t>(LinkKind::ringMarker), 0);
  switch (LinkKind{message.kind}) {
    case LinkKind::ringOffer: {
      const std::string token = std::exchange(own_.ringToken, {});
      if (token.empty()) throw Error(ErrorCode::badMessage, "the peer offered a ring unasked");
      auto ring = Ring::claim(connection_->sharedContext(), readControl<RingOffer>(message.bytes), token);
      awaitsMarker_ = ring.has_value();
      if (ring) return connection_->switchWrites(std::move(*ring), marker.view());
      queueControl(LinkKind::ringRefusal, std::monostate{});
      return connection_->flush();
    }
    case LinkKind::ringMarker:
      if (offered_) {
        connection_->switchWrites(std::move(offered_), marker.view());
      } else if (!std::exchange(awaitsMarker_, false)) {
        throw Error(ErrorCode::badMessage, "the peer switched to a ring that does not exist");
      }
      return connection_->switchReads();
    case LinkKind::ringRefusal: return offered_.reset();
    default: return;  // A heartbeat has done its work by arriving, and later versions may add kinds.
  }
}

void Link::onTick() {
  const std::uint64_t received = connection_->bytesReceived();
  const bool heard = std::exchange(receivedAtTick_, received) != received;
  // What was heard may have come just after the previous tick.
  silence_ = connection_->tickInterval() + (heard ? std::chrono::nanoseconds{} : silence_);
  const Duration limit = connection_->context().heartbeatTimeout;
  if (!heard && silence_ > limit.chrono() - connection_->tickInterval()) {
    throw Error(ErrorCode::disconnected,
                "the peer has been silent for " + toString(limit) + " (RpcEnvConfig::heartbeatTimeout)");
  }
  if (connection_->unsent() > 0) return;
  queueControl(LinkKind::heartbeat, std::monostate{});
  connection_->flush();
}

void Link::onClose(const Error& /*reason*/) { offered_.reset(); }

}  // namespace baton::transport
