#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/block_transfer_endpoint.hpp>

#include <support/events.hpp>
#include <support/temp_dir.hpp>

#include "wire.hpp"

#include <malloc.h>

#include <numeric>

namespace baton::test::store_server_test {

using namespace spark;

struct Server {
  explicit Server(std::shared_ptr<BlockDataManager> blocks, const BlockServerLimits& limits = {})
      : store(std::move(blocks)) {
    env.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, store, limits);
  }

  [[nodiscard]] Result<std::string> upload(const std::string& id, const std::string& bytes, bool streamed) const {
    const Buffer metadata(std::string("level"));
    if (!streamed) return client.ask(UploadBlock{"app", "1", id, metadata, Buffer(bytes)});
    beginStream(client, id, bytes.size(), bytes);
    return client.reply();
  }
  static void beginStream(const Wire& wire, const std::string& id, std::size_t size, const std::string& bytes) {
    wire.write({.type = FrameType::uploadStream,
                .body = encode(UploadBlockStream{id, Buffer(std::string("level"))}),
                .byteCount = static_cast<std::int64_t>(size)},
               bytes);
  }

  std::shared_ptr<BlockDataManager> store;
  RpcEnv env{{.port = 0, .logger = {.level = LogLevel::off}}};
  Wire client{env};
};

/// One block of any size whose reads a test watches, and a small one for every other id.
struct WatchedStore final : BlockDataManager {
  struct Watched final : Block {
    explicit Watched(WatchedStore& owner) : store(owner) {}
    [[nodiscard]] std::uint64_t size() const override { return store.size; }
    [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t count) const override {
      store.reads.push(offset);
      store.gate.wait();
      return Buffer(std::string(count, 'w'));
    }
    [[nodiscard]] std::span<const std::uint32_t> checksums() const override { return store.checksums; }
    void release() const override { store.released.open(); }

    WatchedStore& store;
  };

  explicit WatchedStore(std::uint64_t bytes) : size(bytes) {}
  std::shared_ptr<const Block> openBlock(std::string_view id) override {
    if (id == "watched") return std::make_shared<Watched>(*this);
    return Block::of(Buffer(std::string(id)));
  }

  std::uint64_t size;
  Checksums checksums;
  Events<std::uint64_t> reads;
  Gate gate;
  Gate released;
};

