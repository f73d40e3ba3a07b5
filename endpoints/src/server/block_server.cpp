#include "server/block_server.hpp"

#include <fmt/format.h>

namespace baton::blocks {
namespace {

constexpr std::size_t kFullOpensPerPeer = 16;

bool isUpload(const Leased& held) { return dynamic_cast<const IncomingBlock*>(&held) != nullptr; }

}  // namespace

BlockServer::BlockServer(RpcEndpoint& endpoint, std::shared_ptr<BlockDataManager> store,
                         const BlockServerLimits& limits)
    : endpoint_(endpoint), store_(std::move(store)), limits_(limits) {
  if (store_ == nullptr) throw Error(ErrorCode::invalidArgument, "a BlockTransferEndpoint needs a store");
}

void BlockServer::start() {
  served_ = std::make_shared<ServedStore>(endpoint_.rpcEnv(), store_);
  publishGauges();
}

void BlockServer::stop() {
  gauges_.clear();
  leases_ = {};
}

void BlockServer::publishGauges() {
  const auto publish = [this](const char* name, const char* help, Function<std::int64_t()> read) {
    gauges_.push_back(endpoint_.rpcEnv().gauge(name, help, std::move(read)));
  };
  const auto usage = [this](std::uint64_t StoreUsage::* figure) {
    return [figure, weak = std::weak_ptr(store_)] {
      const auto store = weak.lock();
      return static_cast<std::int64_t>(store != nullptr ? store->usage().*figure : 0);
    };
  };
  publish("block_open_streams", "Streams that pin blocks for peers",
          [counts = counts_] { return counts->streams.load(); });
  publish("block_open_uploads", "Uploads that peers have begun and not closed",
          [counts = counts_] { return counts->uploads.load(); });
  publish("block_store_blocks", "Blocks in the store", usage(&StoreUsage::blocks));
  publish("block_store_memory_bytes", "Bytes of blocks in memory", usage(&StoreUsage::memoryBytes));
  publish("block_store_disk_bytes", "Bytes of blocks on disk", usage(&StoreUsage::diskBytes));
}

Result<void> BlockServer::checkIdCount(std::size_t count) const {
  if (count <= limits_.maxIdsPerOpen) return {};
  return failure(ErrorCode::tooLarge, fmt::format("{} blocks in one message are more than {} "
                                                  "(BlockServerLimits::maxIdsPerOpen)",
                                                  count, limits_.maxIdsPerOpen));
}

Result<void> BlockServer::admit(const RpcAddress& owner, std::uint64_t id, std::size_t blocks) {
  if (leases_.find(id) != nullptr) return failure(ErrorCode::alreadyExists, "the stream's id is in use");
  const LeaseTable::Holdings* holdings = leases_.holdingsOf(owner);
  if (holdings == nullptr) return {};
  if (holdings->ids.size() >= limits_.maxStreamsPerPeer) {
    return failure(ErrorCode::overloaded, fmt::format("this peer already has {} streams open "
                                                      "(BlockServerLimits::maxStreamsPerPeer)",
                                                      holdings->ids.size()));
  }
  if ((holdings->blocks + blocks) / kFullOpensPerPeer > limits_.maxIdsPerOpen) {
    return failure(ErrorCode::overloaded, fmt::format("this peer already has {} blocks open "
                                                      "({} times BlockServerLimits::maxIdsPerOpen)",
                                                      holdings->blocks, kFullOpensPerPeer));
  }
  return {};
}

Result<void> BlockServer::open(const RpcAddress& owner, std::uint64_t id, std::vector<std::string> ids,
                               Function<bool(const BlockStream&, std::span<const std::string>)> opened,
                               std::any layout) {
  if (auto allowed = checkIdCount(ids.size()); !allowed) return allowed;
  if (auto allowed = admit(owner, id, ids.size()); !allowed) return allowed;
  auto stream = std::make_shared<BlockStream>(served_, std::move(layout));
  if (served_->readsAtOnce) {
    stream->pin(ids);
    if (opened(*stream, ids)) add(owner, id, std::move(stream), ids.size());
    return {};
  }
  // Entered first, so that a close or a disconnect that overtakes the store finds it.
  add(owner, id, stream, ids.size());
  auto pinAndAnswer = [stream = std::move(stream), ids = std::move(ids), opened = std::move(opened)] {
    stream->pin(ids);
    return opened(*stream, ids);
  };
  served_->env->offload(std::move(pinAndAnswer)).onComplete([this, owner, id](const Result<bool>& staysOpen) {
    if (!staysOpen.value_or(false)) close(owner, id);
  });
  return {};
}

Result<BlockServer::StreamPtr> BlockServer::findStream(const RpcAddress& owner, std::uint64_t id) {
  LeaseTable::Lease* lease = leases_.find(id);
  auto stream =
      lease != nullptr && lease->owner == owner ? std::dynamic_pointer_cast<BlockStream>(lease->held) : nullptr;
  if (stream == nullptr || !stream->pinned()) {
    return failure(ErrorCode::disconnected,
                   "the stream is not open: it has been closed, has lost its connection, "
                   "or was unused for too long (BlockServerLimits::lease)");
  }
  lease->expiry = limits_.lease.after(served_->env->now());
  return stream;
}

std::shared_ptr<IncomingBlock> BlockServer::beginUpload(std::string id, std::optional<std::uint64_t> size,
                                                        PutOptions options) const {
  return std::make_shared<IncomingBlock>(served_, std::move(id), size, std::move(options));
}

Result<void> BlockServer::keepUpload(const RpcAddress& owner, std::uint64_t id, std::shared_ptr<IncomingBlock> upload) {
  auto allowed = admit(owner, id, 0);
  if (allowed) add(owner, id, std::move(upload), 0);
  return allowed;
}

std::shared_ptr<IncomingBlock> BlockServer::findUpload(const RpcAddress& owner, std::uint64_t id) {
  LeaseTable::Lease* lease = leases_.find(id);
  auto upload = lease != nullptr ? std::dynamic_pointer_cast<IncomingBlock>(lease->held) : nullptr;
  if (upload == nullptr) return nullptr;
  lease->expiry = limits_.lease.after(served_->env->now());
  if (lease->owner != owner) {
    LeaseTable::Lease passed = leases_.take(id);
    passed.owner = owner;
    leases_.add(id, std::move(passed));
  }
  return upload;
}

void BlockServer::add(const RpcAddress& owner, std::uint64_t id, std::shared_ptr<Leased> held, std::size_t blocks) {
  ++countFor(*held);
  const TimePoint expiry = limits_.lease.after(served_->env->now());
  leases_.add(id, {std::move(held), owner, expiry, blocks});
  sweepBy(expiry);
}

void BlockServer::close(const RpcAddress& owner, std::uint64_t id) {
  const LeaseTable::Lease* lease = leases_.find(id);
  if (lease != nullptr && (lease->owner == owner || isUpload(*lease->held))) end(id);
}

void BlockServer::disconnect(const RpcAddress& owner) {
  const LeaseTable::Holdings* holdings = leases_.holdingsOf(owner);
  if (holdings == nullptr) return;
  const TimePoint resumeBy = limits_.resumeWindow.after(served_->env->now());
  for (const std::uint64_t id : std::vector(holdings->ids.begin(), holdings->ids.end())) {
    LeaseTable::Lease& lease = *leases_.find(id);
    if (isUpload(*lease.held)) {
      lease.expiry = std::min(lease.expiry, resumeBy);
      sweepBy(lease.expiry);
    } else {
      end(id);
    }
  }
}

void BlockServer::end(std::uint64_t id) {
  std::shared_ptr<Leased> held = leases_.take(id).held;
  std::atomic<std::int64_t>& count = countFor(*held);
  discard(std::move(held));
  --count;
}

void BlockServer::discard(std::shared_ptr<Leased> held) const {
  const bool atOnce = held->endsAtOnce();
  served_->run(atOnce, [held = std::move(held)]() mutable { held.reset(); });
}

std::atomic<std::int64_t>& BlockServer::countFor(const Leased& held) {
  return isUpload(held) ? counts_->uploads : counts_->streams;
}

void BlockServer::sweepBy(TimePoint time) {
  if (time >= nextSweep_) return;
  // A sweep looks at every lease, so those that lapse close together share one.
  constexpr std::chrono::milliseconds kShortestPause(20);
  nextSweep_ = time;
  sweepTimer_.cancel();
  sweepTimer_ = endpoint_.after(std::max<Duration>(time - served_->env->now(), kShortestPause), [this] { sweep(); });
}

void BlockServer::sweep() {
  const TimePoint now = served_->env->now();
  std::vector<std::uint64_t> lapsed;
  TimePoint next = kNever;
  for (const auto& [id, lease] : leases_.all()) {
    if (lease.expiry <= now) {
      lapsed.push_back(id);
    } else {
      next = std::min(next, lease.expiry);
    }
  }
  for (const std::uint64_t id : lapsed) end(id);
  nextSweep_ = kNever;
  sweepBy(next);
}

}  // namespace baton::blocks
