#include <baton/endpoints/block_messages.hpp>

#include "transfer_support.hpp"

#include <support/process.hpp>

#include <unistd.h>

namespace baton::test::server_test {

using blocks::FetchRanges;
using blocks::OpenBlocks;

RpcEndpointRef endpointOf(RpcEnv& env, const RpcAddress& address) {
  return env.endpointRef(address, BlockTransferEndpoint::kName).bulk();
}

blocks::UploadBlock pieceOf(std::uint64_t offset, const Buffer& bytes, bool last = false) {
  blocks::UploadBlock piece{.streamId = 7, .id = "up", .offset = offset, .bytes = bytes, .last = last};
  extendChecksums(piece.checksums, 0, bytes.view());
  piece.seal = sealOf(piece);
  return piece;
}

void openStreams(const RpcEndpointRef& endpoint, std::uint64_t count) {
  std::vector<Future<blocks::StreamHandle>> opens;
  for (std::uint64_t id = 1; id <= count; ++id)
    opens.push_back(endpoint.ask(OpenBlocks{id, {id == 5 ? "throws" : "a"}}));
  for (const auto& open : opens) REQUIRE_FALSE(open.get().blocks.at(0).refusal);
}

TEST_CASE("a thousand streams that are never read end with their connection or their lease") {
  const auto store = std::make_shared<MapStore>();
  for (const char* id : {"a", "throws"}) store->put(id, text("x"));
  store->onRelease = [](const std::string& id) {
    if (id == "throws") throw std::runtime_error("cannot release");
  };
  Events<std::string> log;
  RpcEnvConfig config{.port = 0};
  config.logger.sink = [&](LogLevel /*level*/, std::string_view line) { log.push(std::string(line)); };
  std::optional<RpcEnv> client(std::in_place);

  SUBCASE("disconnect") {
    const Server server(store, {}, config);
    openStreams(endpointOf(*client, server.address), 1000);
    CHECK(store->pins == 1000);
    CHECK(eventually([&] { return metricOf(server.env, "block_open_streams") == 1000; }));
    client.reset();
    CHECK(eventually([&] { return store->pins == 0 && server.holdsNothing(); }));
  }
  SUBCASE("lease") {
    const Server server(store, {.lease = 50ms}, config);
    const RpcEndpointRef endpoint = endpointOf(*client, server.address);
    openStreams(endpoint, 1000);
    CHECK(eventually([&] { return store->pins == 0 && server.holdsNothing(); }));
    CHECK(fails(endpoint.ask(FetchRanges{1, {{0, 0, 1}}}).result(), ErrorCode::disconnected, {"lease"}));
  }
  CHECK(mentions(log.next(), {"cannot release"}));
}

TEST_CASE_FIXTURE(DiskFixture, "a disconnect frees the files and descriptors that a listening peer's streams held") {
  for (const char* id : {"a", "throws"}) store->put(id, bytesOf(kLarge));
  const Server server(store);
  const std::size_t baseline = descriptorsOf(getpid());
  {
    RpcEnv client({.port = 0});
    const RpcEndpointRef endpoint = endpointOf(client, server.address);
    openStreams(endpoint, 1000);
    store->removeBlocks(std::vector<std::string>{"a", "throws"});
    CHECK(endpoint.askSync(FetchRanges{1, {{0, 0, kLarge}}}).at(0).bytes == bytesOf(kLarge));
  }
  CHECK(eventually([&] { return files(".block").empty() && descriptorsOf(getpid()) <= baseline; }));
}

TEST_CASE("a fetch whose lease has run out opens again and goes on") {
  const Server server(BlockManager::open(), {.lease = 30ms});
  server.store->put("a", bytesOf(2 * kMiB));
  const Client client({.maxBytesInFlight = 256 * kKiB, .retryWait = 2ms});
  bool waited = false;
  const auto outwait = [&](std::uint64_t done, std::uint64_t /*total*/) {
    if (done != 0 && !std::exchange(waited, true)) CHECK(eventually([&] { return server.holdsNothing(); }));
  };
  CHECK(client.blocks.fetchBlock(server.address, "a", {.onProgress = outwait}).get() == bytesOf(2 * kMiB));
  CHECK(metricOf(client.env, "block_retries") >= 1);
}

TEST_CASE_FIXTURE(DiskFixture, "an upload whose peer does not come back leaves nothing") {
  const Server server(store, {.resumeWindow = 20ms});
  {
    RpcEnv client;
    CHECK_FALSE(endpointOf(client, server.address).askSync(pieceOf(0, bytesOf(kMiB))));
    CHECK(files(".part").size() == 1);
  }
  CHECK(eventually([&] { return files(".part").empty() && server.holdsNothing() && store->usage().diskBytes == 0; }));
  CHECK(store->list().empty());
}

TEST_CASE("each limit refuses by its name and the link lives") {
  const Server server(BlockManager::open(), {.maxIdsPerOpen = 3, .maxStreamsPerPeer = 2});
  server.store->put("a", bytesOf(kMiB));
  RpcEnv client;
  const RpcEndpointRef endpoint = endpointOf(client, server.address);
  CHECK(fails(endpoint.ask(OpenBlocks{1, {"a", "a", "a", "a"}}).result(), ErrorCode::tooLarge, {"maxIdsPerOpen"}));
  openStreams(endpoint, 2);
  CHECK(fails(endpoint.ask(OpenBlocks{3, {"a"}}).result(), ErrorCode::overloaded, {"maxStreamsPerPeer"}));
  CHECK(mentions(endpoint.askSync(pieceOf(0, bytesOf(kChunkSize))).value().message, {"maxStreamsPerPeer"}));
  CHECK(fails(endpoint.ask(FetchRanges{1, {{0, 0, UINT64_MAX}}}).result(), ErrorCode::tooLarge));
  endpoint.askSync(blocks::CloseStream{2});
  CHECK(succeeds(endpoint.ask(OpenBlocks{3, {"a"}}).result()));
  CHECK(Client().blocks.fetchBlock(server.address, "a").get() == bytesOf(kMiB));
}

TEST_CASE("a client keeps within a server's lower limit on ids") {
  const Server server(BlockManager::open(), {.maxIdsPerOpen = 3});
  Contents expected;
  for (const char* id : {"a", "b", "c", "d", "e", "f", "g"}) server.store->put(id, text(expected[id] = id));
  Outcomes outcomes;
  Client().blocks.fetchBlocks(server.address, idsOf(expected), outcomes.callback()).get();
  CHECK(outcomes.delivered() == expected);
}

TEST_CASE("requests that make no sense are refused and change nothing") {
  const Server server;
  server.store->put("a", bytesOf(kLarge));
  RpcEnv client;
  const RpcEndpointRef endpoint = endpointOf(client, server.address);
  openStreams(endpoint, 1);
  for (const blocks::Range& range :
       {blocks::Range{1, 0, 0}, {0, 1, kChunkSize}, {0, 0, 5}, {0, UINT64_MAX, 1}, {0, 0, kMiB}}) {
    CHECK(endpoint.askSync(FetchRanges{1, {range}}).at(0).refusal.value().code == ErrorCode::invalidArgument);
  }
  CHECK(fails(endpoint.ask(OpenBlocks{1, {"a"}}).result(), ErrorCode::alreadyExists));
  RpcEnv other;
  CHECK(fails(endpointOf(other, server.address).ask(FetchRanges{1, {{0, 0, 0}}}).result(), ErrorCode::disconnected));

  const Buffer chunk = bytesOf(kChunkSize);
  blocks::UploadBlock renamed = pieceOf(0, chunk, true);
  renamed.id = "uq";
  CHECK(fails(endpoint.ask(renamed).result(), ErrorCode::corrupt));
  CHECK(endpoint.askSync(pieceOf(0, text("short"))).value().code == ErrorCode::invalidArgument);
  CHECK(endpoint.askSync(pieceOf(kChunkSize, chunk)).value().code == ErrorCode::disconnected);
  CHECK_FALSE(endpoint.askSync(pieceOf(0, chunk)));
  CHECK_FALSE(endpoint.askSync(pieceOf(0, chunk)));
  CHECK(fails(endpoint.ask(pieceOf(2 * kChunkSize, chunk, true)).result(), ErrorCode::disconnected));
  CHECK(server.store->list().size() == 1);
  CHECK_FALSE(endpoint.askSync(pieceOf(kChunkSize, Buffer(), true)));
  CHECK(server.store->get("up") == chunk);
}

TEST_CASE("while eight reads and a commit block in the store everything else is served") {
  const auto store = std::make_shared<MapStore>();
  for (const char* id : {"slow", "quick"}) store->put(id, text(id));
  Events<int> blocked;
  Gate disk;
  const auto blockIfSlow = [&](const std::string& id) {
    if (id != "slow") return;
    blocked.push(0);
    disk.wait();
  };
  store->onRead = [&](const std::string& id, std::uint64_t /*offset*/) { blockIfSlow(id); };
  store->onCommit = blockIfSlow;
  const RpcEnvConfig lively{.port = 0, .heartbeatInterval = 20ms, .heartbeatTimeout = 2s};
  const Server server(store, {}, lively);
  RpcEnv env(lively);
  const BlockTransferService blocks(env);
  std::vector<Future<Buffer>> fetches;
  fetches.reserve(8);
  for (int number = 0; number < 8; ++number) fetches.push_back(blocks.fetchBlock(server.address, "slow"));
  const Future<void> upload = blocks.uploadBlock(server.address, "slow", text("slow"));
  blocked.waitFor(9);
  for (const Future<void> beyondHeartbeatTimeout = env.sleep(2200ms); !beyondHeartbeatTimeout.isReady();) {
    env.sleep(10ms).get();
    env.ping(server.address).get();
    REQUIRE(blocks.fetchBlock(server.address, "quick").get().view() == "quick");
  }
  disk.open();
  for (const Future<Buffer>& fetch : fetches) CHECK(fetch.get().view() == "slow");
  upload.get();
  CHECK(metricOf(env, "block_retries") == 0);
}

TEST_CASE_FIXTURE(DiskFixture, "a sync that takes its time holds up no fetch and no upload to memory") {
  store->put("a", bytesOf(kLarge));
  Events<int> syncing;
  Gate disk;
  system->setHook([&](std::string_view call, const fs::path& /*path*/) {
    if (call == "sync") syncing.push(0);
    if (call == "sync") disk.wait();
    return 0;
  });
  const Server server(store);
  const Client client;
  const Future<void> small = client.blocks.uploadBlock(server.address, "small", text("x"));
  const Future<void> large = client.blocks.uploadBlock(server.address, "large", bytesOf(kLarge));
  syncing.waitFor(2);
  CHECK(client.blocks.fetchBlock(server.address, "a").get() == bytesOf(kLarge));
  client.blocks.uploadBlock(server.address, "b", text("x"), {.level = StorageLevel::memory}).get();
  CHECK_FALSE((small.isReady() || large.isReady()));
  disk.open();
  small.get();
  large.get();
  system->setHook({});
}

TEST_CASE("what a user's store throws fails that block alone and keeps its code") {
  const auto store = std::make_shared<MapStore>();
  for (const char* id : {"fine", "plain", "coded"}) store->put(id, text(id));
  store->onRead = [](const std::string& id, std::uint64_t /*offset*/) {
    if (id == "plain") throw std::runtime_error("bucket is gone");
    if (id == "coded") throw Error(ErrorCode::io, "sector 7");
  };
  store->onCommit = [](const std::string& /*id*/) { throw Error(ErrorCode::overloaded, "no room"); };
  const Server server(store);
  const Client client;
  Outcomes outcomes;
  client.blocks.fetchBlocks(server.address, {"plain", "fine", "coded"}, outcomes.callback()).get();
  CHECK(outcomes.delivered() == Contents{{"fine", "fine"}});
  CHECK(fails(outcomes.byId.at("plain"), ErrorCode::remote, {"bucket is gone"}));
  CHECK(fails(outcomes.byId.at("coded"), ErrorCode::io, {"sector 7"}));
  CHECK(fails(client.blocks.uploadBlock(server.address, "a", Buffer()).result(), ErrorCode::overloaded, {"no room"}));
}

}  // namespace baton::test::server_test
