#include <baton/base/text.hpp>
#include <baton/rpc/rpc_endpoint.hpp>

#include "env_core.hpp"
#include "scope.hpp"
#include "verifier.hpp"

namespace baton {
namespace detail {
namespace {

/// A callback that an endpoint has been promised. Its Inbox owns it until it is cancelled, is done, or the Inbox stops.
class Promised : public Subscription, public std::enable_shared_from_this<Promised> {
 public:
  explicit Promised(Inbox& inbox) : inbox_(inbox.share()) {}

  void cancel() final {
    const auto alive = shared_from_this();
    if (cancelled_.exchange(true)) return;
    withdraw();
    inbox_->removeHook(this);
  }

 protected:
  /// Stops whatever would bring the callback about.
  virtual void withdraw() = 0;

  Cancellable adopt() {
    inbox_->atStop(this, [self = shared_from_this()] { self->cancel(); });
    return Cancellable(weak_from_this());
  }

  std::shared_ptr<Inbox> inbox_;
  std::atomic<bool> cancelled_{false};
};

class EndpointTimer final : public Promised {
 public:
  EndpointTimer(Inbox& inbox, Duration delay, bool repeats, Function<void()> callback)
      : Promised(inbox), delay_(delay), repeats_(repeats), callback_(std::move(callback)) {}

  Cancellable start() {
    Cancellable handle = adopt();
    arm(delay_.after(dispatcher().now()));
    return handle;
  }

  void withdraw() override {
    const std::scoped_lock lock(mutex_);
    dispatcher().cancelTimer(timer_);
  }

 private:
  [[nodiscard]] Dispatcher& dispatcher() const { return inbox_->env().dispatcher(); }

  void arm(TimePoint due) {
    const std::scoped_lock lock(mutex_);
    if (cancelled_ || due == kNever) return;
    // Weak, so that the callback is destroyed with the endpoint and not on the standby.
    timer_ = dispatcher().startTimer(due, [this, weak = weak_from_this(), inbox = inbox_, due] {
      inbox->enqueue(makeJob([this, weak, due] {
        if (const auto alive = weak.lock()) fire(due);
      }));
    });
  }

  void fire(TimePoint due) {
    if (cancelled_) return;
    if (!repeats_) cancel();
    try {
      callback_();
    } catch (...) {
      reportException();
    }
    if (!repeats_) return;
    const TimePoint now = dispatcher().now();
    arm(delay_.after(now - ((now - due) % delay_.chrono())));
  }

  const Duration delay_;
  const bool repeats_;
  const Function<void()> callback_;
  std::mutex mutex_;
  TimerId timer_{};
};

class EndpointWatch final : public Promised {
 public:
  EndpointWatch(Inbox& inbox, const RpcEndpointRef& ref, Function<void(const Error&)> callback)
      : Promised(inbox),
        uri_(ref.uri()),
        callback_(std::move(callback)),
        ended_(RpcEndpointVerifier::beside(ref).ask(WatchEndpoint{ref.name()},
                                                    {.timeout = Duration::forever(), .detached = true})) {}

  Cancellable start() {
    Cancellable handle = adopt();
    const ScopeGuard scope({.inbox = inbox_.get(), .mayWaitForRoom = false});
    ended_.onComplete([this, weak = weak_from_this()](const Result<void>& outcome) {
      const auto alive = weak.lock();
      if (!alive || cancelled_) return;
      cancel();
      const Error reason = outcome ? Error(ErrorCode::stopped, "it has stopped") : withoutContext(outcome.error());
      callback_(reason.within("watch " + uri_));
    });
    return handle;
  }

  void withdraw() override { ended_.cancel(); }

 private:
  const std::string uri_;
  const Function<void(const Error&)> callback_;
  const Future<void> ended_;
};

}  // namespace

void reportException() { currentScope().inbox->report(currentError(ErrorCode::remote)); }

}  // namespace detail

detail::Inbox& RpcEndpoint::inbox() const {
  if (inbox_ != nullptr) return *inbox_;
  throw Error(ErrorCode::invalidArgument,
              "self(), rpcEnv(), stop(), timers, watch() and spawn() are valid from onStart(), not in the constructor");
}

Executor& RpcEndpoint::executor() const { return inbox(); }

std::shared_ptr<detail::PromiseSource> RpcEndpoint::taskSource() const {
  auto source = std::make_shared<detail::PromiseSource>(inbox().env().dispatcher().shared_from_this());
  source->need(inbox().share());
  return source;
}

void RpcEndpoint::onError(const Error& error) {
  inbox().env().log(LogLevel::error, error.within("endpoint " + inQuotes(inbox().name())));
}

RpcEndpointRef RpcEndpoint::self() const { return RpcEndpointRef(inbox().env().endpoints().routeTo(inbox().name())); }

RpcEnv& RpcEndpoint::rpcEnv() const { return inbox().env().facade(); }

void RpcEndpoint::stop() { inbox().env().endpoints().stop(inbox()); }

void RpcEndpoint::addHandler(detail::Handler handler) {
  if (inbox_ != nullptr && inbox_->hasStarted()) {
    throw Error(ErrorCode::invalidArgument, "handlers are declared in the constructor or in onStart(), not later");
  }
  for (const detail::Handler& other : handlers_) {
    if (other.type->hash != handler.type->hash) continue;
    throw Error(ErrorCode::alreadyExists, "the endpoint cannot take " + handler.type->name +
                                              ": it already has a handler for " + other.type->name);
  }
  handlers_.push_back(std::move(handler));
}

Cancellable RpcEndpoint::startTimer(Duration delay, bool repeats, Function<void()> callback) {
  if (repeats && delay == Duration()) throw Error(ErrorCode::invalidArgument, "every() needs a period above zero");
  return std::make_shared<detail::EndpointTimer>(inbox(), delay, repeats, std::move(callback))->start();
}

Cancellable RpcEndpoint::watch(const RpcEndpointRef& ref, Function<void(const Error&)> callback) {
  return std::make_shared<detail::EndpointWatch>(inbox(), ref, std::move(callback))->start();
}

}  // namespace baton
