#include "dialer.hpp"

namespace baton::transport {

void Dialer::start() {
  if (!loop_->adopt(shared_from_this())) return;
  if (!isNumeric(peer_.host)) return resolve();
  hosts_.push_back(peer_.host);
  tryNext();
}

void Dialer::resolve() {
  armTimeout();
  loop_->host().detach([network = context_->network, host = peer_.host, weak = std::weak_ptr(self())] {
    Result<std::vector<std::string>> hosts;
    try {
      hosts = network->resolve(host);
    } catch (...) {
      hosts = failure(currentError(ErrorCode::unreachable));
    }
    const auto dialer = weak.lock();
    if (!dialer) return;
    dialer->loop_->post([dialer, hosts = std::move(hosts)] {
      if (!dialer->done_) return;
      if (!hosts) return dialer->giveUpAttempt(hosts.error().what());
      dialer->hosts_.assign(hosts->begin(), hosts->end());
      dialer->tryNext();
    });
  });
}

void Dialer::tryNext() {
  if (hosts_.empty()) {
    return finish(failure(ErrorCode::unreachable, "cannot connect: " + (failures_.empty() ? "no address" : failures_)));
  }
  try {
    stream_ = orThrow(context_->network->connect({hosts_.front(), peer_.port}));
    loop_->watch(*this, stream_->fd(), false, true);
    armTimeout();
  } catch (const Error& error) {
    giveUpAttempt(error.what());
  }
}

void Dialer::onReady(bool /*readable*/, bool /*writable*/) {
  const Result<bool> connected = stream_->connected();
  if (!connected) return giveUpAttempt(connected.error().what());
  if (*connected) finish(std::move(stream_));
}

void Dialer::giveUpAttempt(const std::string& reason) {
  Loop::unwatch(*this);
  stream_.reset();
  if (!failures_.empty()) failures_ += "; ";
  if (!hosts_.empty()) {
    if (hosts_.front() != peer_.host) failures_ += hosts_.front() + ": ";
    hosts_.pop_front();
  }
  failures_ += reason;
  tryNext();
}

void Dialer::armTimeout() {
  LoopHost& host = loop_->host();
  host.cancelTimer(timer_);
  timer_ = host.startTimer(context_->connectTimeout.after(host.now()), [dialer = self(), attempt = ++attempt_] {
    dialer->loop_->post([dialer, attempt] {
      if (!dialer->done_ || dialer->attempt_ != attempt) return;
      dialer->giveUpAttempt("no answer within " + toString(dialer->context_->connectTimeout) +
                            " (RpcEnvConfig::connectTimeout)");
    });
  });
}

void Dialer::finish(Result<std::unique_ptr<Stream>> outcome) {
  loop_->host().cancelTimer(timer_);
  loop_->forget(*this);
  std::exchange(done_, {})(std::move(outcome));
}

void Dialer::onLoopClosed() {
  loop_->host().cancelTimer(timer_);
  stream_.reset();
  done_ = {};
}

}  // namespace baton::transport
