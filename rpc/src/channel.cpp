#include <baton/base/text.hpp>

#include "channel_state.hpp"
#include "env_core.hpp"
#include "scope.hpp"
#include "sender.hpp"

namespace baton {
namespace detail {
namespace {

/// Reading stops while more than this waits for the handler.
constexpr std::size_t kMostQueued = 4 << 20;
/// Spark asks for everything at once, so this much waits for each of its connections. The socket's buffer keeps the
/// link busy meanwhile. With one more small reply it still leaves in one turn's write of 1 MiB.
constexpr std::uint64_t kMostUnsent = 960 << 10;
/// So many events are handled before the endpoint's other work gets a turn.
constexpr int kEventsPerTurn = 256;

/// Serves the peers of an RpcEnv that takes no Channels: every request gets an answer.
class RefusingHandler final : public ChannelHandler {
  void onFrame(const Channel& channel, Frame frame) override {
    Frame refusal{.type = FrameType::rpcFailure,
                  .id = frame.id,
                  .index = frame.index,
                  .name = frame.name,
                  .error = "this Baton RpcEnv has no endpoint that takes Spark's messages"};
    switch (frame.type) {
      case FrameType::chunkFetchRequest: refusal.type = FrameType::chunkFetchFailure; break;
      case FrameType::streamRequest: refusal.type = FrameType::streamFailure; break;
      case FrameType::rpcRequest:
      case FrameType::uploadStream:
      case FrameType::mergedBlockMetaRequest: break;
      default: return;
    }
    channel.write(refusal);
  }
  void onBytes(const Channel& /*channel*/, Buffer /*piece*/, bool /*last*/) override {}
  void onClose(const Error& /*reason*/) override {}
};

}  // namespace

ChannelState::ChannelState(std::shared_ptr<EnvCore> env, std::shared_ptr<transport::Connection> connection,
                           std::shared_ptr<Inbox> endpoint, std::unique_ptr<ChannelHandler> handler, bool accepted)
    : env_(std::move(env)),
      connection_(std::move(connection)),
      endpoint_(std::move(endpoint)),
      accepted_(accepted),
      handler_(std::move(handler)) {}

Channel ChannelState::open(EnvCore& env, const RpcAddress& address, std::unique_ptr<ChannelHandler> handler) {
  Inbox* endpoint = currentScope().inbox;
  const auto state =
      std::make_shared<ChannelState>(env.shared_from_this(), env.newConnection(env.pickReactor()),
                                     endpoint != nullptr ? endpoint->share() : nullptr, std::move(handler), false);
  state->bindToEndpoint();
  state->connection_->dial(address, state);
  return Channel(state);
}

void ChannelState::accept(EnvCore& env, const std::shared_ptr<transport::Connection>& connection,
                          const transport::RawFrame& first) {
  std::shared_ptr<Inbox> endpoint = env.endpoints().channelTaker();
  // Spark retries a lost connection, and never a refusal.
  if (!env.isRunning()) throw EnvCore::stopped();
  auto handler = endpoint ? nullptr : std::make_unique<RefusingHandler>();
  const auto state =
      std::make_shared<ChannelState>(env.shared_from_this(), connection, std::move(endpoint), std::move(handler), true);
  state->bindToEndpoint();
  connection->setHandler(state);
  state->onOpen();
  state->onFrame(first);
}

void ChannelState::bindToEndpoint() {
  if (!endpoint_) return;
  endpoint_->atStop(this, [self = shared_from_this()] {
    self->close();
    self->endHandler(nullptr);
  });
}

void ChannelState::onOpen() {
  connection_->endHandshake(env_->config().maxChannelFrameSize, "RpcEnvConfig::maxChannelFrameSize");
  const std::scoped_lock lock(mutex_);
  caller_ = connection_->caller();
  caller_.peer = caller_.address;
}

Caller ChannelState::caller() const {
  const std::scoped_lock lock(mutex_);
  return caller_;
}

void ChannelState::onFrame(const transport::RawFrame& frame) {
  push({orThrow(decodeFrame(frame.type, frame.keep(frame.fields))), frame.fields.size() + kMessageOverhead});
}

void ChannelState::onBytes(Buffer piece, bool last) {
  const std::size_t cost = piece.size() + kMessageOverhead;
  push({Piece{std::move(piece), last}, cost});
}

void ChannelState::push(Event event) {
  const std::scoped_lock lock(mutex_);
  if (closing_) return;
  queuedBytes_ += event.cost;
  events_.push_back(std::move(event));
  if (queuedBytes_ > kMostQueued) connection_->pauseReading(true);
}

void ChannelState::onReadEnd() {
  std::unique_lock lock(mutex_);
  wake(lock);
}

void ChannelState::onDrained() {
  std::unique_lock lock(mutex_);
  const auto waiters = std::exchange(readyWaiters_, {});
  wake(lock);
  for (const Promise<void>& waiter : waiters) waiter.complete({});
}

void ChannelState::onClose(const Error& reason) {
  // Spark's protocol has no way to tell the peer which limit it broke.
  if (accepted_ && (reason.code() == ErrorCode::tooLarge || reason.code() == ErrorCode::timeout)) {
    env_->log(LogLevel::warning, reason.within("connection from " + connection_->caller().address.toString()));
  }
  std::unique_lock lock(mutex_);
  ended_ = reason;
  const auto waiters = std::exchange(readyWaiters_, {});
  wake(lock);
  for (const Promise<void>& waiter : waiters) waiter.complete(failure(reason));
}

/// Has the handler called if there is anything for it. Lets go of the lock.
void ChannelState::wake(std::unique_lock<std::mutex>& lock) {
  const bool starts = (ended_ || (!events_.empty() && !paused_)) && !std::exchange(draining_, true);
  lock.unlock();
  if (!starts) return;
  Executor& executor = endpoint_ ? static_cast<Executor&>(*endpoint_) : env_->dispatcher();
  executor.enqueue(makeJob([self = shared_from_this()] { self->drain(); }));
}

void ChannelState::drain() {
  std::unique_lock lock(mutex_);
  for (int i = 0; i < kEventsPerTurn && !events_.empty() && !paused_; ++i) {
    if (accepted_ && connection_->unsent() > kMostUnsent) {
      draining_ = false;
      // Requests that could only wait here collect in the socket, and are then read in one go.
      connection_->pauseReading(true);
      return connection_->notifyWhenDrained(kMostUnsent / 2);
    }
    Event event = std::move(events_.front());
    events_.pop_front();
    queuedBytes_ -= event.cost;
    if (events_.empty()) connection_->pauseReading(false);
    lock.unlock();
    if (accepted_ && endpoint_ && i > 0) endpoint_->countMore(1);
    hand(event);
    event = {};
    lock.lock();
  }
  // What arrived before the end is still handled, after the pause if there is one.
  if (ended_ && events_.empty()) {
    const Error reason = *ended_;
    lock.unlock();
    return endHandler(&reason);
  }
  draining_ = false;
  if (!paused_) wake(lock);
}

void ChannelState::hand(Event& event) {
  const Channel channel(shared_from_this());
  try {
    if (!handler_) handler_ = endpoint_->acceptChannel(channel);
    if (!handler_) return close();
    if (auto* piece = std::get_if<Piece>(&event.content)) {
      handler_->onBytes(channel, std::move(piece->bytes), piece->last);
    } else {
      handler_->onFrame(channel, std::move(std::get<Frame>(event.content)));
    }
  } catch (...) {
    const Error error = currentError(ErrorCode::remote).within("channel with " + caller().address.toString());
    endpoint_ ? endpoint_->report(error) : env_->log(LogLevel::error, error);
    close();
  }
}

void ChannelState::endHandler(const Error* reason) {
  if (endpoint_) endpoint_->removeHook(this);
  const std::unique_ptr<ChannelHandler> handler = std::move(handler_);
  if (handler && reason != nullptr) handler->onClose(*reason);
}

void ChannelState::flush() const {
  connection_->flush();
  // No thread will wait for the answer.
  connection_->loop().host().ensureAttended();
}

Future<void> ChannelState::ready() {
  Promise<void> promise(std::make_shared<PromiseSource>(env_->dispatcher().shared_from_this()));
  Future<void> future = promise.future();
  const std::scoped_lock lock(mutex_);
  if (ended_) {
    promise.complete(failure(*ended_));
  } else if (connection_->unsent() <= kMostUnsent / 2) {
    promise.complete({});
  } else {
    readyWaiters_.push_back(std::move(promise));
    connection_->notifyWhenDrained(kMostUnsent / 2);
  }
  return future;
}

void ChannelState::setPaused(bool paused) {
  std::unique_lock lock(mutex_);
  paused_ = paused;
  if (!paused) wake(lock);
}

void ChannelState::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  const auto dropped = std::exchange(events_, {});
  queuedBytes_ = 0;
  connection_->finish();
  wake(lock);
}

}  // namespace detail

Caller Channel::caller() const { return state_->caller(); }

void Channel::write(const Frame& frame, const Buffer& bytes) const {
  Result<EncodedFrame> encoded = encodeFrame(frame);
  if (!encoded) return state_->connection().abort(encoded.error());
  state_->connection().queue({encoded->head}, std::array{std::move(encoded->body), bytes});
  state_->flush();
}

void Channel::writeBytes(const Buffer& bytes) const {
  state_->connection().queue({}, {&bytes, 1});
  state_->flush();
}

Future<void> Channel::ready() const { return state_->ready(); }

void Channel::pause() const { state_->setPaused(true); }

void Channel::resume() const { state_->setPaused(false); }

void Channel::close() const { state_->close(); }

void Channel::abort() const {
  state_->connection().abort({ErrorCode::stopped, "closed by this side"});
  close();
}

}  // namespace baton
