#include "sender.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "scope.hpp"

namespace baton::detail {
namespace {

void succeedLater(PendingCall call, Aftermath& aftermath) {
  aftermath.then([future = std::move(call.future)] { static_cast<FutureState<void>&>(*future).complete(); });
}

}  // namespace

void Aftermath::runSteps() noexcept {
  for (const Function<void()>& step : steps_) step();
}

Sender::~Sender() {
  if (alarm_.first != kNever) env_->dispatcher().cancelTimer(alarm_);
}

Executor* Sender::executor() const { return &env_->dispatcher(); }

std::string Sender::describe(const MessageType& type, const Destination& to) {
  return (type.isAsked ? "ask " : "send ") + type.name + " to " + to.uri;
}

std::optional<AskTerms> Sender::beginAsk(const std::shared_ptr<FutureCore>& future, const AskOptions& options,
                                         const MessageType& type, const Destination& to) {
  future->source = shared_from_this();
  AskTerms terms{options.timeout.value_or(env_->config().askTimeout), kNever, options.trace,
                 options.detached ? nullptr : Delivery::unanswered()};
  if (terms.parent != nullptr && !terms.trace) terms.trace = terms.parent->trace();
  if (terms.parent != nullptr && !options.timeout) {
    terms.timeout = terms.parent->timeLeft();
    terms.deadline = terms.parent->deadline();
  } else {
    terms.deadline = env_->dispatcher().deadlineAfter(terms.timeout);
  }
  if (terms.timeout == Duration()) {
    future->fail(Error(ErrorCode::timeout, "no time is left (AskOptions::timeout)").within(describe(type, to)));
  } else if (terms.parent != nullptr && terms.parent->wasCancelled()) {
    future->fail(givenUp(terms.parent->reasonToGiveUp()).within(describe(type, to)));
  }
  if (future->done()) return std::nullopt;
  return terms;
}

bool Sender::hasRoom(const Destination& to) const { return to.queuedBytes < env_->config().outboxBytes; }

Error Sender::noRoom() const {
  return {ErrorCode::overloaded, "the endpoint is not keeping up, and " + formatBytes(env_->config().outboxBytes) +
                                     " wait for it (RpcEnvConfig::outboxBytes); see RpcEndpointRef::ready"};
}

Result<void> Sender::admit(Lock& lock, Destination& to, const AskTerms* terms, const SendOptions& ofSend) {
  std::optional<TimePoint> deadline;
  while (env_->accepts(terms != nullptr)) {
    if (hasRoom(to)) return {};
    if (!currentScope().mayWaitForRoom) return failure(noRoom());
    if (!deadline) {
      const Duration patience = ofSend.timeout.value_or(env_->config().askTimeout);
      deadline = terms != nullptr ? terms->deadline : patience.after(env_->dispatcher().now());
    }
    lock.unlock();
    const Result<void> room = waitFor(&to, *deadline).result();
    lock.lock();
    if (!room && room.error().code() == ErrorCode::overloaded) return failure(noRoom());
  }
  return failure(EnvCore::stopped());
}

Future<void> Sender::sleep(Duration delay) { return waitFor(nullptr, delay.after(env_->dispatcher().now())); }

Future<void> Sender::ready(Destination& to) {
  return waitFor(&to, env_->dispatcher().deadlineAfter(env_->config().askTimeout));
}

Future<void> Sender::waitFor(Destination* to, TimePoint deadline) {
  auto future = std::make_shared<FutureState<void>>();
  future->source = shared_from_this();
  // Nobody else has the Future yet, so completing it under the lock runs nothing.
  const Lock lock(lock_);
  if (!env_->accepts(true)) {
    future->fail(EnvCore::stopped());
  } else if (to != nullptr && hasRoom(*to)) {
    future->complete();
  } else {
    const std::uint64_t ticket = addPending({.future = future, .to = to, .deadline = deadline});
    if (to != nullptr) to->roomWaiters.push_back(ticket);
  }
  return Future<void>(std::move(future));
}

void Sender::announceRoom(Destination& to, Aftermath& aftermath) {
  if (to.roomWaiters.empty() || !hasRoom(to)) return;
  for (const std::uint64_t ticket : std::exchange(to.roomWaiters, {})) succeedLater(takePending(ticket), aftermath);
}

std::uint64_t Sender::addPending(PendingCall call) {
  const TimePoint deadline = call.deadline;
  if (call.to != nullptr) ++call.to->pendingCalls;
  FutureCore& future = *call.future;
  future.ticket = pending_.add(std::move(call), deadline);
  if (deadline < alarm_.first) arm(deadline);
  return future.ticket;
}

PendingCall Sender::takePending(std::uint64_t ticket) {
  PendingCall call = pending_.take(ticket);
  if (call.to != nullptr) --call.to->pendingCalls;
  return call;
}

void Sender::failPending(std::uint64_t ticket, const Error& error, Aftermath& aftermath) {
  PendingCall call = takePending(ticket);
  std::string context = "sleep";
  if (call.to != nullptr) context = call.type != nullptr ? describe(*call.type, *call.to) : "room at " + call.to->uri;
  if (call.to != nullptr && call.type == nullptr) std::erase(call.to->roomWaiters, ticket);
  aftermath.then([future = std::move(call.future), error = error.within(context)] { future->fail(error); });
}

void Sender::giveUp(std::uint64_t ticket, const Error& error, Aftermath& aftermath) {
  PendingCall call = *pending_.find(ticket);
  failPending(ticket, error, aftermath);
  if (call.type != nullptr) withdraw(call, ticket, error.code(), aftermath);
}

void Sender::cancel(FutureCore& future, ErrorCode reason) {
  Aftermath aftermath;
  const Lock lock(lock_);
  if (pending_.find(future.ticket) != nullptr) giveUp(future.ticket, givenUp(reason), aftermath);
}

void Sender::stopPending() {
  Aftermath aftermath;
  const Lock lock(lock_);
  // The newest first, so that withdrawing one does not let the next leave.
  std::vector<std::uint64_t> tickets = pending_.tickets();
  std::ranges::reverse(tickets);
  for (const std::uint64_t ticket : tickets) {
    if (pending_.find(ticket) != nullptr) giveUp(ticket, EnvCore::stopped(), aftermath);
  }
}

/// One timer stands for all deadlines. It is moved only to an earlier time, so that steady traffic never touches it.
void Sender::arm(TimePoint due) {
  Dispatcher& dispatcher = env_->dispatcher();
  if (alarm_.first != kNever) dispatcher.cancelTimer(alarm_);
  alarm_ = {kNever, 0};
  if (due == kNever) return;
  alarm_ = dispatcher.startTimer(due, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->expire();
  });
}

void Sender::expire() {
  Aftermath aftermath;
  const Lock lock(lock_);
  const TimePoint now = env_->dispatcher().now();
  for (auto next = pending_.earliest(); next.first <= now; next = pending_.earliest()) {
    const PendingCall& call = *pending_.find(next.second);
    if (call.to == nullptr) {
      succeedLater(takePending(next.second), aftermath);
    } else {
      giveUp(next.second, call.type != nullptr ? timedOut(call) : noRoom(), aftermath);
    }
  }
  arm(pending_.earliest().first);
  pending_.shrink();
}

Error Sender::timedOut(const PendingCall& call) {
  return {ErrorCode::timeout, "no reply within " + toString(call.timeout) + " (AskOptions::timeout)"};
}

}  // namespace baton::detail
