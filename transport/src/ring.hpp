#pragma once

#include <baton/transport/transport_context.hpp>

namespace baton::transport {

/// Where the other process finds a ring's memory: among the descriptors of the one that made it.
struct RingOffer {
  std::int32_t pid = 0;
  std::int32_t fd = -1;
};

/// Two queues of bytes, one each way, in memory that two processes share. The peer may write anything there, so this
/// side keeps its own positions, checks the peer's, and copies bytes out before anybody parses them.
///
/// A side that stops looking sets a flag. The other clears it and rings the bell: one byte on the connection's
/// stream, whose end also tells of the peer's death.
class Ring final : public Stream {
 public:
  static constexpr std::size_t kTokenSize = 32;

  /// Makes the memory, with `capacity` bytes each way, and writes `token` into it.
  static Result<std::unique_ptr<Ring>> create(std::shared_ptr<TransportContext> context, std::size_t capacity,
                                              std::string_view token);
  /// Maps offered memory if it is this user's, cannot be resized, and holds `token`.
  static Result<std::unique_ptr<Ring>> claim(std::shared_ptr<TransportContext> context, const RingOffer& offer,
                                             std::string_view token);
  ~Ring() override;

  [[nodiscard]] RingOffer offer() const;
  /// Closes the offered descriptor, and names the stream that lies beside the ring.
  void settle(Stream& bell);
  /// Lets the bell be rung, now that the stream carries no more frames.
  void enableBell();

  [[nodiscard]] bool hasBufferedInput() const override;
  /// Whether the peer has read anything since a write found no room.
  [[nodiscard]] bool hasFreshRoom() const;
  /// Asks for the bell when there is input, or room; false if that is so already.
  bool requestBell(bool forInput, bool forRoom);

  [[nodiscard]] int fd() const override { return bell_->fd(); }
  [[nodiscard]] RpcAddress localAddress() const override { return bell_->localAddress(); }
  [[nodiscard]] RpcAddress remoteAddress() const override { return bell_->remoteAddress(); }
  Result<std::size_t> read(std::span<char> into) override;
  Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override;
  Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size) override;
  void endWrites() override { bell_->endWrites(); }

 private:
  struct Queue;
  struct Header;

  explicit Ring(std::shared_ptr<TransportContext> context);
  Result<void> map(std::size_t size, int side);
  Result<std::span<char>> freeRun();
  void publish();
  void ringIf(std::atomic<std::uint32_t>& asked);

  std::shared_ptr<TransportContext> context_;
  bool withinLimit_;
  UniqueFd memory_;
  Header* header_ = nullptr;
  std::size_t capacity_ = 0;
  Queue* in_ = nullptr;
  Queue* out_ = nullptr;
  char* inBytes_ = nullptr;
  char* outBytes_ = nullptr;
  std::uint64_t read_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t published_ = 0;
  std::atomic<std::uint64_t> peerRead_{0};  // As last seen.
  Stream* bell_ = nullptr;
  bool bellEnabled_ = false;
};

}  // namespace baton::transport
