#include <baton/transport/listener.hpp>

namespace baton::transport {
namespace {

constexpr int kAcceptedPerTurn = 64;
/// Out of descriptors, the port stays readable, and would spin the loop.
constexpr std::chrono::milliseconds kRestAfterError{100};

}  // namespace

void Listener::start() {
  if (!started_.exchange(true)) loop_->schedule(*this);
}

void Listener::stop() {
  stopped_ = true;
  loop_->schedule(*this);
}

void Listener::onScheduled() {
  if (!acceptor_) return;
  if (stopped_) {
    loop_->forget(*this);
    onLoopClosed();
  } else if (loop_->adopt(shared_from_this())) {
    loop_->watch(*this, acceptor_->fd(), true, false);
  }
}

void Listener::onReady(bool /*readable*/, bool /*writable*/) {
  for (int i = 0; i < kAcceptedPerTurn; ++i) {
    Result<std::unique_ptr<Stream>> stream = acceptor_->accept();
    if (stream && *stream == nullptr) return;
    const bool failed = !stream;
    accept_(std::move(stream));
    if (!failed) continue;
    Loop::unwatch(*this);
    LoopHost& host = loop_->host();
    host.startTimer(host.now() + kRestAfterError, [this, alive = shared_from_this()] { loop_->schedule(*this); });
    return;
  }
}

void Listener::onLoopClosed() {
  acceptor_.reset();
  accept_ = {};
}

}  // namespace baton::transport
