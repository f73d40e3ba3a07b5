// How a Connection's queued frames leave: when, on which thread, and through the stream or the ring.
#include <baton/transport/connection.hpp>

#include "ring.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

namespace baton::transport {
namespace {

/// One connection writes at most this much before the others get their turn. The odd part is for the header of a
/// piece of 1 MiB, whose last few bytes would otherwise take a turn and a packet of their own.
constexpr std::uint64_t kWriteShare = (1 << 20) + (4 << 10);
/// So many small frames leave without waiting for the end of the turn, for the peer to start on them.
constexpr unsigned kFullBatch = 64;
constexpr unsigned kFullRingBatch = 32;
/// Frames from outside the loop that follow each other more closely than this are a burst.
constexpr std::chrono::microseconds kBurstGap{10};

}  // namespace

bool Connection::hasFullBatch() const {
  return sendQueue_.smallAppendsWaiting() == (usesRing() ? kFullRingBatch : kFullBatch);
}

bool Connection::flushWithTurn() {
  if (hasFullBatch() || !loop_->host().isOwnTurn()) return false;
  loop_->schedule(*this, false);
  return true;
}

void Connection::flush(Flush urgency) {
  const bool fullBatch = hasFullBatch();
  if (loop_->host().isOwnTurn()) {
    if (!fullBatch || !tryWrite()) loop_->schedule(*this, false);
    return;
  }
  const bool atOnce = fullBatch || urgency == Flush::lone || (!isScheduled() && !followsClosely());
  if (!atOnce || !tryWrite()) loop_->schedule(*this, atOnce || urgency != Flush::awaited);
  if (atOnce && urgency != Flush::lone) lastFlush_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
}

bool Connection::followsClosely() {
  const TimePoint now = std::chrono::steady_clock::now();
  const bool answered = receivedAtLastFlush_.exchange(bytesReceived(), std::memory_order_relaxed) != bytesReceived();
  const bool close = now - lastFlush_.exchange(now, std::memory_order_relaxed) < kBurstGap;
  return close && !answered;
}

/// True if the loop has nothing left to do for it.
bool Connection::tryWrite() {
  const std::unique_lock lock(ioMutex_, std::try_to_lock);
  return lock && phase_ == Phase::open && writeLocked() == Output::idle && !wantsDrained_;
}

void Connection::serveOutput() {
  std::unique_lock lock(ioMutex_);
  output_ = writeLocked();
  if (output_ == Output::failed) {
    const Error error = *writeError_;
    lock.unlock();
    // A peer that wrote and then left has to be heard out.
    if (error.code() != ErrorCode::disconnected || !readSome()) throw Error(error);
    return loop_->schedule(*this);
  }
  lock.unlock();
  if (output_ == Output::more) loop_->schedule(*this);
  if (output_ == Output::needsRing && usesRing()) loop_->startProbing(*this);
  updateInterest();
  if (wantsDrained_ && unsent() <= drainedLevel_ && wantsDrained_.exchange(false)) handler_->onDrained();
}

Connection::Output Connection::writeLocked() {
  if (writeError_) return Output::failed;
  if (prefetching_ || writesEnded_) return Output::idle;
  const std::uint64_t before = bytesSent();
  const Result<Output> output = drainQueue();
  if (finishing_) context_->lingeringBytes += bytesSent() - before;
  backlogged_.store(output != Output::idle, std::memory_order_relaxed);
  if (output) return *output;
  writeError_ = output.error();
  return Output::failed;
}

Result<Connection::Output> Connection::drainQueue() {
  const bool finishing = finishing_;
  const bool beforeSwitch = ring_ && !writesRing_;
  const std::uint64_t budget = beforeSwitch ? std::min(kWriteShare, ringStartsAt_ - bytesSent()) : kWriteShare;
  const auto stop = sendQueue_.writeTo(writesRing_ ? *ring_ : *stream_, budget, loop_->host().isOwnThread());
  if (!stop) return failure(stop.error());
  const Result<bool> flushed = stream_->flush();
  if (!flushed) return failure(flushed.error());
  if (!*flushed) return Output::needsSocket;

  if (beforeSwitch && bytesSent() == ringStartsAt_) {
    writesRing_ = true;
    ring_->enableBell();
    return Output::more;
  }
  switch (*stop) {
    case SendQueue::Stop::noRoom: return writesRing_ ? Output::needsRing : Output::needsSocket;
    case SendQueue::Stop::budget: return Output::more;
    case SendQueue::Stop::fileNext: prefetchThenWrite(); return Output::idle;
    case SendQueue::Stop::empty: break;
  }
  if (finishing) {
    writesEnded_ = true;
    stream_->endWrites();
  }
  return Output::idle;
}

void Connection::prefetchThenWrite() {
  prefetching_ = true;
  loop_->host().offload([self = self(), range = sendQueue_.nextFileRange()] {
    if (!range.file()->cached(range.fileOffset(), range.size()))
      range.file()->prefetch(range.fileOffset(), range.size());
    {
      const std::scoped_lock lock(self->ioMutex_);
      self->prefetching_ = false;
      self->sendQueue_.markWarm(range.size());
    }
    if (!self->tryWrite()) self->loop_->schedule(*self);
  });
}

bool Connection::isDelivering(std::uint64_t position) {
  const std::scoped_lock lock(ioMutex_);
  if (phase_ != Phase::open) return false;
  // What the peer's kernel has not acknowledged is dropped if anything arrives after the socket is closed.
  int unacknowledged = 0;
  ioctl(stream_->fd(), SIOCOUTQ, &unacknowledged);
  return position + static_cast<std::uint64_t>(unacknowledged) + stream_->heldOutput() > bytesSent();
}

void Connection::notifyWhenDrained(std::uint64_t level) {
  drainedLevel_ = level;
  if (!wantsDrained_.exchange(true)) loop_->schedule(*this);
}

void Connection::switchWrites(std::unique_ptr<Ring> ring, std::string_view marker) {
  ring->settle(*stream_);
  {
    const std::scoped_lock lock(ioMutex_);
    ring_ = std::move(ring);
    ringStartsAt_ = sendQueue_.append({marker});
  }
  loop_->schedule(*this);
}

}  // namespace baton::transport
