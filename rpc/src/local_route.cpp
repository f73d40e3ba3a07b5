#include "local_route.hpp"

#include "env_core.hpp"

namespace baton::detail {

class LocalRoute::LocalCall final : public Delivery {
 public:
  LocalCall(std::shared_ptr<LocalRoute> route, std::shared_ptr<Inbox> inbox, Outgoing& message, const AskTerms* terms)
      : Delivery(std::move(inbox), terms != nullptr, terms != nullptr ? terms->deadline : kNever,
                 terms != nullptr ? terms->trace : std::nullopt),
        cost(message.parcel->bytes + kMessageOverhead),
        route_(std::move(route)),
        type_(message.type),
        parcel_(std::move(message.parcel)) {}
  ~LocalCall() override { failIfNeverRun(); }

  const std::size_t cost;
  std::shared_ptr<FutureCore> future;  ///< Null for a send.

 private:
  void run() override {
    if (future) future->started.store(true, std::memory_order_relaxed);
    dispatch();
    parcel_.reset();
  }

  const Handler& findHandler() override {
    const Handler& handler = handlerOf(type_.hash, type_.name);
    if (*handler.type->native == *type_.native) return handler;
    throw Error(ErrorCode::badMessage, "the endpoint takes another C++ type that is also named " + type_.name);
  }

  void* localMessage() override { return parcel_->value; }
  bool decode(void (* /*read*/)(InputArchive&, void*), void* /*into*/) override { return false; }
  [[nodiscard]] const Caller& caller() const override { return route_->env().localCaller(); }
  [[nodiscard]] const FutureCore* localFuture() const override { return future.get(); }

  void putAside() override {
    Delivery::putAside();
    Aftermath aftermath;
    const Lock lock(route_->lock_);
    isPutAside_ = true;
    route_->to_.queuedBytes -= cost;
    route_->putAsideBytes_ += cost;
    route_->announceRoom(route_->to_, aftermath);
  }

  /// Gives its room back, and ends its ask if that is still pending.
  std::optional<PendingCall> settle() {
    Aftermath aftermath;
    const Lock lock(route_->lock_);
    if (std::exchange(settled_, true)) return std::nullopt;
    (isPutAside_ ? route_->putAsideBytes_ : route_->to_.queuedBytes) -= cost;
    route_->announceRoom(route_->to_, aftermath);
    if (!future || route_->pending_.find(future->ticket) == nullptr) return std::nullopt;
    return route_->takePending(future->ticket);
  }

  void succeed(const ReplyValue* reply) override {
    if (!settle()) return;
    if (reply != nullptr) return reply->moveInto(*future, reply->value);
    static_cast<FutureState<void>&>(*future).complete();
  }

  void refuse(const Error& error) override {
    const std::optional<PendingCall> pending = settle();
    if (!pending) return;
    const bool late = route_->env().dispatcher().hasPassed(pending->deadline);
    future->fail((late ? timedOut(*pending) : error).within(describe(type_, route_->to_)));
  }

  std::shared_ptr<LocalRoute> route_;
  const MessageType& type_;
  std::unique_ptr<Parcel> parcel_;
  bool isPutAside_ = false;
  bool settled_ = false;
};

LocalRoute::LocalRoute(std::shared_ptr<EnvCore> env, const std::string& name)
    : Route(env->idOf(name), true), Sender(std::move(env)), to_{uriOf(id)} {}

std::shared_ptr<LocalRoute> LocalRoute::create(EnvCore& env, const std::string& name) {
  auto route = std::make_shared<LocalRoute>(env.shared_from_this(), name);
  env.senders.add(route);
  return route;
}

std::shared_ptr<Route> LocalRoute::sibling(const std::string& name, unsigned /*lane*/) {
  return env().endpoints().routeTo(name);
}

std::shared_ptr<Inbox> LocalRoute::needs() const {
  const Lock lock(lock_);
  return inbox_.lock();
}

bool LocalRoute::hasRoom(const Destination& to) const {
  return Sender::hasRoom(to) && putAsideBytes_ < env().config().inboxBytes / 2;
}

std::shared_ptr<Inbox> LocalRoute::findInbox() {
  std::shared_ptr<Inbox> inbox = inbox_.lock();
  if (inbox && !inbox->isStopping()) return inbox;
  // The name may have been given to a new endpoint.
  inbox = env().endpoints().find(id.name);
  inbox_ = inbox;
  return inbox;
}

Result<void> LocalRoute::post(Outgoing& message, const std::shared_ptr<FutureCore>& future, const AskTerms* terms,
                              const SendOptions& ofSend) {
  Lock lock(lock_);
  if (auto admitted = admit(lock, to_, terms, ofSend); !admitted)
    return failure(admitted.error().within(describe(message.type, to_)));
  const std::shared_ptr<Inbox> inbox = findInbox();
  if (!inbox) return failure(env().endpoints().missing().within(describe(message.type, to_)));

  auto call = std::make_shared<LocalCall>(std::shared_ptr<LocalRoute>(shared_from_this(), this), inbox, message, terms);
  to_.queuedBytes += call->cost;
  if (terms != nullptr) {
    call->future = future;
    addPending({future, &to_, &message.type, terms->timeout, terms->deadline, std::nullopt, call});
  }
  lock.unlock();

  JobList jobs(Delivery::asJob(std::move(call)));
  inbox->deliver(jobs);
  if (jobs.empty()) return {};
  return failure(env().endpoints().missing().within(describe(message.type, to_)));
}

Result<void> LocalRoute::send(Outgoing message, const SendOptions& options) {
  return post(message, nullptr, nullptr, options);
}

void LocalRoute::ask(Outgoing message, const std::shared_ptr<FutureCore>& future, const AskOptions& options) {
  const std::optional<AskTerms> terms = beginAsk(future, options, message.type, to_);
  if (!terms) return;
  if (const Result<void> posted = post(message, future, &*terms); !posted) return future->fail(posted.error());
  if (terms->parent != nullptr) terms->parent->adopt(future);
}

void LocalRoute::withdraw(PendingCall& call, std::uint64_t /*ticket*/, ErrorCode reason, Aftermath& aftermath) {
  aftermath.then([weak = std::move(call.local), reason] {
    if (const auto delivery = weak.lock()) delivery->cancel(reason);
  });
}

}  // namespace baton::detail
