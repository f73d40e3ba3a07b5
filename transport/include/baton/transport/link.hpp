#pragma once

#include <baton/serialization/input_archive.hpp>
#include <baton/serialization/output_archive.hpp>
#include <baton/transport/connection.hpp>

namespace baton::transport {

/// The first byte of every body that is Baton's.
inline constexpr char kBatonMark = 0x58;
/// The version of all that follows the hello.
inline constexpr std::uint32_t kProtocolVersion = 1;
/// The second byte of a body is its kind. Those below this one are a Link's own.
inline constexpr std::uint8_t kFirstMessageKind = 16;

/// What each side says first. Fields may be appended.
struct Hello {
  std::uint32_t version = kProtocolVersion;
  std::uint64_t features = 0;
  RpcAddress advertised{};       ///< With port 0 in client mode.
  std::uint64_t instance = 0;    ///< Random, and new for each RpcEnv.
  std::uint64_t outbox = 0;      ///< Which of the dialler's lines of connections this one continues.
  std::uint64_t generation = 0;  ///< Its place in that line.
  std::uint32_t lane = 0;
  std::int64_t heartbeatNanos = 0;  ///< How often the sender wants to hear something.
  RpcAddress ownEnd{};              ///< The two ends, as the sender's socket shows them.
  RpcAddress otherEnd{};
  std::uint32_t user = 0;
  std::string ringToken{};  ///< From an acceptor that would take a ring: what the ring has to hold.
  std::uint64_t maxMessageSize = OutputArchive::kLargest;  ///< The most that the sender takes.
};

/// The bytes of one serialized value, as they go out: `copied`, then `buffers`.
struct Body {
  /// Valid while `archive` is, to which nothing more may be written.
  static Body of(OutputArchive& archive);

  std::string_view copied;
  std::span<const Buffer> buffers;
  std::uint32_t payloadSize;
  std::uint32_t totalSize;
};

/// A frame of Baton's that is not a Link's own.
struct LinkMessage {
  const RawFrame& frame;
  std::int64_t requestId;
  std::uint8_t kind;
  std::string_view bytes;  ///< What follows the kind.
};

/// A connection between two Baton processes: the hello, heartbeats, and the move to shared memory.
/// The holder of the connection's loop calls the hooks; any thread may queue.
class Link : public ConnectionHandler {
 public:
  /// `own` needs its address, instance and line. The side that `dials` speaks first.
  Link(std::shared_ptr<Connection> connection, Hello own, bool dials);
  ~Link() override;

  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] const std::shared_ptr<Connection>& sharedConnection() const { return connection_; }
  [[nodiscard]] bool dials() const { return dials_; }
  [[nodiscard]] const Hello& own() const { return own_; }
  /// Whether a connection closed for `reason` because the peer is Spark.
  static bool isPlainSpark(const Error& reason);
  /// Valid from `onPeer`.
  [[nodiscard]] const Hello& peer() const { return peer_; }

  /// Queues a frame whose body is the mark, `kind`, `header` and `body`. A one-way message has no request id.
  /// Returns what `Connection::queue` does.
  std::uint64_t queue(FrameType type, std::int64_t requestId, std::uint8_t kind, std::string_view header,
                      const Body& body) const;
  /// Queues `value` as a one-way message.
  template <class Kind, class T>
  void queueControl(Kind kind, const T& value) const {
    OutputArchive archive;
    archive(value);
    queue(FrameType::oneWayMessage, 0, static_cast<std::uint8_t>(kind), {}, Body::of(archive));
  }
  /// Reads what `queueControl` wrote, or throws.
  template <class T>
  static T readControl(std::string_view bytes) {
    T value{};
    InputArchive archive(bytes);
    archive(value);
    return value;
  }

  /// Has an acceptor answer the first frame with `reason`, and close. Comes before the connection starts.
  void refuse(const Error& reason) { refusal_ = reason; }

 protected:
  /// The hellos are exchanged. An exception refuses the peer.
  virtual void onPeer() = 0;
  virtual void onMessage(const LinkMessage& message) = 0;
  /// The first frame that an acceptor got is not a hello. It has to hand the connection to another handler.
  virtual void onForeignPeer(const RawFrame& first) = 0;

  void onTick() override;
  /// Has to be called by an override.
  void onClose(const Error& reason) override;

 private:
  void onOpen() final;
  void onFrame(const RawFrame& frame) final;
  void onBytes(Buffer piece, bool last) final;

  void onFirstFrame(const RawFrame& frame);
  void onHello(const LinkMessage& message);
  void sayHello(FrameType type, std::int64_t requestId);
  void onOwnMessage(const LinkMessage& message);
  /// Such a connection carries only Spark's frames, so that Baton peers cannot be led to the weaker handshakes.
  [[nodiscard]] bool cameBySparkAuth() const { return !connection_->caller().sparkAppId.empty(); }
  [[nodiscard]] bool isJoinedDirectly() const;
  void offerRing();

  std::shared_ptr<Connection> connection_;
  Hello own_;
  Hello peer_;
  bool dials_;
  bool greeted_ = false;
  std::optional<Error> refusal_;
  std::uint64_t receivedAtTick_ = 0;
  std::chrono::nanoseconds silence_{};
  std::uint64_t messages_ = 0;
  bool mayOfferRing_ = false;
  bool awaitsMarker_ = false;
  std::unique_ptr<Ring> offered_;
};

}  // namespace baton::transport
