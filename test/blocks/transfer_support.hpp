#pragma once

#include <baton/baton.hpp>

#include "store_support.hpp"

#include <support/proxy.hpp>

namespace baton::test {

using namespace std::chrono_literals;

inline std::int64_t metricOf(const RpcEnv& env, std::string_view name) {
  const RpcStats stats = env.stats();
  const auto found = std::ranges::find(stats.metrics, name, &Metric::name);
  REQUIRE(found != stats.metrics.end());
  return found->value;
}

/// An RpcEnv on loopback that serves a store.
struct Server {
  explicit Server(std::shared_ptr<BlockDataManager> blocks = BlockManager::open(), const BlockServerLimits& limits = {},
                  RpcEnvConfig config = {.port = 0})
      : store(std::move(blocks)), env(std::move(config)), address(env.address()) {
    env.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, store, limits);
  }

  [[nodiscard]] bool holdsNothing() const {
    return metricOf(env, "block_open_streams") == 0 && metricOf(env, "block_open_uploads") == 0;
  }

  std::shared_ptr<BlockDataManager> store;
  RpcEnv env;
  RpcAddress address;
};

inline RpcAddress through(const Proxy& proxy) { return {"127.0.0.1", proxy.port()}; }

struct Client {
  explicit Client(BlockTransferConfig config = {.retryWait = 2ms}) : blocks(env, std::move(config)) {}

  RpcEnv env;
  BlockTransferService blocks;
};

/// The outcomes of a fetch of many blocks, of which each must have exactly one.
struct Outcomes {
  [[nodiscard]] auto callback() {
    return [this](std::string_view id, Result<Buffer> block) {
      CHECK(!inCallback.exchange(true));
      CHECK(byId.emplace(id, std::move(block)).second);
      inCallback = false;
    };
  }
  [[nodiscard]] Contents delivered() const {
    Contents contents;
    for (const auto& [id, block] : byId) {
      if (block) contents[id] = block->view();
    }
    return contents;
  }

  std::map<std::string, Result<Buffer>> byId;
  std::atomic<bool> inCallback{false};
};

inline std::vector<std::string> idsOf(const Contents& contents) {
  std::vector<std::string> ids;
  for (const auto& block : contents) ids.push_back(block.first);
  return ids;
}

/// A user's own store, with no checksums, whose reads and releases a test can watch and hold up.
class MapStore : public BlockDataManager {
 public:
  std::shared_ptr<const Block> openBlock(std::string_view id) override {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.find(id);
    if (found == blocks_.end()) return nullptr;
    ++pins;
    return std::make_shared<Pinned>(*this, found->first, found->second);
  }

  std::unique_ptr<BlockWriter> createBlock(std::string_view id, std::optional<std::uint64_t> /*size*/,
                                           const PutOptions& /*options*/) override {
    return std::make_unique<Writer>(*this, id);
  }

  bool removeBlock(std::string_view id) override {
    const std::scoped_lock lock(mutex_);
    return blocks_.erase(std::string(id)) != 0;
  }

  std::vector<BlockInfo> listBlocks(std::string_view prefix, std::string_view after, std::size_t limit) override {
    const std::scoped_lock lock(mutex_);
    std::vector<BlockInfo> page;
    for (const auto& [id, stored] : blocks_) {
      if (id > after && id.starts_with(prefix) && page.size() < limit) page.push_back({id, stored.bytes.size()});
    }
    return page;
  }

  bool versioned = true;
  std::function<void(const std::string& id, std::uint64_t offset)> onRead = [](const auto&, auto) {};
  std::function<void(const std::string& id)> onRelease = [](const auto&) {};
  std::function<void(const std::string& id)> onCommit = [](const auto&) {};
  std::atomic<int> pins{0};

 private:
  struct Stored {
    Buffer bytes;
    std::uint64_t version = 0;
  };

  struct Pinned : Block {
    Pinned(MapStore& owner, std::string name, Stored found)
        : store(owner), id(std::move(name)), stored(std::move(found)) {}

    [[nodiscard]] std::uint64_t size() const override { return stored.bytes.size(); }
    [[nodiscard]] std::uint64_t version() const override { return store.versioned ? stored.version : 0; }
    [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size) const override {
      store.onRead(id, offset);
      return stored.bytes.slice(offset, size);
    }
    void release() const override {
      --store.pins;
      store.onRelease(id);
    }

    MapStore& store;
    std::string id;
    Stored stored;
  };

  struct Writer : BlockWriter {
    Writer(MapStore& owner, std::string_view name) : store(owner), id(name) {}

    void append(Buffer piece) override { bytes += piece.view(); }
    void commit(Checksums /*checksums*/) override {
      store.onCommit(id);
      const std::scoped_lock lock(store.mutex_);
      store.blocks_[id] = {Buffer(std::move(bytes)), ++store.versions_};
    }

    MapStore& store;
    std::string id;
    std::string bytes;
  };

  std::mutex mutex_;
  std::map<std::string, Stored, std::less<>> blocks_;
  std::uint64_t versions_ = 0;
};

}  // namespace baton::test
