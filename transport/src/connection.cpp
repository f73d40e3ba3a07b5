// A Connection's life: connecting, authenticating, reading, ticking and closing. Writing is in connection_output.cpp.
#include <baton/transport/connection.hpp>

#include "dialer.hpp"
#include "ring.hpp"

#include <array>

namespace baton::transport {
namespace {

/// One connection reads at most about this much before the others, and the handlers, get their turn.
constexpr std::size_t kReadShare = 1 << 20;

}  // namespace

Connection::Connection(std::shared_ptr<TransportContext> context, std::shared_ptr<Loop> loop)
    : context_(std::move(context)), loop_(std::move(loop)), reader_(context_->pool) {
  reader_.limitTo(context_->maxChannelFrameSize, "RpcEnvConfig::maxChannelFrameSize");
  // Several ticks fit in the timeout, so that one late heartbeat is not fatal.
  tickInterval_ = std::min(context_->heartbeatInterval.chrono(), context_->heartbeatTimeout.chrono() / 4);
  tickAtLeastEvery(context_->frameTimeout.chrono() / 4);
}

Connection::~Connection() = default;

std::shared_ptr<Connection> Connection::self() { return std::static_pointer_cast<Connection>(shared_from_this()); }

template <class Step>
void Connection::guarded(Step step) {
  if (phase_ == Phase::closed) return;
  try {
    step();
  } catch (...) {
    close(currentError(ErrorCode::badMessage));
  }
}

void Connection::start(std::shared_ptr<ConnectionHandler> handler, Function<void(Connection&)> begin) {
  handler_ = std::move(handler);
  ++context_->connections;
  const bool posted = loop_->post([self = self(), begin = std::move(begin)] {
    self->started_ = true;
    if (self->loop_->adopt(self)) self->guarded([&] { begin(*self); });
    if (self->finishing_) self->loop_->schedule(*self);
  });
  if (!posted) onLoopClosed();
}

void Connection::dial(const RpcAddress& peer, std::shared_ptr<ConnectionHandler> handler) {
  start(std::move(handler), [peer](Connection& connection) {
    auto done = [self = connection.self(), peer](Result<std::unique_ptr<Stream>> stream) {
      self->guarded([&] {
        const auto& security = self->context_->security;
        self->attach(orThrow(std::move(stream)), security ? security->clientBootstrap(peer) : nullptr);
      });
    };
    std::make_shared<Dialer>(connection.context_, connection.loop_, peer, std::move(done))->start();
  });
}

void Connection::accept(std::unique_ptr<Stream> stream, std::shared_ptr<ConnectionHandler> handler) {
  accepted_ = true;
  ++context_->acceptedConnections;
  start(std::move(handler), [stream = std::move(stream)](Connection& connection) mutable {
    const auto& security = connection.context_->security;
    connection.attach(std::move(stream), security ? security->serverBootstrap() : nullptr);
  });
}

void Connection::attach(std::unique_ptr<Stream> stream, std::unique_ptr<Bootstrap> bootstrap) {
  caller_.address = stream->remoteAddress();
  bootstrap_ = std::move(bootstrap);
  {
    const std::scoped_lock lock(ioMutex_);
    stream_ = std::move(stream);
    phase_ = Phase::authenticating;
  }
  LoopHost& host = loop_->host();
  handshakeTimer_ = host.startTimer(context_->handshakeTimeout.after(host.now()), [self = self()] {
    self->loop_->post([self] {
      if (self->handshakeTimer_ == TimerId{}) return;
      self->close({ErrorCode::unreachable, "the peer did not finish the handshake within " +
                                               toString(self->context_->handshakeTimeout) +
                                               " (RpcEnvConfig::handshakeTimeout)"});
    });
  });
  authenticate();
}

void Connection::authenticate() {
  // Other threads leave the stream alone until it is open.
  const BootstrapStep step = bootstrap_ ? orThrow(bootstrap_->advance(stream_, caller_)) : BootstrapStep::done;
  if (step != BootstrapStep::done) {
    return loop_->watch(*this, stream_->fd(), step == BootstrapStep::needsInput, step == BootstrapStep::needsRoom);
  }
  bootstrap_.reset();
  {
    const std::scoped_lock lock(ioMutex_);
    phase_ = Phase::open;
  }
  handler_->onOpen();
  moreInput_ = true;
  loop_->schedule(*this);
}

void Connection::endHandshake(std::uint64_t frameLimit, const char* setting) {
  loop_->host().cancelTimer(std::exchange(handshakeTimer_, {}));
  unknown_ = false;
  reader_.limitTo(frameLimit, setting);
  armTick();
}

void Connection::onReady(bool readable, bool writable) {
  guarded([&] {
    if (phase_ == Phase::authenticating) return authenticate();
    if (readable) usesRing() ? hearBell() : static_cast<void>(readSome());
    writable ? serveOutput() : updateInterest();
  });
}

void Connection::onScheduled() {
  if (!started_) return;  // A shutdown may finish it before it has a handler.
  if (phase_ != Phase::open && finishing_ && unsent() == 0) close({ErrorCode::stopped, "closed by this side"});
  if (phase_ != Phase::open) return;
  guarded([&] {
    serveOutput();
    if (moreInput_ && !paused_) readSome();
  });
}

bool Connection::probe() {
  if (phase_ != Phase::open) return false;
  bool input = false;
  const bool room = output_ == Output::needsRing && ring_->hasFreshRoom();
  if (!paused_ && (!usesRing() || ring_->hasBufferedInput())) guarded([&] { input = readSome(); });
  if (room) guarded([&] { serveOutput(); });
  return input || room;
}

bool Connection::stopProbing() {
  return phase_ != Phase::open || ring_->requestBell(!paused_, output_ == Output::needsRing);
}

bool Connection::readSome() {
  const std::uint64_t completedBefore = reader_.completed();
  std::size_t total = 0;
  // Handlers run as soon as a frame is whole, while its bytes are still in the cache.
  do {
    const std::span<char> space = reader_.space(loop_->staging());
    std::unique_lock lock(ioMutex_);
    const std::size_t count = orThrow((usesRing() ? *ring_ : *stream_).read(space));
    moreInput_ = !usesRing() && stream_->hasBufferedInput();
    if (bytesReceived() == 0 && accepted_ && !context_->security) refuseTls(*stream_, {space.data(), count});
    lock.unlock();
    if (count == 0) break;
    total += count;
    received_.store(bytesReceived() + count, std::memory_order_relaxed);
    try {
      reader_.consume({space.data(), count}, *this);
    } catch (const ReadsSwitched&) {
      // What followed the marker were bells.
      hearBell();
    }
  } while (phase_ == Phase::open && reader_.completed() == completedBefore && total < kReadShare);
  if (total > 0 && handler_) handler_->onReadEnd();
  if (moreInput_ && !paused_) loop_->schedule(*this);
  return total > 0;
}

void Connection::onFrame(const RawFrame& frame) {
  const bool usedRing = usesRing();
  // The first frame may make its handler pass the connection on to another.
  const std::shared_ptr<ConnectionHandler> alive = isUnknown() ? handler_ : nullptr;
  handler_->onFrame(frame);
  if (usesRing() != usedRing) throw ReadsSwitched{};  // NOLINT(hicpp-exception-baseclass): caught in readSome.
}

void Connection::onBytes(Buffer piece, bool last) { handler_->onBytes(std::move(piece), last); }

void Connection::switchReads() { readsRing_ = true; }

void Connection::hearBell() {
  loop_->startProbing(*this);
  std::array<char, 256> bells{};
  std::unique_lock lock(ioMutex_);
  Result<std::size_t> heard = stream_->read(bells);
  while (heard && *heard > 0 && stream_->hasBufferedInput()) heard = stream_->read(bells);
  lock.unlock();
  // What the peer wrote before it left is delivered first. The socket stays readable, so this comes round again.
  if (!readSome() && !heard) throw Error(heard.error());
}

void Connection::updateInterest() {
  if (phase_ != Phase::open) return;
  loop_->watch(*this, stream_->fd(), !paused_, output_ == Output::needsSocket);
}

void Connection::pauseReading(bool paused) {
  if (paused_.exchange(paused) != paused) loop_->schedule(*this);
}

void Connection::tickAtLeastEvery(Duration interval) {
  tickInterval_ =
      std::max<std::chrono::nanoseconds>(std::min(tickInterval_, interval.chrono()), std::chrono::milliseconds(1));
}

void Connection::armTick() {
  // On a common grid, so that many connections wake the process once.
  LoopHost& host = loop_->host();
  const TimePoint now = host.now();
  const TimePoint due = Duration(tickInterval_).after(now - (now.time_since_epoch() % tickInterval_));
  tickTimer_ =
      host.startTimer(due, [self = self()] { self->loop_->post([self] { self->guarded([&] { self->tick(); }); }); });
}

void Connection::tick() {
  // Ticks are counted, not the clock, so that a process that was itself stopped does not blame its peers.
  const bool sameFrame = std::exchange(completedAtTick_, reader_.completed()) == reader_.completed();
  frameAge_ = reader_.isMidway() && sameFrame && !paused_ ? frameAge_ + tickInterval_ : std::chrono::nanoseconds{};
  if (frameAge_ > context_->frameTimeout.chrono()) {
    throw Error(ErrorCode::timeout, "a frame did not arrive whole within " + toString(context_->frameTimeout) +
                                        " (RpcEnvConfig::frameTimeout)");
  }
  const bool stalled = std::exchange(sentAtTick_, bytesSent()) == bytesSent();
  lingered_ = finishing_ && stalled ? lingered_ + tickInterval_ : std::chrono::nanoseconds{};
  if (lingered_ >= context_->heartbeatTimeout.chrono()) throw Error(ErrorCode::disconnected, "closed by this side");
  {
    const std::scoped_lock lock(ioMutex_);
    sendQueue_.shrink();
  }
  handler_->onTick();
  armTick();
}

void Connection::finish() {
  sendQueue_.seal();
  finishing_ = true;
  paused_ = false;
  loop_->schedule(*this);
}

void Connection::abort(const Error& reason) {
  loop_->post([self = self(), reason] { self->close(reason); });
}

void Connection::onLoopClosed() { close({ErrorCode::stopped, "the RpcEnv has stopped"}); }

void Connection::close(const Error& reason) {
  if (phase_ == Phase::closed) return;
  unknown_ = false;
  if (accepted_ && phase_ == Phase::authenticating) ++context_->refusedConnections;
  loop_->forget(*this);
  loop_->host().cancelTimer(std::exchange(handshakeTimer_, {}));
  loop_->host().cancelTimer(tickTimer_);
  bootstrap_.reset();
  {
    const std::scoped_lock lock(ioMutex_);
    phase_ = Phase::closed;
    sendQueue_.discard();
    ring_.reset();
    stream_.reset();
  }
  reader_.reset();
  std::exchange(handler_, nullptr)->onClose(reason);
  if (accepted_) --context_->acceptedConnections;
  --context_->connections;
}

}  // namespace baton::transport
