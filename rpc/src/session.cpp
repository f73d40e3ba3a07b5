#include "session.hpp"

#include <baton/base/text.hpp>

#include "channel_state.hpp"
#include "env_core.hpp"
#include "outbox.hpp"

namespace baton::detail {
namespace {

using transport::LinkMessage;

constexpr std::size_t kMostRoutes = 1 << 20;
constexpr std::size_t kMostDeclaredBytes = 16 << 20;

[[noreturn]] void refuseProtocol(const std::string& reason) {
  throw Error(ErrorCode::badMessage, "the peer " + reason);
}

/// Answers a Want in its place in the Inbox, or at once if the endpoint has stopped.
class WantJob final : public Job {
 public:
  WantJob(std::shared_ptr<InboundRoute> route, const Want& want) : route_(std::move(route)), want_(want) {}
  ~WantJob() override { route_->answer(want_); }

 private:
  void run() override {}

  std::shared_ptr<InboundRoute> route_;
  Want want_;
};

}  // namespace

Session::Session(std::shared_ptr<EnvCore> env, Reactor& reactor, transport::Hello own, std::shared_ptr<Outbox> dialler)
    : Link(env->newConnection(reactor), std::move(own), dialler != nullptr),
      env_(std::move(env)),
      reactor_(reactor),
      outbox_(std::move(dialler)) {
  allocationFactor = env_->config().decodeAllocationFactor;
}

Session::~Session() = default;

void Session::dial(const std::shared_ptr<Outbox>& outbox, Reactor& reactor, transport::Hello own) {
  const auto session = std::make_shared<Session>(outbox->env().shared_from_this(), reactor, std::move(own), outbox);
  session->connection().dial(outbox->address(), session);
}

std::shared_ptr<transport::Connection> Session::accept(EnvCore& env, std::unique_ptr<transport::Stream> stream,
                                                       const std::optional<Error>& refusal) {
  const auto session = std::make_shared<Session>(env.shared_from_this(), env.pickReactor(), env.hello(), nullptr);
  if (refusal) session->refuse(*refusal);
  session->connection().accept(std::move(stream), session);
  return session->sharedConnection();
}

void Session::attach(std::shared_ptr<Outbox> outbox) {
  const Error gone(ErrorCode::unreachable, "its RpcEnv is in client mode, and has disconnected");
  const bool posted = reactor_.loop().post([self = shared_from_this(), outbox, gone] {
    if (self->closed_) return outbox->onDown(gone);
    self->outbox_ = outbox;
    outbox->onUp(self);
  });
  if (!posted) outbox->onDown(EnvCore::stopped());
}

void Session::supersede() {
  {
    const std::scoped_lock lock(lock_);
    superseded_ = true;
  }
  connection().abort(transport::peerClosed());
}

void Session::onPeer() {
  caller_ = connection().caller();
  const RpcAddress& advertised = peer().advertised.port != 0 ? peer().advertised : caller_.address;
  caller_.peer = env_->peers().join(shared_from_this(), outbox_ ? outbox_->address() : advertised);
  joined_ = true;
  if (outbox_) outbox_->onUp(shared_from_this());
}

void Session::onForeignPeer(const transport::RawFrame& first) {
  ChannelState::accept(*env_, sharedConnection(), first);
}

void Session::onMessage(const LinkMessage& message) {
  switch (MessageKind{message.kind}) {
    case MessageKind::request: return onRequest(message);
    case MessageKind::declareType: return onDeclareType(readControl<DeclareType>(message.bytes));
    case MessageKind::bind: return onBind(readControl<Bind>(message.bytes));
    case MessageKind::cancel: return onCancel(readControl<Cancel>(message.bytes));
    case MessageKind::want: return onWant(readControl<Want>(message.bytes));
    case MessageKind::unbind:
      lastRoute_.reset();
      routes_.erase(readControl<Unbind>(message.bytes).route);
      return;
    default: break;
  }
  if (!outbox_) return;
  // An endpoint hears a peer's messages and its replies in the order in which they were sent.
  deliverCollected();
  switch (MessageKind{message.kind}) {
    case MessageKind::reply:
    case MessageKind::failure: return outbox_->onReply(message, *this);
    case MessageKind::credit: return outbox_->onCredit(readControl<Credit>(message.bytes));
    case MessageKind::grant: return outbox_->onGrant(readControl<Grant>(message.bytes));
    default: return;  // Later versions may add kinds.
  }
}

const std::shared_ptr<InboundRoute>& Session::routeOf(std::uint32_t number) {
  if (!lastRoute_ || lastRoute_->number() != number) {
    const auto found = routes_.find(number);
    if (found == routes_.end()) refuseProtocol("used a route that it had not bound");
    lastRoute_ = found->second;
  }
  return lastRoute_;
}

const DeclaredType& Session::typeOf(std::uint64_t hash) {
  if (lastType_ == nullptr || lastType_->hash != hash) {
    const auto found = types_.find(hash);
    if (found == types_.end()) refuseProtocol("used a type that it had not declared");
    lastType_ = found->second;
  }
  return *lastType_;
}

void Session::onRequest(const LinkMessage& message) {
  std::string_view body = message.bytes;
  const auto header = takeHeader<RequestHeader>(body);
  std::optional<TraceContext> trace;
  if ((header.flags & RequestHeader::kTraced) != 0) trace = takeHeader<TraceContext>(body);
  if (header.payloadSize > body.size()) refuseProtocol("sent a message that is shorter than its header says");

  const std::shared_ptr<InboundRoute>& route = routeOf(header.route);
  const DeclaredType& type = typeOf(header.type);
  const bool isAsk = message.frame.type == FrameType::rpcRequest;
  const bool onLoan = (header.flags & RequestHeader::kOnLoan) != 0;
  const auto cost = static_cast<std::uint32_t>(onLoan ? 0 : body.size() + kMessageOverhead);
  if (readAt_ == TimePoint()) readAt_ = env_->dispatcher().now();
  const TimePoint deadline = isAsk ? Duration(std::chrono::nanoseconds(+header.timeoutNanos)).after(readAt_) : kNever;
  IncomingRequest request{message, type, isAsk, deadline, trace, body, header.payloadSize, cost};

  const std::shared_ptr<Inbox> none;
  const std::shared_ptr<Inbox>& inbox = env_->isRunning() ? route->findInbox() : none;
  if (auto call = route->arrive(request, inbox)) return collect(inbox, Delivery::asJob(std::move(call)));
  route->begin();
  route->finish(cost, isAsk, nullptr);
  isAsk ? sendFailure(*route, message.requestId, cost, env_->endpoints().missing()) : warnOfLostSend(type, *route);
}

void Session::warnOfLostSend(const DeclaredType& type, const InboundRoute& route) {
  if (warnedOfLostSends_.exchange(true)) return;
  const std::string action =
      "drop " + type.declaration.name + " from " + caller_.peer.toString() + " to " + inQuotes(route.name());
  env_->log(LogLevel::warning, env_->endpoints().missing().within(action));
}

void Session::collect(const std::shared_ptr<Inbox>& inbox, JobPtr job) {
  if (collectedFor_ != inbox) {
    deliverCollected();
    collectedFor_ = inbox;
  }
  collected_.push(std::move(job));
}

void Session::deliverCollected() {
  if (collected_.empty()) return;
  JobList jobs(std::move(collected_));  // Those that are refused answer for themselves, after the lock.
  const std::scoped_lock lock(lock_);
  if (!superseded_) collectedFor_->deliver(jobs);
}

void Session::onReadEnd() {
  readAt_ = {};
  deliverCollected();
}

void Session::onDeclareType(DeclareType declaration) {
  declaredBytes_ +=
      sizeof(DeclaredType) + declaration.name.size() + declaration.shape.size() + declaration.replyShape.size();
  if (declaredBytes_ > kMostDeclaredBytes)
    refuseProtocol("declared more than " + formatBytes(kMostDeclaredBytes) + " of types");
  DeclaredType& type = declared_.emplace_back();
  type.hash = hashOfName(declaration.name);
  type.declaration = std::move(declaration);
  types_[type.hash] = &type;
  lastType_ = &type;
}

void Session::onBind(Bind bind) {
  if (bind.name.size() > kLongestEndpointName) refuseProtocol("named an endpoint with more than 1024 bytes");
  if (routes_.size() >= kMostRoutes)
    refuseProtocol("uses more than " + std::to_string(kMostRoutes) + " endpoints at once");
  auto route = std::make_shared<InboundRoute>(shared_from_this(), bind.route, std::move(bind.name));
  if (!routes_.emplace(bind.route, std::move(route)).second) refuseProtocol("bound a route twice");
}

void Session::onWant(const Want& want) {
  const std::shared_ptr<InboundRoute>& route = routeOf(want.route);
  if (want.nextCost == 0) return route->takeBackLoan();
  route->expectAnswer();
  JobPtr job(new WantJob(route, want));
  if (const std::shared_ptr<Inbox>& inbox = route->findInbox()) collect(inbox, std::move(job));
}

void Session::onCancel(const Cancel& cancel) {
  routeOf(cancel.route)->cancel(cancel.requestId, cancel.timedOut ? ErrorCode::timeout : ErrorCode::cancelled);
}

void Session::unparkWhenDrained(std::shared_ptr<InboundRoute> route) {
  std::unique_lock lock(lock_);
  if (closed_) {
    lock.unlock();
    return route->unpark();
  }
  parked_.push_back(std::move(route));
  lock.unlock();
  connection().notifyWhenDrained();
}

void Session::onDrained() {
  std::unique_lock lock(lock_);
  const auto routes = std::exchange(parked_, {});
  lock.unlock();
  for (const auto& route : routes) route->unpark();
}

void Session::onTick() {
  Link::onTick();
  for (const auto& [number, route] : routes_) route->tick();
  warnedOfLostSends_ = false;
  if (outbox_) outbox_->sweep();
}

void Session::onClose(const Error& reason) {
  Link::onClose(reason);
  closed_ = true;
  for (const auto& [number, route] : routes_) route->cancelAll();
  deliverCollected();
  onDrained();
  for (const auto& [number, route] : std::exchange(routes_, {})) {
    route->takeBackLoan();
    route->unpark();
  }
  lastRoute_.reset();
  collectedFor_.reset();
  if (joined_) {
    env_->peers().leave(*this, reason);
  } else if (!outbox_) {
    env_->log(LogLevel::info, reason.within("connection from " + connection().caller().address.toString()));
  }
  if (outbox_) std::exchange(outbox_, nullptr)->onDown(reason);
}

}  // namespace baton::detail
