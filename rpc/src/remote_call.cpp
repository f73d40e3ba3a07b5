#include "remote_call.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "session.hpp"

namespace baton::detail {
namespace {

/// An exception's text may be of any length.
constexpr std::size_t kLongestFailureText = 16 << 10;

void sendAnswer(InboundRoute& route, MessageKind kind, std::int64_t requestId, std::uint32_t credit,
                OutputArchive& archive) {
  const transport::Body body = transport::Body::of(archive);
  const ReplyHeader header{route.number(), credit, body.payloadSize};
  route.session().queue(FrameType::rpcResponse, requestId, static_cast<std::uint8_t>(kind), bytesOf(header), body);
  route.session().connection().flush();
}

void checkShape(const std::string& what, const std::string& theirs, const std::string& ours) {
  if (shapesAgree(theirs, ours)) return;
  throw Error(ErrorCode::badMessage, what + " is " + printable(theirs) + " at the sender and " + ours +
                                         " at the receiver; fields may only be appended");
}

}  // namespace

void sendFailure(InboundRoute& route, std::int64_t requestId, std::uint32_t cost, const Error& error) {
  OutputArchive archive;
  archive(Failure{error.code(), std::string(std::string_view(error.what()).substr(0, kLongestFailureText))});
  sendAnswer(route, MessageKind::failure, requestId, cost, archive);
}

RemoteCall::RemoteCall(std::shared_ptr<InboundRoute> route, std::shared_ptr<Inbox> inbox, IncomingRequest& request)
    : Delivery(std::move(inbox), request.isAsk, request.deadline, request.trace),
      requestId(request.message.requestId),
      route_(std::move(route)),
      type_(request.type),
      loan_(std::move(request.loan)),
      payloadSize_(request.payloadSize),
      cost_(request.cost) {
  if (request.body.size() == payloadSize_ && payloadSize_ <= inline_.size()) {
    request.body.copy(inline_.data(), payloadSize_);
  } else {
    body_ = request.message.frame.keep(request.body);
  }
}

RemoteCall::~RemoteCall() {
  if (!begun_) {
    route_->begin();
    if (!isAsk() && inbox().isStopping()) route_->session().warnOfLostSend(type_, *route_);
  }
  failIfNeverRun();
}

void RemoteCall::run() {
  if (!route_->parkIfCongested(*this)) dispatch();
}

void RemoteCall::dispatch() {
  begun_ = true;
  route_->begin();
  Delivery::dispatch();
}

const Handler& RemoteCall::findHandler() {
  const DeclareType& theirs = type_.declaration;
  const Handler& handler = handlerOf(type_.hash, theirs.name);
  const MessageType& ours = *handler.type;
  if (type_.agreesWith.load(std::memory_order_relaxed) == &ours) return handler;
  if (theirs.name != ours.name)
    throw Error(ErrorCode::badMessage, "the endpoint has no handler for " + printable(theirs.name));
  checkShape(ours.name, theirs.shape, ours.shapes().message);
  checkShape("the Reply of " + ours.name, theirs.replyShape, ours.shapes().reply);
  type_.agreesWith.store(&ours, std::memory_order_relaxed);
  return handler;
}

bool RemoteCall::decode(void (*read)(InputArchive&, void*), void* into) {
  const Buffer body = std::move(body_);
  try {
    const std::string_view payload(body.empty() ? inline_.data() : body.view().data(), payloadSize_);
    const bool hasAttachments = body.size() > payloadSize_;
    InputArchive archive(payload, hasAttachments ? body.slice(payloadSize_, body.size() - payloadSize_) : Buffer(),
                         &route_->session());
    read(archive, into);
    return true;
  } catch (...) {
    reject(Error(ErrorCode::badMessage, currentError({}).what()).within("decode " + type_.declaration.name));
    return false;
  }
}

const Caller& RemoteCall::caller() const { return route_->session().caller(); }

void RemoteCall::leave() {
  loan_.reset();
  route_->finish(cost_, isAsk(), this);
}

void RemoteCall::succeed(const ReplyValue* reply) {
  const EnvCore& env = route_->session().env();
  OutputArchive archive(std::min(env.config().maxMessageSize, route_->session().peer().maxMessageSize), &env.buffers());
  if (reply != nullptr) reply->encode(archive, reply->value);
  leave();
  if (isAsk()) sendAnswer(*route_, MessageKind::reply, requestId, cost_, archive);
}

void RemoteCall::refuse(const Error& error) {
  leave();
  if (isAsk()) sendFailure(*route_, requestId, cost_, error);
}

}  // namespace baton::detail
