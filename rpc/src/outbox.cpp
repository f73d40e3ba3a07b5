// How messages leave an Outbox within their windows, and how answers come back. Connecting is in outbox_connection.cpp.
#include "outbox.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "session.hpp"

namespace baton::detail {
namespace {

using transport::Body;
using transport::Flush;

/// With no more asks than this pending, one is not taken to be part of a burst.
constexpr std::size_t kFewAsks = 2;
/// Decoding more than this would keep a loop from its other connections.
constexpr std::size_t kDecodedOnLoop = 2 << 20;

std::size_t costOf(std::uint32_t totalSize) { return totalSize + kMessageOverhead; }

bool mayLeave(const OutboundQueue::Binding& binding, std::size_t cost) {
  return binding.hasLoan || binding.inFlight + cost <= binding.window;
}

class RemoteRoute final : public Route {
 public:
  RemoteRoute(EndpointId endpoint, std::shared_ptr<Outbox> outbox, std::shared_ptr<OutboundQueue> queue)
      : Route(std::move(endpoint), false), outbox_(std::move(outbox)), queue_(std::move(queue)) {}

  Result<void> send(Outgoing message, const SendOptions& options) override {
    return outbox_->post(*queue_, message, nullptr, nullptr, options);
  }
  void ask(Outgoing message, const std::shared_ptr<FutureCore>& future, const AskOptions& options) override {
    if (const Result<void> posted = outbox_->post(*queue_, message, future, &options); !posted) {
      future->fail(posted.error());
    }
  }
  Future<void> ready() override { return outbox_->ready(*queue_); }
  std::shared_ptr<Route> sibling(const std::string& name, unsigned lane) override {
    return (outbox_->dials() ? outbox_->env().peers().outboxTo(id.address, lane) : outbox_)->routeTo(name);
  }
  [[nodiscard]] RpcAddress address() const override { return outbox_->address(); }

