// How an RpcEnv ends. Every wait here is bounded by its clock, except for the user's own code to return.
#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "outbox.hpp"
#include "server.hpp"
#include "verifier.hpp"

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// Without a drain, queued work gets this long to run to its end among all the endpoints.
constexpr auto kSettling = 20ms;
/// Without a drain, `onStop` gets this long for asks of its own.
constexpr auto kLastAsks = 250ms;
/// A peer that takes no bytes for this long is not waited for, unless sends to it would be lost.
constexpr auto kLinger = 250ms;

/// Work may move from one endpoint to another during a pass, so two have to agree.
class IdleCheck {
 public:
  IdleCheck(const EndpointRegistry& endpoints, bool orUnanswered)
      : endpoints_(endpoints), orUnanswered_(orUnanswered) {}

  bool operator()() const {
    const auto first = pass();
    return first && first == pass();
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> pass() const {
    std::uint64_t handled = 0;
    for (const auto& inbox : endpoints_.unfinished()) {
      const std::optional<std::uint64_t> idleAt = inbox->idleAt(orUnanswered_);
      if (!idleAt) return std::nullopt;
      handled += *idleAt;
    }
    return handled;
  }

  const EndpointRegistry& endpoints_;
  bool orUnanswered_;
};

}  // namespace

bool EnvCore::acceptsWhileEnding(bool ask) const {
  // What was accepted may need more messages to finish, but the user's own threads bring new work.
  return Dispatcher::ofThisThread() == dispatcher_.get() && phase_ <= (ask ? Phase::draining : Phase::sendsOnly);
}

bool EnvCore::beginEnding() {
  Phase running = Phase::running;
  if (!phase_.compare_exchange_strong(running, Phase::draining)) return false;
  dispatcher_->closer().setBusy(true);
  return true;
}

void EnvCore::endOnOwnThread(bool graceful) {
  closer_ = dispatcher_->startThread([self = shared_from_this(), graceful] { self->end(graceful); });
}

void EnvCore::shutdown() {
  const std::scoped_lock lock(mutex_);
  if (beginEnding()) endOnOwnThread(true);
}

void EnvCore::destroy() {
  const bool ownThread = Dispatcher::ofThisThread() == dispatcher_.get();
  std::unique_lock lock(mutex_);
  const bool begins = beginEnding();
  // This thread may be the one that steps the clock.
  const bool endsHere = begins && !ownThread && !config_.clock;
  if (begins && !endsHere) endOnOwnThread(false);
  std::thread closer = std::move(closer_);
  lock.unlock();
  if (ownThread) return closer.joinable() ? closer.detach() : void();
  Reactor::leaveCurrentUnless(nullptr);
  if (endsHere) return end(false);
  terminated_->wait();
  closer.join();
}

void EnvCore::awaitTermination() {
  if (Dispatcher::ofThisThread() == dispatcher_.get()) {
    throw Error(ErrorCode::deadlock, "awaitTermination() on a thread of the RpcEnv would wait for itself");
  }
  startAccepting();
  terminated_->wait();
}

void EnvCore::end(bool graceful) {
  Closer& closer = dispatcher_->closer();
  const TimePoint deadline = closer.soon(config_.drainTimeout);
  if (server_) server_->stop();
  letEndpointsFinish(graceful, deadline);
  phase_ = Phase::closed;
  closeConnections(deadline);
  dispatcher_->stop();
  actorSystem_.reset();
  transport_->pool.trim();
  transport_->pool.trim();
  terminated_->complete();
  closer.setBusy(false);
}

void EnvCore::letEndpointsFinish(bool graceful, TimePoint deadline) {
  Closer& closer = dispatcher_->closer();
  closer.sleepUntil(IdleCheck(endpoints_, graceful), graceful ? deadline : std::min(deadline, closer.soon(kSettling)));
  endpoints_.stopAll();
  if (!graceful) stopPendingCalls();

  const auto onlyVerifierLeft = [this] { return endpoints_.countUnfinished() == 1; };
  closer.sleepUntil(onlyVerifierLeft, graceful ? std::max(deadline, closer.soon(kLastAsks)) : closer.soon(kLastAsks));
  phase_ = Phase::sendsOnly;
  stopPendingCalls();
  if (!closer.sleepUntil(onlyVerifierLeft, deadline)) {
    skipQueuedWork();
    closer.sleepUntil(onlyVerifierLeft);
  }
  endpoints_.stop(*endpoints_.find(RpcEndpointVerifier::kName));
  closer.sleepUntil([this] { return endpoints_.countUnfinished() == 0; });
}

void EnvCore::skipQueuedWork() const {
  const auto busy = endpoints_.unfinished();
  if (busy.empty()) return;
  const std::string others = busy.size() > 1 ? " and " + std::to_string(busy.size() - 1) + " more" : "";
  log(LogLevel::warning, Error(ErrorCode::timeout, "still busy, so queued work is dropped (RpcEnvConfig::drainTimeout)")
                             .within("stop the endpoint " + inQuotes(busy.front()->name()) + others));
  for (const auto& inbox : busy) inbox->skipQueued();
}

void EnvCore::stopPendingCalls() {
  for (const auto& sender : senders.living()) sender->stopPending();
}

void EnvCore::closeConnections(TimePoint deadline) {
  Closer& closer = dispatcher_->closer();
  // Sends from `onStop` get their chance although the endpoints have used up the time.
  deadline = std::max(deadline, closer.soon(kLinger));
  const auto outboxes = peers_.outboxes();
  const auto holdsSends = [&](bool orOnTheWay) {
    return std::ranges::any_of(outboxes, [&](const auto& outbox) { return outbox->holdsSends(orOnTheWay); });
  };
  closer.sleepUntil([&] { return !holdsSends(false); }, deadline);
  for (const auto& outbox : outboxes) outbox->abandon();

  for (const auto& connection : connections_.living()) connection->finish();
  std::uint64_t written = 0;
  do {
    written = transport_->lingeringBytes;
    if (closer.sleepUntil([this] { return transport_->connections == 0; }, closer.soon(kLinger))) return;
  } while ((transport_->lingeringBytes != written || holdsSends(true)) && dispatcher_->now() < deadline);
}

}  // namespace baton::detail
