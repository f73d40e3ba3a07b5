#include "delivery.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "scope.hpp"

namespace baton {
namespace detail {

Error givenUp(ErrorCode reason) {
  switch (reason) {
    case ErrorCode::timeout: return {reason, "the deadline of the ask being handled has passed"};
    case ErrorCode::deadlock:
      return {reason, "the endpoint would wait for itself, directly or through others; use co_await or onComplete"};
    default: return {reason, "cancelled"};
  }
}

Delivery* Delivery::current() { return static_cast<Delivery*>(currentScope().call); }

Delivery* Delivery::unanswered() {
  Delivery* call = current();
  return call != nullptr && call->isAsk_ && !call->isAnswered() ? call : nullptr;
}

JobPtr Delivery::asJob(std::shared_ptr<Delivery> delivery) {
  Delivery* job = delivery.get();
  job->queuedSelf_ = std::move(delivery);
  return JobPtr(job);
}

void Delivery::release() noexcept { const std::shared_ptr<Delivery> last = std::move(queuedSelf_); }

void Delivery::dispatch() {
  if (isAsk_ && cancelled()) return fail({reasonToGiveUp(), "the caller gave up before the ask's turn came"});
  const Handler* handler = nullptr;
  try {
    handler = &findHandler();
  } catch (...) {
    return reject(currentError(ErrorCode::badMessage));
  }
  const ScopeGuard scope({inbox_.get(), this, false});
  try {
    handler->invoke(*this);
  } catch (...) {
    failWithException();
  }
}

const Handler& Delivery::handlerOf(std::uint64_t typeHash, const std::string& typeName) const {
  const Handler* handler = inbox_->handlerOf(typeHash);
  if (handler == nullptr) throw Error(ErrorCode::badMessage, "the endpoint has no handler for " + printable(typeName));
  if (handler->type->isAsked != isAsk_) {
    throw Error(ErrorCode::badMessage, handler->type->name + " has a Reply on one side only");
  }
  return *handler;
}

void Delivery::reject(const Error& error) {
  isAsk_ ? inbox_->countError() : inbox_->report(error);
  fail(error);
}

bool Delivery::claimAnswer() {
  std::unique_ptr<Listeners> dropped;
  const std::scoped_lock lock(lock_);
  if (isAnswered()) return false;
  answered_.store(true, std::memory_order_relaxed);
  dropped = std::move(listeners_);
  return true;
}

/// After the answer has been handed on, so that a drain cannot end before it.
void Delivery::stopCounting() {
  if (counted_.load(std::memory_order_relaxed) && counted_.exchange(false)) inbox_->countUnanswered(-1);
}

void Delivery::putAside() {
  const std::scoped_lock lock(lock_);
  if (!isAnswered() && !cancelled_ && !counted_.exchange(true)) inbox_->countUnanswered(1);
}

void Call::acknowledge() {
  auto& delivery = static_cast<Delivery&>(*this);
  if (!delivery.claimAnswer()) return;
  delivery.succeed(nullptr);
  delivery.stopCounting();
}

void Delivery::reply(const ReplyValue& reply) {
  if (!claimAnswer()) return;
  try {
    succeed(&reply);
  } catch (...) {
    inbox_->countError();
    refuse(currentError(ErrorCode::remote).within("the reply"));
  }
  stopCounting();
}

void Delivery::fail(const Error& error) {
  if (!claimAnswer()) return;
  refuse(error);
  stopCounting();
}

void Delivery::failWithException() {
  const Error error = currentError(ErrorCode::remote);
  fail({ErrorCode::remote, error.what()});
  // A handler that unwinds because its caller gave up has done nothing wrong.
  const bool echoesCancellation = error.code() == ErrorCode::cancelled || error.code() == ErrorCode::timeout;
  if (!echoesCancellation || !cancelled()) inbox_->report(error);
}

void Delivery::abandon() {
  if (isAnswered()) return;
  if (inbox_->isStopping()) return fail({ErrorCode::stopped, "the endpoint stopped before it answered"});
  fail({ErrorCode::remote, "the handler dropped its RpcCallContext without answering"});
}

void Delivery::failIfNeverRun() {
  if (!isAnswered()) fail(inbox_->env().endpoints().missing());
}

bool Delivery::cancelled() const { return wasCancelled() || inbox_->env().dispatcher().hasPassed(deadline_); }

Duration Delivery::timeLeft() const {
  return deadline_ == kNever ? Duration::forever() : Duration(deadline_ - inbox_->env().dispatcher().now());
}

void Delivery::cancel(ErrorCode reason) {
  std::unique_lock lock(lock_);
  if (cancelled_) return;
  cancelReason_ = reason == ErrorCode::timeout ? reason : ErrorCode::cancelled;
  cancelled_ = true;
  const std::unique_ptr<Listeners> listeners = std::move(listeners_);
  lock.unlock();
  stopCounting();
  if (!listeners) return;
  for (const auto& weak : listeners->futures) {
    if (const auto future = weak.lock()) future->cancel(cancelReason_);
  }
  for (Function<void()>& callback : listeners->callbacks) inbox_->post(std::move(callback));
}

void Delivery::adopt(const std::shared_ptr<FutureCore>& future) {
  std::unique_lock lock(lock_);
  if (!isAsk_ || isAnswered()) return;
  if (cancelled_) {
    lock.unlock();
    return future->cancel(cancelReason_);
  }
  if (!listeners_) listeners_ = std::make_unique<Listeners>();
  auto& futures = listeners_->futures;
  if (futures.size() == futures.capacity()) {
    // A coroutine may ask any number of times before it answers.
    std::erase_if(futures, [](const auto& old) { return old.expired(); });
    futures.reserve((2 * futures.size()) + 1);
  }
  futures.push_back(future);
}

void Delivery::onCancel(Function<void()> callback) {
  std::unique_lock lock(lock_);
  if (isAnswered()) return;
  if (cancelled_) {
    lock.unlock();
    return inbox_->post(std::move(callback));
  }
  if (!listeners_) listeners_ = std::make_unique<Listeners>();
  listeners_->callbacks.push_back(std::move(callback));
}

std::shared_ptr<Call> holdForAnswer(Call& call) {
  struct Hold {
    explicit Hold(Call& held) : call(held.share()) {}
    ~Hold() { call->abandon(); }
    std::shared_ptr<Call> call;
  };
  static_cast<Delivery&>(call).putAside();
  return {std::make_shared<Hold>(call), &call};
}

}  // namespace detail

detail::Call& CallInfo::call() const {
  if (!call_) throw Error(ErrorCode::invalidArgument, "this RpcCallContext has been moved from");
  return *call_;
}

CallInfo currentCall() {
  detail::Call* call = detail::currentScope().call;
  if (call == nullptr) throw Error(ErrorCode::invalidArgument, "currentCall(): no message is being handled here");
  return CallInfo(call->share());
}

}  // namespace baton