 private:
  std::shared_ptr<Outbox> outbox_;
  std::shared_ptr<OutboundQueue> queue_;
};

Error toError(const Failure& failure) {
  // A peer cannot know that a message was never sent, and later versions may add codes.
  const bool known = failure.code <= ErrorCode::invalidArgument && failure.code != ErrorCode::unreachable;
  return {known ? failure.code : ErrorCode::remote, failure.text};
}

}  // namespace

std::shared_ptr<Route> Outbox::routeTo(const std::string& name) {
  EndpointId id{name, dials() ? address_ : RpcAddress(), instance_};
  const Lock lock(lock_);
  if (queues_.size() >= forgetAt_) forgetUnused();
  std::shared_ptr<OutboundQueue>& queue = queues_[name];
  if (!queue) {
    queue = std::make_shared<OutboundQueue>();
    queue->uri = uriOf(id);
    queue->name = name;
  }
  return std::make_shared<RemoteRoute>(std::move(id), share(), queue);
}

Result<void> Outbox::post(OutboundQueue& queue, const Outgoing& message, const std::shared_ptr<FutureCore>& future,
                          const AskOptions* options, const SendOptions& ofSend) {
  std::optional<AskTerms> terms;
  if (future) {
    terms = beginAsk(future, *options, message.type, queue);
    if (!terms) return {};
  }
  OutputArchive archive(env().config().maxMessageSize, &env().buffers());
  Result<void> posted;
  try {
    message.type.shapes();  // Here, so that the user's code never runs under the lock.
    message.type.encode(archive, message.value);
  } catch (...) {
    posted = failure(currentError(ErrorCode::badMessage));
  }
  if (posted) posted = enqueue(queue, message.type, Body::of(archive), future, terms ? &*terms : nullptr, ofSend);
  if (!posted) return failure(posted.error().within(describe(message.type, queue)));
  if (terms && terms->parent != nullptr) terms->parent->adopt(future);
  return {};
}

Result<void> Outbox::enqueue(OutboundQueue& queue, const MessageType& type, const Body& body,
                             const std::shared_ptr<FutureCore>& future, const AskTerms* terms,
                             const SendOptions& ofSend) {
  static constexpr AskTerms kOfSend{Duration::forever(), kNever, std::nullopt, nullptr};
  Aftermath aftermath;
  Lock lock(lock_);
  const bool waits = !hasRoom(queue);
  if (Result<void> admitted = admit(lock, queue, terms, ofSend); !admitted) return admitted;
  if (session_ && body.totalSize > session_->peer().maxMessageSize) return failure(tooLargeForPeer());

  const AskTerms& held = terms != nullptr ? *terms : kOfSend;
  const std::uint64_t ticket = future ? addPending({future, &queue, &type, held.timeout, held.deadline}) : 0;
  if (canWrite() && !waits && queue.messages.empty() && mayLeave(queue.binding, costOf(body.totalSize))) {
    write(queue, {type, body, ticket, held.timeout, held.trace});
    const Flush ofAsk = pending_.size() <= kFewAsks ? Flush::lone : Flush::awaited;
    flush(aftermath, future ? ofAsk : Flush::normal);
    return {};
  }

  queue.messages.push_back({&type, std::string(body.copied), std::vector(body.buffers.begin(), body.buffers.end()),
                            body.payloadSize, body.totalSize, ticket, held.deadline, held.trace});
  queue.queuedBytes += costOf(body.totalSize);
  if (future) pending_.find(ticket)->queued = std::prev(queue.messages.end());
  if (!future) ++queuedSends_;
  session_ ? pump(queue, aftermath) : ensureConnecting(aftermath);
  return {};
}

/// Endpoints hear of a connection's end before `onDown` comes, and what they send then is for the next connection.
bool Outbox::canWrite() const { return session_ && !session_->isClosed() && !session_->isSuperseded(); }

void Outbox::flush(Aftermath& aftermath, Flush urgency) const {
  aftermath.flush(session_->sharedConnection(), urgency);
}

void Outbox::bind(OutboundQueue& queue) {
  queue.binding.used = true;
  if (queue.binding.route != 0) return;
  do {
    ++lastRoute_;
  } while (lastRoute_ == 0 || !bound_.emplace(lastRoute_, &queue).second);
  queue.binding.route = lastRoute_;
  session_->queueControl(MessageKind::bind, Bind{lastRoute_, queue.name});
}

void Outbox::write(OutboundQueue& queue, const Departure& message) {
  bind(queue);
  OutboundQueue::Binding& binding = queue.binding;
  const MessageType& type = message.type;
  if (std::exchange(lastType_, &type) != &type && std::exchange(declared_[type.hash], &type) != &type) {
    session_->queueControl(MessageKind::declareType,
                           DeclareType{type.name, type.shapes().message, type.shapes().reply});
  }

  struct [[gnu::packed]] {
    RequestHeader request;
    std::array<char, sizeof(TraceContext)> trace;
  } header{{0, binding.route, type.hash, message.body.payloadSize, message.timeLeft.chrono().count()}, {}};
  if (message.trace) {
    header.request.flags |= RequestHeader::kTraced;
    std::memcpy(&header.trace, &*message.trace, sizeof(TraceContext));
  }
  if (std::exchange(binding.hasLoan, false)) {
    header.request.flags |= RequestHeader::kOnLoan;
  } else {
    binding.inFlight += costOf(message.body.totalSize);
  }
  binding.mayWant = true;

  const bool isAsk = message.ticket != 0;
  const std::uint64_t end =
      session_->queue(isAsk ? FrameType::rpcRequest : FrameType::oneWayMessage,
                      static_cast<std::int64_t>(message.ticket), static_cast<std::uint8_t>(MessageKind::request),
                      bytesOf(header).substr(0, message.trace ? sizeof header : sizeof header.request), message.body);
  if (!isAsk) lastSendEnd_ = end;
}

void Outbox::pump(OutboundQueue& queue, Aftermath& aftermath) {
  OutboundQueue::Binding& binding = queue.binding;
  const TimePoint now =
      !queue.messages.empty() && queue.messages.front().ticket != 0 ? env().dispatcher().now() : TimePoint();
  while (canWrite() && !queue.messages.empty()) {
    const QueuedMessage& next = queue.messages.front();
    if (!mayLeave(binding, costOf(next.totalSize))) {
      if (binding.awaitsGrant || !std::exchange(binding.mayWant, false)) break;
      binding.awaitsGrant = true;
      bind(queue);
      const bool linkIsIdle = !session_->connection().isBacklogged();
      session_->queueControl(MessageKind::want, Want{binding.route, costOf(next.totalSize), linkIsIdle});
      flush(aftermath);
      aftermath.then([loop = reactor()] { loop->ensureAttended(); });
      break;
    }
    Duration timeLeft = Duration::forever();
    if (next.ticket != 0) {
      PendingCall& call = *pending_.find(next.ticket);
      call.queued.reset();
      const TimePoint leavesAt = now != TimePoint() ? now : env().dispatcher().now();
      if (next.deadline != kNever) timeLeft = std::min(call.timeout, Duration(next.deadline - leavesAt));
    }
    write(
        queue,
        {*next.type, {next.copied, next.buffers, next.payloadSize, next.totalSize}, next.ticket, timeLeft, next.trace});
    flush(aftermath);
    dequeue(queue, queue.messages.begin(), aftermath);
  }
  announceRoom(queue, aftermath);
}

void Outbox::dequeue(OutboundQueue& queue, std::list<QueuedMessage>::iterator message, Aftermath& aftermath) {
  queue.queuedBytes -= costOf(message->totalSize);
  if (message->ticket == 0) --queuedSends_;
  // A Buffer's owner may be the user's, and must not be destroyed under the lock.
  if (!message->buffers.empty()) aftermath.then([dropped = std::move(message->buffers)] {});
  queue.messages.erase(message);
}

void Outbox::withdraw(PendingCall& call, std::uint64_t ticket, ErrorCode reason, Aftermath& aftermath) {
  auto& queue = static_cast<OutboundQueue&>(*call.to);
  if (call.queued) {
    if (*call.queued == queue.messages.begin()) queue.binding.mayWant = true;
    dequeue(queue, *call.queued, aftermath);
    pump(queue, aftermath);
  } else if (session_) {
    session_->queueControl(MessageKind::cancel, Cancel{queue.binding.route, static_cast<std::int64_t>(ticket),
                                                       reason == ErrorCode::timeout});
    flush(aftermath);
  }
}

OutboundQueue* Outbox::queueOf(std::uint32_t route) const {
  const auto found = bound_.find(route);
  return found != bound_.end() ? found->second : nullptr;
}

void Outbox::returnCredit(OutboundQueue* queue, std::uint64_t bytes, Aftermath& aftermath) {
  if (queue == nullptr) return;
  queue->binding.inFlight -= std::min(bytes, queue->binding.inFlight);
  if (!queue->messages.empty()) pump(*queue, aftermath);
}

void Outbox::onCredit(const Credit& credit) {
  Aftermath aftermath;
  const Lock lock(lock_);
  returnCredit(queueOf(credit.route), credit.bytes, aftermath);
}

void Outbox::onGrant(const Grant& grant) {
  Aftermath aftermath;
  const Lock lock(lock_);
  OutboundQueue* queue = queueOf(grant.route);
  if (queue == nullptr) return;
  OutboundQueue::Binding& binding = queue->binding;
  binding.awaitsGrant = false;
  binding.mayWant |= grant.window > binding.window;
  binding.window = std::max(binding.window, grant.window);
  binding.hasLoan = grant.loan && !queue->messages.empty();
  if (grant.loan && !binding.hasLoan) {
    session_->queueControl(MessageKind::want, Want{.route = grant.route});
    flush(aftermath);
  }
  pump(*queue, aftermath);
}

void Outbox::onReply(const transport::LinkMessage& message, DecodeContext& context) {
  std::string_view bytes = message.bytes;
  const auto header = takeHeader<ReplyHeader>(bytes);
  const std::string_view payload = takeBytes(bytes, header.payloadSize);
  const auto ticket = static_cast<std::uint64_t>(message.requestId);

  Aftermath aftermath;
  Lock lock(lock_);
  const PendingCall* pending = pending_.find(ticket);
  if (pending == nullptr || pending->type == nullptr || pending->queued) {
    return returnCredit(queueOf(header.route), header.credit, aftermath);
  }
  auto& queue = static_cast<OutboundQueue&>(*pending->to);
  if (MessageKind{message.kind} == MessageKind::failure) {
    // A handler that ran out of the same time as its caller may say so first.
    const bool late = env().dispatcher().hasPassed(pending->deadline);
    const Error error = late ? timedOut(*pending) : toError(Session::readControl<Failure>(payload));
    failPending(ticket, error, aftermath);
    return returnCredit(&queue, header.credit, aftermath);
  }
  const PendingCall call = takePending(ticket);
  returnCredit(&queue, header.credit, aftermath);
  lock.unlock();

  // A bound queue is dropped only by this thread, so its name is still there.
  const auto decode = [](FutureCore& future, InputArchive&& archive, const auto& describeCall) {
    try {
      future.decodeReply(archive);
    } catch (...) {
      future.fail(Error(ErrorCode::badMessage, currentError({}).what()).within(describeCall() + ": the reply"));
    }
  };
  if (payload.size() <= kDecodedOnLoop || Dispatcher::ofThisThread() == nullptr) {
    return decode(*call.future, InputArchive(payload, message.frame.keep(bytes), &context),
                  [&] { return describe(*call.type, queue); });
  }
  reactor()->offload([decode, future = call.future, payload = message.frame.keep(payload), session = session_,
                      attachments = message.frame.keep(bytes), description = describe(*call.type, queue)] {
    decode(*future, InputArchive(payload.view(), attachments, session.get()), [&] { return description; });
  });
}

}  // namespace baton::detail
