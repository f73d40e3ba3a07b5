// The transfers of a BlockTransferService. Listing and removing are in catalog.cpp.
#include <baton/endpoints/block_transfer_service.hpp>

#include "client/fetcher.hpp"
#include "client/uploader.hpp"

namespace baton {
namespace blocks {
namespace {

using ContextPtr = std::shared_ptr<ClientContext>;

template <class T>
Future<T> failedFuture(const ContextPtr& context, const Error& error) {
  const Promise<T> promise(*context->env);
  promise.complete(failure(error));
  return promise.future();
}

/// The promise of a fetch, and for a single block its outcome until the callbacks have ended.
template <class T>
struct PendingFetch {
  explicit PendingFetch(RpcEnv& env) : promise(env) {}

  Promise<T> promise;
  std::optional<Result<T>> block;
};

/// Without `target.onBlock`, the outcome of the one block is the Future's.
template <class T>
Future<T> runFetch(const ContextPtr& context, FetchRoutes routes, FetchTarget target) {
  constexpr std::uint64_t kSpillAloneAbove = std::uint64_t{512} << 20;
  const bool alone = !target.onBlock;
  const Transfer::Traits traits{.touchesFiles = static_cast<bool>(target.makeSink),
                                .waitsForDescriptor = static_cast<bool>(target.makeSink),
                                .callsUser = !alone || target.options.onProgress || target.options.onMetadata,
                                .timeout = target.options.timeout};
  target.spillAbove = context->config.spillAbove.value_or(alone ? kSpillAloneAbove : context->budget->limit());
  const auto pending = std::make_shared<PendingFetch<T>>(*context->env);
  if (alone) {
    target.onBlock = [held = pending.get()](std::string_view /*id*/, Result<Buffer> block) {
      if constexpr (std::is_void_v<T>) {
        held->block = block.map([](const Buffer& /*nothing*/) {});
      } else {
        held->block = std::move(block);
      }
    };
  }
  auto onEnd = [pending](const Result<void>& outcome) {
    std::optional<Result<T>>& block = pending->block;
    const bool blockTellsMore = block && !*block && !outcome && block->error().code() == outcome.error().code();
    if (!outcome && !blockTellsMore) block = failure(outcome.error());
    pending->promise.complete(block ? std::move(*block) : Result<T>());
  };
  Future<T> future = pending->promise.future();
  std::make_shared<Fetcher>(context, traits, std::move(routes), std::move(target), std::move(onEnd))
      ->start(pending->promise);
  future.inheritCancellation();
  return future;
}

FetchRoutes fromPeer(const RpcAddress& peer) {
  FetchRoutes routes;
  routes.peers.push_back(peer);
  return routes;
}

FetchTarget oneBlock(std::string_view id, FetchOptions options) {
  FetchTarget target{.options = std::move(options)};
  target.ids.emplace_back(id);
  return target;
}

/// Resolved now, since the working directory may change while the fetch runs.
std::filesystem::path anchored(const std::filesystem::path& path) {
  std::error_code ignored;
  return path.empty() ? path : std::filesystem::absolute(path, ignored);
}

/// Sums the progress of uploads that report side by side, and passes on one report at a time.
struct JointProgress {
  void report(std::uint64_t more) {
    done += more;
    if (unreported++ != 0) return;
    for (std::uint64_t covered = 1; covered != 0; covered = unreported -= covered) onProgress(done, total);
  }

