#pragma once

#include <baton/endpoints/block_data_manager.hpp>
#include <baton/rpc/rpc_endpoint.hpp>

namespace baton {

namespace blocks {
class BlockServer;
}  // namespace blocks

/// What a BlockTransferEndpoint holds for its peers, and for how long.
struct BlockServerLimits {
  /// Of the blocks that one message opens or removes. One peer may have sixteen times as many open.
  std::size_t maxIdsPerOpen = 262144;
  /// Of one peer's open streams and unfinished uploads together.
  std::size_t maxStreamsPerPeer = 65536;
  /// A stream or an upload that has not been used for this long ends.
  Duration lease = std::chrono::minutes(5);
  /// How long an unfinished upload outlives its peer's connections, so that the peer can resume it.
  Duration resumeWindow = std::chrono::seconds(10);
};

/// Serves the blocks of a store to Baton's and Spark's clients, and takes their uploads. Whatever may wait for the
/// store runs on the pool, so that it holds up no other request.
class BlockTransferEndpoint : public RpcEndpoint {
 public:
  /// The name under which BlockTransferService looks for it.
  static constexpr const char* kName = "block-transfer";

  explicit BlockTransferEndpoint(std::shared_ptr<BlockDataManager> store, const BlockServerLimits& limits = {});
  ~BlockTransferEndpoint() override;

  void onStart() override;
  void onStop() override;
  void onDisconnected(const RpcAddress& peer) override;

 private:
  std::unique_ptr<blocks::BlockServer> server_;
};

}  // namespace baton