TEST_CASE("a Spark client uploads and fetches in both of its ways") {
  const TempDir temp;
  BlockManagerConfig config;
  SUBCASE("on disk") { config.directory = temp.path(); }
  SUBCASE("in memory") {}
  Server server(BlockManager::open(config));
  OpenBlocks all;
  std::vector<std::string> contents;
  for (const bool streamed : {false, true}) {
    for (const std::size_t size : {0, 1, 70'000, streamed ? (9 << 20) + 17 : 1 << 20}) {
      const std::string& id = all.blockIds.emplace_back("test_" + std::to_string(contents.size()));
      const std::string& bytes = contents.emplace_back(patternOf(size, static_cast<unsigned>(contents.size())));
      REQUIRE(holds(server.upload(id, bytes, streamed), ""));
      CHECK(holds(std::string(server.store->get(id).view()), bytes));
      CHECK(server.store->list(id).at(0).metadata == "level");
    }
  }
  for (const bool streamed : {false, true}) {
    const auto chunks = server.client.fetch(all, streamed);
    for (std::size_t index = 0; index < contents.size(); ++index) CHECK(holds(chunks.at(index), contents[index]));
  }
  CHECK(metricBecomes(server.env, "block_open_streams", 0));
}

TEST_CASE("FetchShuffleBlocks finds a store's blocks by name and joins them in batch mode") {
  const Server server(BlockManager::open());
  for (const char* id : {"shuffle_3_8_0", "shuffle_3_8_1", "shuffle_3_9_5", "shuffle_3_9_0_4"}) {
    server.store->put(id, Buffer(std::string(id)));
  }
  server.store->put("shuffle_3_8_2", Buffer());
  for (const bool streamed : {false, true}) {
    const auto chunks = server.client.fetch(FetchShuffleBlocks{"", "", 3, {9, 8}, {{5}, {1, 0}}}, streamed);
    CHECK(holds(chunks.at(0), "shuffle_3_9_5"));
    CHECK(holds(chunks.at(1), "shuffle_3_8_1"));
    CHECK(holds(chunks.at(2), "shuffle_3_8_0"));
    const auto batches =
        server.client.fetch(FetchShuffleBlocks{"", "", 3, {8, 8, 9}, {{0, 3}, {1, 4}, {0, 4}}, true}, streamed);
    CHECK(holds(batches.at(0), "shuffle_3_8_0shuffle_3_8_1"));
    CHECK(refused(batches.at(1), {"notFound", "shuffle_3_8_1_4"}));
    CHECK(holds(batches.at(2), "shuffle_3_9_0_4"));
  }
  CHECK(refused(server.client.ask(FetchShuffleBlocks{"", "", 3, {8}, {{0, 2147483647}}, true}), {"maxIdsPerOpen"}));
}

TEST_CASE("replies to streams keep their order although the first block is slow") {
  const auto store = std::make_shared<WatchedStore>(9 << 20);
  const Server server(store);
  const auto slow = server.client.askFor<StreamHandle>(OpenBlocks{"", "", {"watched"}});
  const auto quick = server.client.askFor<StreamHandle>(OpenBlocks{"", "", {"quick"}});
  server.client.write(Wire::chunkRequest(slow.streamId, 0, true));
  server.client.write({.type = FrameType::streamRequest, .name = "/jars/app.jar"});
  server.client.write(Wire::chunkRequest(quick.streamId, 7, true));
  server.client.write(Wire::chunkRequest(quick.streamId, 0, true));
  server.client.write({.type = FrameType::rpcRequest, .body = encode(RemoveBlocks{})});
  store->reads.next();
  CHECK(holds(Wire(server.env).fetch(OpenBlocks{"", "", {"other"}}).at(0), "other"));
  store->gate.open();
  CHECK(holds(server.client.reply(), std::string(9 << 20, 'w')));
  CHECK(refused(server.client.reply(), {"no jars"}));
  CHECK(refused(server.client.reply(), {"no chunk 7"}));
  CHECK(holds(server.client.reply(), "quick"));
  CHECK(refused(server.client.reply(), {"RemoveBlocks"}));
}

TEST_CASE("every request that a block server does not support gets a refusal and the connection lives") {
  const Server server(BlockManager::open());
  const Wire& client = server.client;
  const auto askRaw = [&](std::string body) {
    client.write({.type = FrameType::rpcRequest, .id = 5, .body = Buffer(std::move(body))});
    return client.reply();
  };
  CHECK(refused(askRaw(std::string("\0\1\0\4host\0\0\0\1\0\4echo\xAC\xED\0\5p", 23)), {"JVM RpcEnv"}));
  CHECK(refused(askRaw(std::string("\0\0\0", 3)), {"OpenBlocks", "middle of a field"}));
  CHECK(refused(askRaw("\x0d"), {"push-based"}));
  CHECK(refused(askRaw(""), {"empty"}));
  CHECK(refused(client.ask(RegisterExecutor{}), {"RegisterExecutor"}));
  client.write({.type = FrameType::oneWayMessage, .body = Buffer(std::string("\x13"))});
  client.write({.type = FrameType::mergedBlockMetaRequest, .id = 6});
  CHECK(refused(client.reply(), {"push-based"}));
  client.write({.type = FrameType::uploadStream, .body = Buffer(std::string("\x0c")), .byteCount = 4}, "push");
  CHECK(refused(client.reply(), {"push-based"}));
  client.write(Wire::chunkRequest(1, 0, false));
  CHECK(refused(client.reply(), {"not open"}));
  CHECK(refused(client.ask(OpenBlocks{"", "", {"test_missing"}}), {"notFound", "test_missing"}));
  CHECK(holds(server.upload("test_1", "alive", true), ""));
}

TEST_CASE("an upload from Spark that the store refuses gets one refusal and changes nothing") {
  const Server server(BlockManager::open({.memoryQuota = 1 << 20}));
  for (const bool streamed : {false, true}) {
    CHECK(holds(server.upload("test_1", "first", streamed), ""));
    CHECK(refused(server.upload("test_1", "second", streamed), {"alreadyExists"}));
    CHECK(refused(server.upload("test_2", std::string(3 << 20, 'x'), streamed), {"overloaded"}));
    CHECK(refused(server.upload("", "no id", streamed), {"block id"}));
  }
  CHECK(holds(server.client.fetch(OpenBlocks{"", "", {"test_1"}}).at(0), "first"));
  CHECK(server.store->list().size() == 1);
}

TEST_CASE("a Spark client that goes away leaves neither a stream nor half an upload") {
  const TempDir temp;
  Server server(BlockManager::open({.directory = temp.path()}));
  server.store->put("test_1", Buffer(std::string("pinned")));
  {
    const Wire leaving(server.env);
    std::ignore = leaving.askFor<StreamHandle>(OpenBlocks{"", "", {"test_1"}});
    CHECK(metricBecomes(server.env, "block_open_streams", 1));  // The reply leaves before the stream is entered.
    Server::beginStream(leaving, "test_2", 4 << 20, std::string(2 << 20, 'x'));
  }
  CHECK(metricBecomes(server.env, "block_open_streams", 0));
  CHECK(server.store->list().size() == 1);
  CHECK(holds(server.upload("test_2", "whole", true), ""));
}

TEST_CASE("a damaged block never reaches Spark whole") {
  const auto store = std::make_shared<WatchedStore>(5 << 20);
  store->gate.open();
  extendChecksums(store->checksums, 0, std::string(store->size, 'w'));
  store->checksums.back() ^= 1;
  const Server server(store);
  const OpenBlocks watched{"", "", {"watched"}};
  CHECK(refused(server.client.fetch(watched).at(0), {"corrupt", "checksum"}));
  CHECK(fails([&] { return server.client.fetch(watched, true); }, ErrorCode::disconnected));
}

TEST_CASE("a huge block is streamed only as fast as Spark reads it") {
  const std::uint64_t size = (1ULL << 32) + 1;
  const auto store = std::make_shared<WatchedStore>(size);
  store->gate.open();
  const Server server(store);
  {
    const Wire stalled(server.env);
    std::ignore = stalled.requestAll(OpenBlocks{"", "", {"watched"}}, true);
    CHECK(stalled.read().byteCount == size);
    for (int round = 0; round < 50; ++round)
      REQUIRE(succeeds(server.client.fetch(OpenBlocks{"", "", {"other"}}).at(0)));
  }
  store->released.wait();
  CHECK(store->reads.all().back() < 32 << 20);
  CHECK(refused(server.client.fetch(OpenBlocks{"", "", {"watched"}}).at(0), {"tooLarge"}));
}

TEST_CASE("a client that leaves while it is held back for its many requests frees its blocks") {
  const auto store = std::make_shared<WatchedStore>(9 << 20);
  Server server(store);
  std::ignore = server.client.requestAll(OpenBlocks{"", "", std::vector<std::string>(9000, "watched")}, true);
  server.client.socket.endWrites();
  CHECK(server.client.socket.readToEnd().empty());
  store->gate.open();
  store->released.wait();
  CHECK(metricBecomes(server.env, "block_open_streams", 0));
}

TEST_CASE("batches that are opened and never fetched leave nothing behind" * doctest::test_suite("slow")) {
  Server server(BlockManager::open(), {.lease = std::chrono::milliseconds(1)});
  FetchShuffleBlocks request{"", "", 3, std::vector<std::int64_t>(20'000), {20'000, {0, 1}}, true};
  std::iota(request.mapIds.begin(), request.mapIds.end(), 0);
  const std::size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
  for (int round = 0; round < 40; ++round) {
    REQUIRE(succeeds(server.client.ask(request)));
    REQUIRE(metricBecomes(server.env, "block_open_streams", 0));
  }
  CHECK(eventually([&] { return mallinfo2().uordblks + mallinfo2().hblkhd < before + (10 << 20); }));
}

}  // namespace baton::test::store_server_test
