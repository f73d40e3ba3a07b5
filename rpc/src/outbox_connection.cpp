// How an Outbox gets a connection, and what becomes of its messages when it loses one.
#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "outbox.hpp"
#include "session.hpp"

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kFirstBackOff = 10ms;
constexpr std::chrono::nanoseconds kLongestBackOff = 500ms;

}  // namespace

Outbox::Outbox(std::shared_ptr<EnvCore> env, RpcAddress address, unsigned lane)
    : Sender(std::move(env)), address_(std::move(address)), lane_(lane) {
  reactor_ = &this->env().pickReactor();
}

Outbox::Outbox(std::shared_ptr<EnvCore> env, std::uint64_t instance, RpcAddress seenAt)
    : Sender(std::move(env)), address_(std::move(seenAt)), instance_(instance) {
  reactor_ = &this->env().dispatcher().firstReactor();
}

void Outbox::ensureConnecting(Aftermath& aftermath) {
  if (std::exchange(connecting_, true)) return;
  aftermath.then([self = share(), due = nextAttempt_] {
    Dispatcher& dispatcher = self->env().dispatcher();
    if (dispatcher.now() >= due) return self->connect();
    dispatcher.startTimer(due, [self] { self->connect(); });
  });
}

void Outbox::connect() {
  if (!dials()) {
    const std::shared_ptr<Session> session = env().peers().sessionFrom(instance_);
    if (session) return session->attach(share());
    return onDown({ErrorCode::unreachable, "its RpcEnv is in client mode, and has no connection to this one"});
  }
  transport::Hello hello = env().hello();
  // An Outbox that no ref leads to ends with its connection. Its successor has to continue the same line.
  hello.outbox = hashOfName(address_.toString() + "/" + std::to_string(lane_));
  hello.generation = ++env().lastGeneration;
  hello.lane = lane_;
  Session::dial(share(), *reactor(), std::move(hello));
}

void Outbox::onUp(const std::shared_ptr<Session>& session) {
  Aftermath aftermath;
  const Lock lock(lock_);
  session_ = session;
  reactor_ = &session->reactor();
  connecting_ = false;
  backOff_ = {};
  ++connections_;
  const std::uint64_t largest = session->peer().maxMessageSize;
  if (largest < env().config().maxMessageSize) dropQueued(tooLargeForPeer(), aftermath, largest + 1);
  for (const auto& [name, queue] : queues_) pump(*queue, aftermath);
}

void Outbox::onDown(const Error& reason) {
  Aftermath aftermath;
  const Lock lock(lock_);
  connecting_ = false;
  if (!session_) {
    // A peer that answered, if only to say that it is Spark, is not one to back off from.
    const bool answered = Session::isPlainSpark(reason);
    backOff_ = answered || !dials() ? 0ns : std::clamp(backOff_ * 2, kFirstBackOff, kLongestBackOff);
    nextAttempt_ = env().dispatcher().now() + backOff_;
    const bool keepsCode = answered || reason.code() == ErrorCode::unauthenticated ||
                           reason.code() == ErrorCode::overloaded || reason.code() == ErrorCode::stopped;
    return dropQueued(keepsCode ? reason : Error(ErrorCode::unreachable, reason.what()), aftermath);
  }

  aftermath.then([ended = std::exchange(session_, nullptr)] {});
  bound_.clear();
  declared_.clear();
  lastType_ = nullptr;
  lastSendEnd_ = 0;
  const Error lost(reason.code() == ErrorCode::stopped ? reason.code() : ErrorCode::disconnected, reason.what());
  for (const std::uint64_t ticket : pending_.tickets()) {
    const PendingCall& call = *pending_.find(ticket);
    if (call.type != nullptr && !call.queued) failPending(ticket, lost, aftermath);
  }
  // What never left goes on the next connection.
  for (const auto& [name, queue] : queues_) {
    queue->binding = {};
    if (!queue->messages.empty()) ensureConnecting(aftermath);
  }
}

Error Outbox::tooLargeForPeer() const {
  return {ErrorCode::tooLarge,
          "larger than " + formatBytes(session_->peer().maxMessageSize) + " (the peer's RpcEnvConfig::maxMessageSize)"};
}

void Outbox::dropQueued(const Error& error, Aftermath& aftermath, std::uint64_t fromSize) {
  const std::size_t sendsBefore = queuedSends_;
  for (const auto& [name, queue] : queues_) {
    for (auto next = queue->messages.begin(); next != queue->messages.end();) {
      const auto message = next++;
      if (message->totalSize < fromSize) continue;
      if (message->ticket != 0) failPending(message->ticket, error, aftermath);
      dequeue(*queue, message, aftermath);
    }
    announceRoom(*queue, aftermath);
  }
  const std::size_t sends = sendsBefore - queuedSends_;
  if (sends == 0) return;
  aftermath.then(
      [this, lost = error.within(std::to_string(sends) + " sent to " + address_.toString() + " never left")] {
        env().log(LogLevel::warning, lost);
        env().endpoints().broadcast([lost, peer = address_](RpcEndpoint& each) { each.onNetworkError(lost, peer); });
      });
}

void Outbox::abandon() {
  Aftermath aftermath;
  const Lock lock(lock_);
  dropQueued({ErrorCode::stopped, "the peer did not take them in time (RpcEnvConfig::drainTimeout)"}, aftermath);
}

void Outbox::sweep() {
  Aftermath aftermath;
  const Lock lock(lock_);
  // A window that could not grow may do so now, although none of its asks has been answered.
  for (const auto& [route, queue] : bound_) {
    queue->binding.mayWant = true;
    pump(*queue, aftermath);
  }
  std::erase_if(bound_, [&](const auto& entry) {
    OutboundQueue& queue = *entry.second;
    OutboundQueue::Binding& binding = queue.binding;
    const bool busy = binding.inFlight > 0 || binding.awaitsGrant || queue.pendingCalls > 0 || !queue.messages.empty();
    if (std::exchange(binding.used, false) || busy) return false;
    session_->queueControl(MessageKind::unbind, Unbind{binding.route});
    flush(aftermath);
    binding = {};
    return true;
  });
  forgetUnused();
  pending_.shrink();
}

void Outbox::forgetUnused() {
  std::erase_if(queues_, [](const auto& entry) {
    const OutboundQueue& queue = *entry.second;
    return entry.second.use_count() == 1 && queue.binding.route == 0 && queue.pendingCalls == 0 &&
           queue.messages.empty();
  });
  forgetAt_ = (2 * queues_.size()) + 16;
}

bool Outbox::holdsSends(bool orOnTheWay) const {
  Lock lock(lock_);
  if (queuedSends_ > 0) return true;
  if (!orOnTheWay || lastSendEnd_ == 0) return false;
  const std::shared_ptr<Session> session = session_;
  const std::uint64_t end = lastSendEnd_;
  lock.unlock();
  return session->connection().isDelivering(end);
}

void Outbox::addTo(PeerStats& stats) const {
  const Lock lock(lock_);
  stats.reconnects += connections_ - std::min<std::uint64_t>(connections_, 1);
  for (const auto& [name, queue] : queues_) {
    stats.pendingAsks += queue->pendingCalls - queue->roomWaiters.size();
    stats.outboxBytes += queue->queuedBytes;
  }
}

}  // namespace baton::detail
