#pragma once

#include <baton/transport/frame_reader.hpp>
#include <baton/transport/loop.hpp>
#include <baton/transport/send_queue.hpp>
#include <baton/transport/transport_context.hpp>

#include <optional>

namespace baton::transport {

class Ring;

/// Hears what happens on one Connection, from the holder of its loop. An exception closes the connection.
class ConnectionHandler : public FrameSink {
 public:
  /// It is connected and authenticated.
  virtual void onOpen() {}
  /// One read's frames have all been delivered.
  virtual void onReadEnd() {}
  /// Follows `Connection::notifyWhenDrained`.
  virtual void onDrained() {}
  /// Comes each tick interval.
  virtual void onTick() {}
  /// The last call.
  virtual void onClose(const Error& reason) = 0;
};

/// How soon queued frames have to leave.
enum class Flush : std::uint8_t {
  lone,     ///< Nothing is likely to follow, so at once.
  normal,   ///< At once, unless they are part of a burst.
  awaited,  ///< As `normal`; the caller will see to it that the loop turns.
};

/// Frames over one Stream: it connects, authenticates, reads on its loop, and writes from whichever thread is quickest.
class Connection final : public Watcher, private FrameSink {
 public:
  /// A peer with more than this unsent is congested.
  static constexpr std::uint64_t kHighWater = std::uint64_t{16} << 20;

  Connection(std::shared_ptr<TransportContext> context, std::shared_ptr<Loop> loop);
  ~Connection() override;

  /// @name Any thread
  /// @{

  /// Starts to connect. `handler` always gets `onClose` in the end.
  void dial(const RpcAddress& peer, std::shared_ptr<ConnectionHandler> handler);
  /// Starts on an accepted stream.
  void accept(std::unique_ptr<Stream> stream, std::shared_ptr<ConnectionHandler> handler);

  /// Queues bytes, which wait for a `flush`. Returns their end's position in all that is sent.
  std::uint64_t queue(std::initializer_list<std::string_view> pieces, std::span<const Buffer> buffers = {}) {
    return sendQueue_.append(pieces, buffers);
  }
  /// Frames queued during a turn of the loop leave together at its end.
  void flush(Flush urgency = Flush::normal);
  /// `flush`, if that would only leave it to the end of this turn; safe under a lock. Otherwise false.
  bool flushWithTurn();
  /// Has `onDrained` called when no more than `level` is unsent.
  void notifyWhenDrained(std::uint64_t level = kHighWater / 2);
  void pauseReading(bool paused);
  /// Sends what is queued, ends the stream, and closes when the peer does or stops taking bytes.
  void finish();
  /// Closes soon, dropping what is queued.
  void abort(const Error& reason);

  [[nodiscard]] std::uint64_t unsent() const { return sendQueue_.unsent(); }
  /// Whether the link has lately taken less than it was offered.
  [[nodiscard]] bool isBacklogged() const { return backlogged_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool isCongested() const { return unsent() > kHighWater; }
  [[nodiscard]] std::uint64_t bytesSent() const { return sendQueue_.written(); }
  /// Whether the bytes before `position` would still be lost if this process ended.
  [[nodiscard]] bool isDelivering(std::uint64_t position);
  /// Whether it is open and the peer has not yet shown what it is.
  [[nodiscard]] bool isUnknown() const { return unknown_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t bytesReceived() const { return received_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool usesRing() const { return readsRing_.load(std::memory_order_relaxed); }
  /// Valid from `onOpen`.
  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] Loop& loop() const { return *loop_; }
  [[nodiscard]] TransportContext& context() const { return *context_; }
  [[nodiscard]] const std::shared_ptr<TransportContext>& sharedContext() const { return context_; }
  /// @}

  /// @name The holder of its loop
  /// @{

  [[nodiscard]] RpcAddress localAddress() const { return stream_->localAddress(); }
  void setHandler(std::shared_ptr<ConnectionHandler> handler) { handler_ = std::move(handler); }
  /// Stops the handshake's timer, starts the ticks, and sets the size limit as `FrameReader::limitTo` does.
  void endHandshake(std::uint64_t frameLimit, const char* setting);
  [[nodiscard]] std::chrono::nanoseconds tickInterval() const { return tickInterval_; }
  /// Has ticks come at least this often.
  void tickAtLeastEvery(Duration interval);
  /// Queues `marker` as the last bytes for the stream. All that follows goes through `ring`.
  void switchWrites(std::unique_ptr<Ring> ring, std::string_view marker);
  /// Makes the frame being delivered the last from the stream. Comes after `switchWrites`.
  void switchReads();
  /// @}

 private:
  enum class Phase : std::uint8_t { connecting, authenticating, open, closed };
  enum class Output : std::uint8_t { idle, more, needsSocket, needsRing, failed };
  struct ReadsSwitched {};

  void onReady(bool readable, bool writable) override;
  void onScheduled() override;
  bool probe() override;
  bool stopProbing() override;
  void onLoopClosed() override;
  void onFrame(const RawFrame& frame) override;
  void onBytes(Buffer piece, bool last) override;

  std::shared_ptr<Connection> self();
  template <class Step>
  void guarded(Step step);
  void start(std::shared_ptr<ConnectionHandler> handler, Function<void(Connection&)> begin);
  void attach(std::unique_ptr<Stream> stream, std::unique_ptr<Bootstrap> bootstrap);
  void authenticate();
  void armTick();
  void tick();
  void close(const Error& reason);

  bool readSome();
  void hearBell();
  void serveOutput();
  void updateInterest();
  bool tryWrite();
  Output writeLocked();
  Result<Output> drainQueue();
  void prefetchThenWrite();
  [[nodiscard]] bool hasFullBatch() const;
  bool followsClosely();

  std::shared_ptr<TransportContext> context_;
  std::shared_ptr<Loop> loop_;
  SendQueue sendQueue_;

  // The holder's.
  std::shared_ptr<ConnectionHandler> handler_;
  std::unique_ptr<Bootstrap> bootstrap_;
  FrameReader reader_;
  Caller caller_;
  Output output_ = Output::idle;
  bool started_ = false;
  bool accepted_ = false;
  bool moreInput_ = false;
  TimerId handshakeTimer_{};
  TimerId tickTimer_{};
  std::chrono::nanoseconds tickInterval_{};
  std::uint64_t completedAtTick_ = 0;
  std::uint64_t sentAtTick_ = 0;
  std::chrono::nanoseconds frameAge_{};
  std::chrono::nanoseconds lingered_{};

  // Under ioMutex_, although the holder alone changes phase_ and the pointers, and so may read them without it.
  std::mutex ioMutex_;
  Phase phase_ = Phase::connecting;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Ring> ring_;
  std::uint64_t ringStartsAt_ = 0;
  bool writesRing_ = false;
  bool prefetching_ = false;
  bool writesEnded_ = false;
  std::optional<Error> writeError_;

  std::atomic<bool> unknown_{true};
  std::atomic<bool> readsRing_{false};
  std::atomic<bool> backlogged_{false};
  std::atomic<bool> paused_{false};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> wantsDrained_{false};
  std::atomic<std::uint64_t> drainedLevel_{0};
  std::atomic<std::uint64_t> received_{0};
  std::atomic<std::uint64_t> receivedAtLastFlush_{0};
  std::atomic<TimePoint> lastFlush_{};
};

}  // namespace baton::transport