  ProgressCallback onProgress;
  std::uint64_t total = 0;
  std::atomic<std::uint64_t> done{0};
  std::atomic<std::uint64_t> unreported{0};
};

}  // namespace
}  // namespace blocks

BlockTransferService::BlockTransferService(RpcEnv& env, BlockTransferConfig config)
    : context_(std::make_shared<blocks::ClientContext>(env, std::move(config))) {}

Future<void> BlockTransferService::uploadBlock(const RpcAddress& peer, std::string_view id, const Buffer& bytes) const {
  return startUpload(peer, id, bytes, {});
}

Future<void> BlockTransferService::startUpload(const RpcAddress& peer, std::string_view id, const Buffer& bytes,
                                               UploadOptions options) const {
  return std::make_shared<blocks::Uploader>(context_, peer, id, bytes, UniqueFd(), std::move(options))->run();
}

FutureFor<void, UploadOptions> BlockTransferService::uploadFromDescriptor(const RpcAddress& peer, std::string_view id,
                                                                          int fd, UploadOptions options) const {
  auto input = blocks::Descriptor::duplicate(fd);
  if (!input) return blocks::failedFuture<void>(context_, input.error());
  return std::make_shared<blocks::Uploader>(context_, peer, id, Buffer(), std::move(*input), std::move(options))->run();
}

FutureFor<std::vector<Result<void>>, UploadOptions> BlockTransferService::uploadToPeers(
    const std::vector<RpcAddress>& peers, std::string_view id, const Buffer& bytes,
    const UploadOptions& options) const {
  const auto joint = std::make_shared<blocks::JointProgress>();
  joint->onProgress = options.onProgress;
  joint->total = bytes.size() * peers.size();
  std::vector<Future<void>> uploads;
  uploads.reserve(peers.size());
  for (const RpcAddress& peer : peers) {
    UploadOptions own = options;
    if (options.onProgress) {
      own.onProgress = [joint, before = std::uint64_t{0}](std::uint64_t done, std::uint64_t /*total*/) mutable {
        joint->report(done - std::exchange(before, done));
      };
    }
    uploads.push_back(startUpload(peer, id, bytes, std::move(own)));
  }
  return whenAll(std::move(uploads));
}

Future<Buffer> BlockTransferService::fetchBlock(const RpcAddress& peer, std::string_view id) const {
  return startFetch(peer, id, {});
}

Future<Buffer> BlockTransferService::startFetch(const RpcAddress& peer, std::string_view id,
                                                FetchOptions options) const {
  return blocks::runFetch<Buffer>(context_, blocks::fromPeer(peer), blocks::oneBlock(id, std::move(options)));
}

FutureFor<Buffer, FetchOptions> BlockTransferService::fetchRange(const RpcAddress& peer, std::string_view id,
                                                                 std::uint64_t offset, std::uint64_t size,
                                                                 FetchOptions options) const {
  blocks::FetchTarget target = blocks::oneBlock(id, std::move(options));
  target.begin = offset;
  // A sum that overflows passes the end of any block.
  target.end = size < blocks::kBlockEnd - offset ? offset + size : blocks::kBlockEnd - 1;
  return blocks::runFetch<Buffer>(context_, blocks::fromPeer(peer), std::move(target));
}

Future<void> BlockTransferService::fetchToFile(const RpcAddress& peer, std::string_view id,
                                               const std::filesystem::path& path) const {
  return startFetchToFile(peer, id, path, {});
}

Future<void> BlockTransferService::startFetchToFile(const RpcAddress& peer, std::string_view id,
                                                    const std::filesystem::path& path, FetchOptions options) const {
  blocks::FetchTarget target = blocks::oneBlock(id, std::move(options));
  target.makeSink = [path = blocks::anchored(path)](std::size_t /*index*/, std::string_view block,
                                                    const Future<void>& alive) {
    return blocks::namedFileSink(path, block, alive);
  };
  return blocks::runFetch<void>(context_, blocks::fromPeer(peer), std::move(target));
}

FutureFor<void, FetchOptions> BlockTransferService::fetchToDescriptor(const RpcAddress& peer, std::string_view id,
                                                                      int fd, FetchOptions options) const {
  auto output = blocks::Descriptor::duplicate(fd);
  if (!output) return blocks::failedFuture<void>(context_, output.error());
  blocks::FetchTarget target = blocks::oneBlock(id, std::move(options));
  target.makeSink = [output = std::move(*output), fd](std::size_t /*index*/, std::string_view /*id*/,
                                                      const Future<void>& alive) mutable {
    return blocks::descriptorSink({std::move(output), "descriptor " + std::to_string(fd), alive});
  };
  return blocks::runFetch<void>(context_, blocks::fromPeer(peer), std::move(target));
}

Future<void> BlockTransferService::startFetchBlocks(const RpcAddress& peer, std::vector<std::string> ids,
                                                    BlockCallback onBlock, FetchOptions options) const {
  return blocks::runFetch<void>(context_, blocks::fromPeer(peer),
                                {.ids = std::move(ids), .onBlock = std::move(onBlock), .options = std::move(options)});
}

FutureFor<void, FetchOptions> BlockTransferService::fetchFromPeers(std::vector<BlockLocation> blocks,
                                                                   BlockCallback onBlock, FetchOptions options) const {
  blocks::FetchRoutes routes;
  blocks::FetchTarget target{.onBlock = std::move(onBlock), .options = std::move(options)};
  std::unordered_map<RpcAddress, std::uint32_t> numbers;
  for (BlockLocation& block : blocks) {
    target.ids.push_back(std::move(block.id));
    for (const RpcAddress& peer : block.peers) {
      const auto [entry, isNew] = numbers.try_emplace(peer, routes.peers.size());
      if (isNew) routes.peers.push_back(peer);
      routes.replicas.push_back(entry->second);
    }
    routes.replicas.push_back(blocks::FetchRoutes::kEnd);
  }
  return blocks::runFetch<void>(context_, std::move(routes), std::move(target));
}

FutureFor<void, FetchOptions> BlockTransferService::fetchToFiles(const RpcAddress& peer, std::vector<BlockFile> files,
                                                                 FileCallback onFile, FetchOptions options) const {
  blocks::FetchTarget target{.options = std::move(options)};
  std::vector<std::string> paths;
  for (BlockFile& file : files) {
    target.ids.push_back(std::move(file.id));
    paths.push_back(blocks::anchored(file.path));
  }
  target.makeSink = [paths = std::move(paths)](std::size_t index, std::string_view id, const Future<void>& alive) {
    return blocks::namedFileSink(paths[index], id, alive);
  };
  target.onBlock = [onFile = std::move(onFile)](std::string_view id, const Result<Buffer>& block) {
    onFile(id, block.map([](const Buffer& /*nothing*/) {}));
  };
  return blocks::runFetch<void>(context_, blocks::fromPeer(peer), std::move(target));
}

}  // namespace baton
