#include "transfer_support.hpp"

#include <support/file_size_limit.hpp>

#include <fcntl.h>

namespace baton::test::transfer_faults_test {

constexpr std::uint64_t kSize = 4 * kMiB;
/// A budget that makes pieces of one chunk, so that a small block shows what a large one would.
const BlockTransferConfig kNarrow{.maxBytesInFlight = 256 * kKiB, .retryWait = 2ms, .spillAbove = kGiB};

struct Linked : DiskFixture, Client {
  Linked() : Client(kNarrow) { store->put("a", bytes); }

  [[nodiscard]] fs::path copy() const { return directory / "copy"; }
  /// Fetches to the file without retries, until the link is cut.
  void interruptFetchAt(std::uint64_t passed) {
    BlockTransferConfig config = kNarrow;
    config.maxRetries = 0;
    proxy.cutAfter(Way::toClient, passed);
    CHECK(fails(BlockTransferService(env, config).fetchToFile(peer, "a", copy()).result(), ErrorCode::disconnected));
    CHECK_FALSE(fs::exists(copy()));
    REQUIRE(files(".baton-partial").size() == 1);
  }

  Buffer bytes = bytesOf(kSize);
  Server server{store};
  Proxy proxy{server.address.port};
  RpcAddress peer = through(proxy);
};

TEST_CASE_FIXTURE(Linked, "a fetch that is cut at 75% transfers only the rest") {
  proxy.cutAfter(Way::toClient, kSize / 4 * 3);
  CHECK(blocks.fetchBlock(peer, "a").get() == bytes);
  CHECK(metricOf(env, "block_retries") >= 1);
  CHECK(proxy.passed(Way::toClient) < kSize * 1.1);
  CHECK(eventually([&] { return server.holdsNothing(); }));
}

TEST_CASE_FIXTURE(Linked, "a retry asks only for the blocks that are still missing") {
  Contents expected;
  for (int number = 0; number < 200; ++number) {
    const std::string id = "small" + std::to_string(number);
    store->put(id, text(expected[id] = randomBytes(10 * kKiB, number)));
  }
  proxy.cutAfter(Way::toClient, 1200 * kKiB);
  Outcomes outcomes;
  blocks.fetchBlocks(peer, idsOf(expected), outcomes.callback()).get();
  CHECK(outcomes.delivered() == expected);
  CHECK(metricOf(env, "block_retries") >= 1);
  CHECK(proxy.passed(Way::toClient) < 2400 * kKiB);
}

TEST_CASE_FIXTURE(Linked, "a later fetch to the same file goes on from the last good chunk") {
  interruptFetchAt(kSize / 4 * 3);
  std::uint64_t most = kSize * 0.35;
  SUBCASE("as it was left") {}
  SUBCASE("after damage to the partial file") {
    flipBit(files(".baton-partial")[0], kSize / 2);
    most = kSize * 0.55;
  }
  SUBCASE("or from the start if the block has been replaced") {
    store->put("a", bytes = bytesOf(kSize, 2), {.replace = true});
    most = kSize * 1.05;
  }
  const std::uint64_t before = proxy.passed(Way::toClient);
  blocks.fetchToFile(peer, "a", copy()).get();
  CHECK(Buffer::fromFile(copy()) == bytes);
  CHECK(proxy.passed(Way::toClient) - before < most);
  CHECK(files(".baton-partial").empty());
}

TEST_CASE_FIXTURE(Linked, "a partial file goes when its block turns out to be gone") {
  interruptFetchAt(kSize / 2);
  store->remove("a");
  CHECK(fails(blocks.fetchToFile(peer, "a", copy()).result(), ErrorCode::notFound));
  CHECK(files(".baton-partial").empty());
}

TEST_CASE_FIXTURE(Linked, "a replace or a remove cannot tear a fetch") {
  proxy.stall(Way::toClient, kSize / 2);
  const Future<Buffer> fetch = blocks.fetchBlock(peer, "a");
  proxy.waitUntilPassed(Way::toClient, kSize / 2);
  store->put("a", bytesOf(kSize, 2), {.replace = true});
  SUBCASE("the open stream keeps its version") {
    store->remove("a");
    proxy.resume();
    CHECK(fetch.get() == bytes);
    CHECK(eventually([&] { return files(".block").empty(); }));
  }
  SUBCASE("a retry starts the new version afresh") {
    proxy.cut();
    proxy.resume();
    CHECK(fetch.get() == bytesOf(kSize, 2));
  }
}

TEST_CASE_FIXTURE(Linked, "an upload that is cut goes on where it was") {
  writeFile(copy(), bytes.view());
  const UniqueFd input(open(copy().c_str(), O_RDONLY | O_CLOEXEC));
  proxy.cutAfter(Way::toServer, kSize / 4 * 3);
  SUBCASE("from a file") { blocks.uploadBlock(peer, "b", Buffer::fromFile(copy())).get(); }
  SUBCASE("from input that can be read only once") { blocks.uploadFromDescriptor(peer, "b", input.get()).get(); }
  CHECK(store->get("b") == bytes);
  CHECK(metricOf(env, "block_retries") >= 1);
  CHECK(proxy.passed(Way::toServer) < kSize * 1.15);
}

TEST_CASE("an upload whose last acknowledgement is lost is stored once and succeeds") {
  const auto store = std::make_shared<MapStore>();
  const Server server(store);
  Proxy proxy(server.address.port);
  std::atomic<int> commits{0};
  store->onCommit = [&](const std::string& /*id*/) {
    if (++commits == 1) proxy.cut();
  };
  Client(kNarrow).blocks.uploadBlock(through(proxy), "a", bytesOf(kMiB)).get();
  CHECK(commits == 1);
  CHECK(store->get("a") == bytesOf(kMiB));
}

TEST_CASE("transfers survive a restart of the server") {
  DiskFixture disk;
  const ReservedPort reserved;
  std::optional<Server> server(std::in_place, disk.store, BlockServerLimits{}, RpcEnvConfig{.port = reserved.port()});
  disk.store->put("a", bytesOf(kSize));
  Proxy proxy(reserved.port());
  BlockTransferConfig patient = kNarrow;
  patient.maxRetries = 20;
  const Client client(patient);
  const auto restartAt = [&](Way way, std::uint64_t passed) {
    proxy.waitUntilPassed(way, passed);
    proxy.cut();
    server.reset();
    disk.reopen();
    server.emplace(disk.store, BlockServerLimits{}, RpcEnvConfig{.port = reserved.port()});
    proxy.resume();
  };
  proxy.stall(Way::toClient, kSize / 2);
  const Future<Buffer> fetch = client.blocks.fetchBlock(through(proxy), "a");
  restartAt(Way::toClient, kSize / 2);
  CHECK(fetch.get() == bytesOf(kSize));
  CHECK(proxy.passed(Way::toClient) < kSize * 1.1);

  proxy.stall(Way::toServer, kSize / 2);
  const Future<void> upload = client.blocks.uploadBlock(through(proxy), "b", bytesOf(kSize, 2));
  restartAt(Way::toServer, kSize / 2);
  upload.get();
  CHECK(disk.store->get("b") == bytesOf(kSize, 2));
}

TEST_CASE_FIXTURE(Linked, "a bit flipped in transit is sent again") {
  store->put("small", bytesOf(50 * kKiB));
  proxy.flipBitAfter(Way::toClient, 20 * kKiB);
  CHECK(blocks.fetchBlock(peer, "small").get() == bytesOf(50 * kKiB));
  proxy.flipBitAfter(Way::toClient, (kSize / 2) + (30 * kKiB));
  blocks.fetchToFile(peer, "a", copy()).get();
  CHECK(Buffer::fromFile(copy()) == bytes);
  CHECK(metricOf(env, "block_checksum_failures") == 2);
  CHECK(proxy.passed(Way::toClient) < kSize * 1.2);

  proxy.flipBitAfter(Way::toServer, (kSize / 2) + (30 * kKiB));
  blocks.uploadBlock(peer, "b", bytes).get();
  CHECK(store->get("b") == bytes);
  CHECK(metricOf(env, "block_retries") == 3);
}

TEST_CASE_FIXTURE(Linked, "a stored block that is damaged or cut short is corrupt and leaves no file") {
  store->put("neighbour", text("fine"));
  SUBCASE("flipped") { flipBit(files(".block").at(0), kSize / 2); }
  SUBCASE("cut short") { fs::resize_file(files(".block").at(0), kSize / 2); }
  CHECK(fails(blocks.fetchToFile(peer, "a", copy()).result(), ErrorCode::corrupt, {"\"a\"", peer.toString()}));
  CHECK_FALSE(fs::exists(copy()));
  CHECK(files(".baton-partial").empty());
  Outcomes outcomes;
  blocks.fetchBlocks(peer, {"a", "neighbour"}, outcomes.callback()).get();
  CHECK(outcomes.delivered() == Contents{{"neighbour", "fine"}});
  CHECK(fails(outcomes.byId.at("a"), ErrorCode::corrupt));
}

TEST_CASE("the chunks of an attempt that was cut at 60% are ignored when they come late") {
  const auto store = std::make_shared<MapStore>();
  SUBCASE("with versions") {}
  SUBCASE("without") { store->versioned = false; }
  store->put("a", bytesOf(kSize));
  Gate held;
  Gate release;
  store->onRead = [&](const std::string& /*id*/, std::uint64_t offset) {
    if (offset < kSize * 0.6 || held.isOpen()) return;
    held.open();
    release.wait();
  };
  const Server server(store);
  Proxy proxy(server.address.port);
  const Client client(kNarrow);
  Outcomes outcomes;
  const auto letThemCome = [&](std::uint64_t done, std::uint64_t /*total*/) {
    if (done > kSize * 0.8) release.open();
  };
  const Future<void> fetch =
      client.blocks.fetchBlocks(through(proxy), {"a"}, outcomes.callback(), {.onProgress = letThemCome});
  held.wait();
  store->put("a", bytesOf(kSize, 2));
  proxy.cut();
  fetch.get();
  CHECK(outcomes.byId.at("a").value() == bytesOf(kSize, 2));
  CHECK(eventually([&] { return store->pins == 0; }));
}

TEST_CASE_FIXTURE(Linked, "shutting down during back-off or half way gives each block one outcome") {
  Outcomes outcomes;
  Future<void> fetch;
  Future<void> toFile;
  Future<void> upload;
  const ReservedPort closed;
  {
    BlockTransferConfig config = kNarrow;
    config.retryWait = 1h;
    const Client brief(config);
    const RpcAddress nobody("127.0.0.1", closed.port());
    fetch = brief.blocks.fetchBlocks(nobody, {"a", "b"}, outcomes.callback());
    upload = brief.blocks.uploadBlock(nobody, "a", bytes);
    proxy.stall(Way::toClient, kSize / 2);
    toFile = brief.blocks.fetchToFile(peer, "a", copy());
    proxy.waitUntilPassed(Way::toClient, kSize / 2);
    REQUIRE(eventually([&] { return metricOf(brief.env, "block_retries") == 2; }));
  }
  for (const Future<void>& transfer : {fetch, toFile, upload}) CHECK(fails(transfer.result(), ErrorCode::stopped));
  for (const char* id : {"a", "b"}) CHECK(fails(outcomes.byId.at(id), ErrorCode::stopped));
  CHECK_FALSE(fs::exists(copy()));
}

TEST_CASE_FIXTURE(Linked, "cancelling gives each block one outcome and frees the server's stream") {
  store->put("first", text("x"));
  Outcomes outcomes;
  proxy.stall(Way::toClient, kSize / 2);
  const Future<void> fetch = blocks.fetchBlocks(peer, {"first", "a"}, outcomes.callback());
  proxy.waitUntilPassed(Way::toClient, kSize / 2);
  CHECK(eventually([&] { return metricOf(server.env, "block_open_streams") == 1; }));
  fetch.cancel();
  CHECK(fails(fetch.result(), ErrorCode::cancelled));
  CHECK(outcomes.delivered() == Contents{{"first", "x"}});
  CHECK(fails(outcomes.byId.at("a"), ErrorCode::cancelled));
  proxy.resume();
  CHECK(eventually([&] { return server.holdsNothing(); }));
}

TEST_CASE_FIXTURE(Linked, "a transfer times out when it stalls") {
  proxy.stall(Way::toClient, kSize / 2);
  CHECK(fails(blocks.fetchBlock(peer, "a", {.timeout = 100ms}).result(), ErrorCode::timeout, {"no progress", "100ms"}));
  proxy.stall(Way::toClient);
  CHECK(fails(blocks.uploadBlock(peer, "b", bytes, {.timeout = 100ms}).result(), ErrorCode::timeout, {"\"b\""}));
}

TEST_CASE_FIXTURE(Linked, "neither total time nor a slow callback is a timeout" * doctest::test_suite("slow")) {
  const auto own = std::make_shared<MapStore>();
  own->put("a", bytesOf(2 * kMiB));
  std::mutex oneDisk;
  own->onRead = [&](const std::string& /*id*/, std::uint64_t /*offset*/) {
    const std::scoped_lock lock(oneDisk);
    std::this_thread::sleep_for(45ms);
  };
  const Server slow(own);
  CHECK(succeeds(blocks.fetchBlock(slow.address, "a", {.timeout = 1s}).result()));

  const auto dawdle = [&, first = true](std::uint64_t done, std::uint64_t /*total*/) mutable {
    if (done != 0 && std::exchange(first, false)) std::this_thread::sleep_for(1400ms);
  };
  CHECK(succeeds(blocks.fetchBlock(peer, "a", {.timeout = 1s, .onProgress = dawdle}).result()));
}

TEST_CASE_FIXTURE(Linked, "blocks come from a replica when a peer is dead or its copy is missing or corrupt") {
  flipBit(files(".block").at(0), kSize / 2);
  const auto own = std::make_shared<MapStore>();
  const Server replica(own);
  const Server doomed;
  std::optional<Proxy> dying(doomed.address.port);
  const ReservedPort closed;
  const RpcAddress dead("127.0.0.1", closed.port());
  const Contents expected{
      {"a", randomBytes(kSize)}, {"b", "only the replica's"}, {"c", "c"}, {"d", randomBytes(kMiB, 4)}};
  for (const auto& [id, content] : expected) own->put(id, text(content));
  const auto copies = blocks.uploadToPeers({doomed.address, dead}, "d", text(expected.at("d"))).get();
  CHECK(succeeds(copies.at(0)));
  CHECK(fails(copies.at(1), ErrorCode::unreachable));

  dying->stall(Way::toClient, kMiB / 2);
  Outcomes outcomes;
  const Future<void> fetch = blocks.fetchFromPeers({{"a", {peer, replica.address}},
                                                    {"b", {peer, dead, replica.address}},
                                                    {"c", {dead, replica.address}},
                                                    {"d", {through(*dying), replica.address}},
                                                    {"nowhere", {peer, replica.address}},
                                                    {"unplaced", {}}},
                                                   outcomes.callback());
  dying->waitUntilPassed(Way::toClient, kMiB / 2);
  dying.reset();
  fetch.get();
  CHECK(outcomes.delivered() == expected);
  CHECK(fails(outcomes.byId.at("nowhere"), ErrorCode::notFound, {peer.toString(), replica.address.toString()}));
  CHECK(fails(outcomes.byId.at("unplaced"), ErrorCode::notFound));
  CHECK(metricOf(env, "block_failovers") >= 5);
}

TEST_CASE("a stalled peer does not hold up the blocks of the others") {
  const Server stalled;
  const Server healthy;
  for (const Server* server : {&stalled, &healthy}) server->store->put("a", bytesOf(kSize));
  healthy.store->put("b", bytesOf(kSize));
  Proxy proxy(stalled.address.port);
  proxy.stall(Way::toClient, kMiB);
  const Client client({.maxBytesInFlight = 256 * kKiB});
  Events<std::string> arrived;
  const Future<void> fetch = client.blocks.fetchFromPeers(
      {{"a", {through(proxy)}}, {"b", {healthy.address}}},
      [&](std::string_view id, const Result<Buffer>& block) { arrived.push(block ? std::string(id) : "failed"); });
  CHECK(arrived.next() == "b");
  proxy.resume();
  fetch.get();
  CHECK(arrived.next() == "a");
}

TEST_CASE("a fetch to a file that may not grow that large fails and the process lives") {
  const Server server;
  server.store->put("block", bytesOf(kMiB));
  const Client client;
  const TempDir directory;
  const FileSizeLimit limit(256 * kKiB);
  CHECK(fails(client.blocks.fetchToFile(server.address, "block", directory / "copy").result(), ErrorCode::io,
              {"File too large"}));
}

}  // namespace baton::test::transfer_faults_test
