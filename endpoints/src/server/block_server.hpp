#pragma once

#include <baton/endpoints/block_transfer_endpoint.hpp>

#include "server/block_stream.hpp"
#include "server/incoming_block.hpp"

namespace baton::blocks {

/// The open, fetch and upload logic behind every dialect: pins, leases and limits. Only its endpoint's code may call
/// it, between `onStart` and `onStop`. An `owner` is whatever its dialect will pass to `disconnect`.
class BlockServer {
 public:
  using StreamPtr = std::shared_ptr<const BlockStream>;

  BlockServer(RpcEndpoint& endpoint, std::shared_ptr<BlockDataManager> store, const BlockServerLimits& limits);

  void start();
  void stop();

  [[nodiscard]] const std::shared_ptr<const ServedStore>& served() const { return served_; }
  /// Fails if one message may not name this many blocks.
  [[nodiscard]] Result<void> checkIdCount(std::size_t count) const;

  /// Pins blocks as a new stream with a random `id`, or refuses. `opened` then runs where it may read them, here or on
  /// the pool, and says whether the stream stays open. It is given the ids back.
  [[nodiscard]] Result<void> open(const RpcAddress& owner, std::uint64_t id, std::vector<std::string> ids,
                                  Function<bool(const BlockStream&, std::span<const std::string>)> opened,
                                  std::any layout = {});
  /// An open stream, with its lease renewed. Read it within `served()->run`. It stays readable if it is closed.
  [[nodiscard]] Result<StreamPtr> findStream(const RpcAddress& owner, std::uint64_t id);

  /// Starts an upload that ends when the caller lets go of it, through `discard` if it is unfinished.
  [[nodiscard]] std::shared_ptr<IncomingBlock> beginUpload(std::string id, std::optional<std::uint64_t> size,
                                                           PutOptions options) const;
  /// Keeps an upload under a random `id`, also for a while after its owner has gone, or refuses.
  [[nodiscard]] Result<void> keepUpload(const RpcAddress& owner, std::uint64_t id,
                                        std::shared_ptr<IncomingBlock> upload);
  /// An upload that is being kept, with its lease renewed and passed to `owner`, or null.
  [[nodiscard]] std::shared_ptr<IncomingBlock> findUpload(const RpcAddress& owner, std::uint64_t id);

  /// Ends a stream or an upload, if it is there.
  void close(const RpcAddress& owner, std::uint64_t id);
  void disconnect(const RpcAddress& owner);
  /// Lets go of a stream or an upload where its end holds nobody up.
  void discard(std::shared_ptr<Leased> held) const;

 private:
  struct Counts {
    std::atomic<std::int64_t> streams{0};
    std::atomic<std::int64_t> uploads{0};
  };

  [[nodiscard]] Result<void> admit(const RpcAddress& owner, std::uint64_t id, std::size_t blocks);
  void add(const RpcAddress& owner, std::uint64_t id, std::shared_ptr<Leased> held, std::size_t blocks);
  void end(std::uint64_t id);
  std::atomic<std::int64_t>& countFor(const Leased& held);
  void sweepBy(TimePoint time);
  void sweep();
  void publishGauges();

  RpcEndpoint& endpoint_;
  std::shared_ptr<BlockDataManager> store_;
  BlockServerLimits limits_;
  std::shared_ptr<const ServedStore> served_;
  LeaseTable leases_;
  TimePoint nextSweep_ = kNever;
  Cancellable sweepTimer_;
  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
  std::vector<std::shared_ptr<void>> gauges_;
};

}  // namespace baton::blocks
