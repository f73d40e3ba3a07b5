// How an RpcEnv ends. Every wait here is bounded on the monotonic clock, except for the user's own code to return.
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

TimePoint soon(Duration span) { return span.after(std::chrono::steady_clock::now()); }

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
  return phase_.compare_exchange_strong(running, Phase::draining);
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
  if (begins && ownThread) endOnOwnThread(false);
  std::thread closer = std::move(closer_);
  lock.unlock();
  if (ownThread) return closer.joinable() ? closer.detach() : void();
  Reactor::leaveCurrentUnless(nullptr);
  begins ? end(false) : closer.join();
}

void EnvCore::awaitTermination() {
  if (Dispatcher::ofThisThread() == dispatcher_.get()) {
    throw Error(ErrorCode::deadlock, "awaitTermination() on a thread of the RpcEnv would wait for itself");
  }
  startAccepting();
  std::unique_lock lock(mutex_);
  terminatedWake_.wait(lock, [this] { return terminated_; });
}

void EnvCore::end(bool graceful) {
  const TimePoint deadline = soon(config_.drainTimeout);
  if (server_) server_->stop();
  letEndpointsFinish(graceful, deadline);
  phase_ = Phase::closed;
  closeConnections(deadline);
  dispatcher_->stop();
  actorSystem_.reset();
  transport_->pool.trim();
  transport_->pool.trim();
  const std::scoped_lock lock(mutex_);
  terminated_ = true;
  terminatedWake_.notify_all();
}

void EnvCore::letEndpointsFinish(bool graceful, TimePoint deadline) {
  sleepUntil(IdleCheck(endpoints_, graceful), graceful ? deadline : std::min(deadline, soon(kSettling)));
  endpoints_.stopAll();
  if (!graceful) stopPendingCalls();

  const auto onlyVerifierLeft = [this] { return endpoints_.countUnfinished() == 1; };
  sleepUntil(onlyVerifierLeft, graceful ? std::max(deadline, soon(kLastAsks)) : soon(kLastAsks));
  phase_ = Phase::sendsOnly;
  stopPendingCalls();
  if (!sleepUntil(onlyVerifierLeft, deadline)) {
    for (const auto& inbox : endpoints_.unfinished()) inbox->skipQueued();
    sleepUntil(onlyVerifierLeft);
  }
  endpoints_.stop(*endpoints_.find(RpcEndpointVerifier::kName));
  sleepUntil([this] { return endpoints_.countUnfinished() == 0; });
}

void EnvCore::stopPendingCalls() {
  for (const auto& sender : senders.living()) sender->stopPending();
}

void EnvCore::closeConnections(TimePoint deadline) {
  // Sends from `onStop` get their chance although the endpoints have used up the time.
  deadline = std::max(deadline, soon(kLinger));
  const auto outboxes = peers_.outboxes();
  const auto holdsSends = [&](bool orOnTheWay) {
    return std::ranges::any_of(outboxes, [&](const auto& outbox) { return outbox->holdsSends(orOnTheWay); });
  };
  sleepUntil([&] { return !holdsSends(false); }, deadline);
  for (const auto& outbox : outboxes) outbox->abandon();

  for (const auto& connection : connections_.living()) connection->finish();
  std::uint64_t written = 0;
  do {
    written = transport_->lingeringBytes;
    if (sleepUntil([this] { return transport_->connections == 0; }, soon(kLinger))) return;
  } while ((transport_->lingeringBytes != written || holdsSends(true)) && std::chrono::steady_clock::now() < deadline);
}

}  // namespace baton::detail
