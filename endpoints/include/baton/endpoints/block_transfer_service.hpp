#pragma once

#include <baton/endpoints/block_transfer_endpoint.hpp>

#include <filesystem>
#include <functional>

namespace baton {

namespace blocks {
class ClientContext;
}  // namespace blocks

/// The settings that all transfers of one BlockTransferService share.
struct BlockTransferConfig {
  /// Of the bytes that its transfers together have asked for, sent or half gathered. At least 256 KiB is used.
  std::uint64_t maxBytesInFlight = std::uint64_t{48} << 20;
  /// How long a transfer may make no progress. Unset: `RpcEnvConfig::askTimeout`.
  std::optional<Duration> timeout{};
  /// How often in a row a broken or refused connection is tried again. Any progress starts the count afresh.
  unsigned maxRetries = 5;
  /// Before the first of those tries. It doubles for each further one, up to 10 s.
  Duration retryWait = std::chrono::milliseconds(50);
  /// A larger block is fetched into a temporary file, which its Buffer reads lazily. Unset: 512 MiB for a block that
  /// is fetched alone, and otherwise `maxBytesInFlight`.
  std::optional<std::uint64_t> spillAbove{};
  /// Where temporary files go. Empty: the system's place.
  std::filesystem::path spillDirectory{};
  /// The name of the peers' BlockTransferEndpoint.
  std::string endpointName = BlockTransferEndpoint::kName;
  /// The application to name to Spark peers.
  std::string sparkAppId{};
  /// Whether Spark peers' `spark.serializer` is Kryo and not Java's.
  bool sparkKryo = false;
};

/// Hears how many bytes are done, and of how many so far as that is known yet.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;
/// Takes the one outcome of a block.
using BlockCallback = Function<void(std::string_view id, Result<Buffer> block)>;
/// Takes the one outcome of a block that goes to a file.
using FileCallback = Function<void(std::string_view id, Result<void> outcome)>;

/// Options of one fetch.
struct FetchOptions {
  /// In place of `BlockTransferConfig::timeout`.
  std::optional<Duration> timeout{};
  ProgressCallback onProgress{};
  /// Called just before a block is delivered, with the metadata of that same version.
  std::function<void(std::string_view id, std::string_view metadata)> onMetadata{};
  /// Whose blocks to fetch from a Spark shuffle service.
  std::string sparkExecutorId{};
};

/// Options of one upload. The first three are those of PutOptions.
struct UploadOptions {
  std::optional<StorageLevel> level{};
  bool replace = false;
  std::string metadata{};
  /// In place of `BlockTransferConfig::timeout`.
  std::optional<Duration> timeout{};
  ProgressCallback onProgress{};
};

/// A block and the peers that have a copy, in the order in which to try them.
struct BlockLocation {
  std::string id{};
  std::vector<RpcAddress> peers{};
};

/// A block and the file to fetch it to.
struct BlockFile {
  std::string id{};
  std::filesystem::path path{};
};

/// The client of BlockTransferEndpoints and of Spark's block servers. Thread-safe; copies share one budget; transfers
/// outlive it. Every failure comes through the Future, and every Future can be cancelled. The callbacks of one call
/// run one at a time, as the code of the endpoint that made it if one did, and end before its Future does.
class BlockTransferService {
 public:
  explicit BlockTransferService(RpcEnv& env, BlockTransferConfig config = {});

  /// Stores a block at a peer. A file is read as it is sent, and must not change meanwhile.
  Future<void> uploadBlock(const RpcAddress& peer, std::string_view id, const Buffer& bytes) const;
  /// The same with options.
  template <class Options = UploadOptions>
  FutureFor<void, Options> uploadBlock(const RpcAddress& peer, std::string_view id, const Buffer& bytes,
                                       Options&& options) const {
    return startUpload(peer, id, bytes, std::forward<Options>(options));
  }
  /// Stores all that can be read from `fd`, such as a pipe, whose length need not be known. `fd` is duplicated.
  FutureFor<void, UploadOptions> uploadFromDescriptor(const RpcAddress& peer, std::string_view id, int fd,
                                                      UploadOptions options = {}) const;
  /// Stores a block at several peers at once, with an outcome for each. `onProgress` counts all the copies.
  FutureFor<std::vector<Result<void>>, UploadOptions> uploadToPeers(const std::vector<RpcAddress>& peers,
                                                                    std::string_view id, const Buffer& bytes,
                                                                    const UploadOptions& options = {}) const;

