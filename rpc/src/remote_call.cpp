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

void refuseRequest(InboundRoute& route, bool isAsk, std::int64_t requestId, std::uint32_t cost, const Error& error) {
  route.finish(cost, isAsk);
  if (!isAsk) return;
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
  if (!begun_) route_->begin();
  failIfDropped();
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
  checkShape(ours.name, theirs.shape, ours.shape);
  checkShape("the Reply of " + ours.name, theirs.replyShape, ours.replyShape);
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
  if (isAsk()) route_->session().calls().remove(*this);
  loan_.reset();
}

void RemoteCall::succeed(const ReplyValue* reply) {
  const EnvCore& env = route_->session().env();
  OutputArchive archive(std::min(env.config().maxMessageSize, route_->session().peer().maxMessageSize), &env.buffers());
  if (reply != nullptr) reply->encode(archive, reply->value);
  leave();
  route_->finish(cost_, isAsk());
  if (isAsk()) sendAnswer(*route_, MessageKind::reply, requestId, cost_, archive);
}

void RemoteCall::refuse(const Error& error) {
  leave();
  refuseRequest(*route_, isAsk(), requestId, cost_, error);
}

RemoteCall*& CallTable::bucketOf(std::int64_t requestId) {
  // Fibonacci hashing, by the top bits.
  const std::uint64_t mixed = static_cast<std::uint64_t>(requestId) * 0x9E3779B97F4A7C15U;
  return buckets_[mixed >> (std::countl_zero(buckets_.size()) + 1)];
}

void CallTable::link(RemoteCall& call) { call.nextInTable = std::exchange(bucketOf(call.requestId), &call); }

void CallTable::add(RemoteCall& call) {
  const std::scoped_lock lock(lock_);
  if (++size_ > buckets_.size() / 2) {
    const std::size_t larger = std::max<std::size_t>(8, buckets_.size() * 2);
    for (RemoteCall* moved : std::exchange(buckets_, std::vector<RemoteCall*>(larger))) {
      while (moved != nullptr) link(*std::exchange(moved, moved->nextInTable));
    }
  }
  link(call);
}

void CallTable::remove(RemoteCall& call) {
  const std::scoped_lock lock(lock_);
  RemoteCall** place = &bucketOf(call.requestId);
  while (*place != &call) place = &(*place)->nextInTable;
  *place = call.nextInTable;
  --size_;
}

std::shared_ptr<Delivery> CallTable::find(std::int64_t requestId) {
  const std::scoped_lock lock(lock_);
  if (size_ == 0) return nullptr;
  for (RemoteCall* call = bucketOf(requestId); call != nullptr; call = call->nextInTable) {
    if (call->requestId == requestId) return call->weak_from_this().lock();
  }
  return nullptr;
}

std::vector<std::shared_ptr<Delivery>> CallTable::all() {
  std::vector<std::shared_ptr<Delivery>> calls;
  const std::scoped_lock lock(lock_);
  for (RemoteCall* call : buckets_) {
    for (; call != nullptr; call = call->nextInTable) {
      if (auto alive = call->weak_from_this().lock()) calls.push_back(std::move(alive));
    }
  }
  return calls;
}

void CallTable::shrink() {
  const std::scoped_lock lock(lock_);
  if (size_ == 0) buckets_ = decltype(buckets_)();
}

}  // namespace baton::detail