  /// A block's bytes.
  Future<Buffer> fetchBlock(const RpcAddress& peer, std::string_view id) const;
  /// The same with options.
  template <class Options = FetchOptions>
  FutureFor<Buffer, Options> fetchBlock(const RpcAddress& peer, std::string_view id, Options&& options) const {
    return startFetch(peer, id, std::forward<Options>(options));
  }
  /// `size` bytes of a block from `offset`. A range that passes the block's end is `invalidArgument`.
  FutureFor<Buffer, FetchOptions> fetchRange(const RpcAddress& peer, std::string_view id, std::uint64_t offset,
                                             std::uint64_t size, FetchOptions options = {}) const;

  /// Fetches a block to a file, which appears or changes only when it is complete. An interrupted fetch leaves
  /// `.NAME.baton-partial` beside it, from which the next fetch of the same version goes on.
  Future<void> fetchToFile(const RpcAddress& peer, std::string_view id, const std::filesystem::path& path) const;
  /// The same with options.
  template <class Options = FetchOptions>
  FutureFor<void, Options> fetchToFile(const RpcAddress& peer, std::string_view id, const std::filesystem::path& path,
                                       Options&& options) const {
    return startFetchToFile(peer, id, path, std::forward<Options>(options));
  }
  /// Writes a block to `fd`, such as a pipe, as its chunks are verified. `fd` is duplicated.
  FutureFor<void, FetchOptions> fetchToDescriptor(const RpcAddress& peer, std::string_view id, int fd,
                                                  FetchOptions options = {}) const;

  /// Passes each block, or its failure, to the BlockCallback `onBlock` as it arrives. The Future fails only if the call
  /// is cancelled or stopped, or a callback throws.
  template <class Callback>
  FutureFor<void, Callback> fetchBlocks(const RpcAddress& peer, std::vector<std::string> ids,
                                        Callback&& onBlock) const {
    return startFetchBlocks(peer, std::move(ids), std::forward<Callback>(onBlock), {});
  }
  /// The same with options.
  template <class Callback, class Options = FetchOptions>
  FutureFor<void, Callback, Options> fetchBlocks(const RpcAddress& peer, std::vector<std::string> ids,
                                                 Callback&& onBlock, Options&& options) const {
    return startFetchBlocks(peer, std::move(ids), std::forward<Callback>(onBlock), std::forward<Options>(options));
  }
  /// `fetchBlocks` from many peers at once. When a peer is lost, or its copy is missing or corrupt, the next is tried.
  FutureFor<void, FetchOptions> fetchFromPeers(std::vector<BlockLocation> blocks, BlockCallback onBlock,
                                               FetchOptions options = {}) const;
  /// `fetchBlocks` with each block going to a file, as in `fetchToFile`.
  FutureFor<void, FetchOptions> fetchToFiles(const RpcAddress& peer, std::vector<BlockFile> files, FileCallback onFile,
                                             FetchOptions options = {}) const;

  /// A peer's blocks whose ids start with `prefix`, in the order of the ids' bytes.
  Future<std::vector<BlockInfo>> listBlocks(const RpcAddress& peer, std::string_view prefix = {}) const;
  /// Removes a block, or fails with `notFound`.
  Future<void> removeBlock(const RpcAddress& peer, std::string_view id) const;
  /// Removes blocks, with an outcome for each.
  Future<std::vector<Result<void>>> removeBlocks(const RpcAddress& peer, std::vector<std::string> ids) const;

 private:
  Future<void> startUpload(const RpcAddress& peer, std::string_view id, const Buffer& bytes,
                           UploadOptions options) const;
  Future<Buffer> startFetch(const RpcAddress& peer, std::string_view id, FetchOptions options) const;
  Future<void> startFetchToFile(const RpcAddress& peer, std::string_view id, const std::filesystem::path& path,
                                FetchOptions options) const;
  Future<void> startFetchBlocks(const RpcAddress& peer, std::vector<std::string> ids, BlockCallback onBlock,
                                FetchOptions options) const;

  std::shared_ptr<blocks::ClientContext> context_;
};

}  // namespace baton
