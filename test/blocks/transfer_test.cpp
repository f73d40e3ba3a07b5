#include "transfer_support.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace baton::test::transfer_test {

struct Pair : DiskFixture, Client {
  Server server{store};
  RpcAddress peer = server.address;
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    out = UniqueFd(ends[0]);
    in = UniqueFd(ends[1]);
  }
  void write(std::string_view bytes) const {
    REQUIRE(::write(in.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }

  UniqueFd out;
  UniqueFd in;
};

TEST_CASE("blocks of every size go up and come back from any kind of store") {
  DiskFixture disk;
  const Client client;
  for (const auto& store : std::initializer_list<std::shared_ptr<BlockDataManager>>{disk.store, BlockManager::open(),
                                                                                    std::make_shared<MapStore>()}) {
    const Server server(store);
    Contents expected;
    for (const std::uint64_t size : {0 * kKiB, kKiB, kChunkSize, kLarge, kMiB, kMiB + 1, (3 * kMiB) - 7}) {
      const std::string id = std::to_string(size);
      client.blocks.uploadBlock(server.address, id, text(expected[id] = randomBytes(size, size))).get();
      CHECK(client.blocks.fetchBlock(server.address, id).get() == text(expected[id]));
      client.blocks.fetchToFile(server.address, id, disk.directory / "copy").get();
      CHECK(text(readFile(disk.directory / "copy")) == text(expected[id]));
    }
    Outcomes outcomes;
    client.blocks.fetchBlocks(server.address, idsOf(expected), outcomes.callback()).get();
    CHECK(outcomes.delivered() == expected);
    CHECK(client.blocks.listBlocks(server.address, "10").get().size() == 3);
    client.blocks.removeBlock(server.address, "0").get();
    CHECK(fails(client.blocks.removeBlock(server.address, "0").result(), ErrorCode::notFound, {"\"0\""}));
    CHECK(eventually([&] { return server.holdsNothing(); }));
  }
  CHECK(disk.files(".baton-partial").empty());
}

TEST_CASE_FIXTURE(Pair, "an RpcEnv can fetch from and upload to itself") {
  const BlockTransferService own(server.env);
  own.uploadBlock(peer, "a", bytesOf(2 * kMiB)).get();
  CHECK(own.fetchBlock(peer, "a").get() == bytesOf(2 * kMiB));
}

TEST_CASE_FIXTURE(Pair, "a missing block fails by name and spares its neighbours") {
  Contents expected;
  for (int number = 0; number < 3000; ++number) {
    const std::string id = std::to_string(number);
    store->put(id, text(expected[id] = randomBytes(number % 7 * 400, number)), {.level = StorageLevel::memory});
  }
  std::vector<std::string> ids = idsOf(expected);
  ids.insert(ids.begin() + 1500, {"missing\n", ""});
  Outcomes outcomes;
  blocks.fetchBlocks(peer, ids, outcomes.callback()).get();
  CHECK(outcomes.delivered() == expected);
  CHECK(fails(outcomes.byId.at("missing\n"), ErrorCode::notFound, {R"("missing\n")", peer.toString()}));
  CHECK(fails(outcomes.byId.at(""), ErrorCode::invalidArgument));
  CHECK(blocks.listBlocks(peer).get().size() == 3000);
  CHECK(succeeds(blocks.fetchBlocks(peer, {}, outcomes.callback()).result()));

  CHECK(fails(blocks.fetchToFile(peer, "missing", directory / "copy").result(), ErrorCode::notFound));
  CHECK(std::distance(fs::directory_iterator(directory.path()), {}) == 1);
}

TEST_CASE_FIXTURE(Pair, "the store's refusals reach the uploader with their codes") {
  const Server small(BlockManager::open({.memoryQuota = 2 * kMiB}));
  CHECK(fails(blocks.uploadBlock(small.address, "a", bytesOf(3 * kMiB)).result(), ErrorCode::overloaded,
              {"memoryQuota", "\"a\"", small.address.toString()}));
  blocks.uploadBlock(peer, "a", bytesOf(2 * kMiB), {.level = StorageLevel::memory, .metadata = "first"}).get();
  blocks.uploadBlock(peer, "a", bytesOf(2 * kMiB), {.level = StorageLevel::memory}).get();
  CHECK(fails(blocks.uploadBlock(peer, "a", bytesOf(2 * kMiB, 2)).result(), ErrorCode::alreadyExists));
  CHECK(fails(blocks.uploadBlock(peer, "", Buffer()).result(), ErrorCode::invalidArgument));
  CHECK(blocks.listBlocks(peer).get().at(0).level == StorageLevel::memory);

  blocks.uploadBlock(peer, "a", bytesOf(2 * kMiB, 2), {.replace = true, .metadata = "second"}).get();
  std::string metadata;
  const auto note = [&](std::string_view /*id*/, std::string_view found) { metadata = found; };
  CHECK(blocks.fetchBlock(peer, "a", {.onMetadata = note}).get() == bytesOf(2 * kMiB, 2));
  CHECK(metadata == "second");
  CHECK(metricOf(env, "block_retries") == 0);
  CHECK(metricOf(server.env, "block_store_disk_bytes") == (2 * kMiB) + metadata.size());
  CHECK(metricOf(server.env, "block_store_blocks") == 1);
}

TEST_CASE("a peer that is not there or has no block endpoint is an error that names it") {
  const Client client;
  const ReservedPort closed;
  const RpcAddress nobody("127.0.0.1", closed.port());
  CHECK(fails(client.blocks.fetchBlock(nobody, "a").result(), ErrorCode::unreachable, {nobody.toString(), "\"a\""}));
  CHECK(fails(client.blocks.uploadBlock(nobody, "a", Buffer()).result(), ErrorCode::unreachable, {nobody.toString()}));
  const RpcEnv bare({.port = 0});
  CHECK(fails(client.blocks.fetchBlock(bare.address(), "a").result(), ErrorCode::notFound, {"block-transfer"}));
}

TEST_CASE_FIXTURE(Pair, "a range is read exactly wherever it lies") {
  const Buffer bytes = bytesOf((2 * kMiB) + 100);
  store->put("a", bytes);
  const std::uint64_t size = bytes.size();
  for (const auto& [offset, length] : std::initializer_list<std::pair<std::uint64_t, std::uint64_t>>{
           {0, 0}, {0, 1}, {5, size - 9}, {kChunkSize - 1, 2}, {kChunkSize, 0}, {size - 1, 1}, {size, 0}, {0, size}}) {
    CHECK(blocks.fetchRange(peer, "a", offset, length).get() == bytes.slice(offset, length));
  }
  CHECK(fails(blocks.fetchRange(peer, "a", size, 1).result(), ErrorCode::invalidArgument, {std::to_string(size)}));
  CHECK(fails(blocks.fetchRange(peer, "a", UINT64_MAX, 5).result(), ErrorCode::invalidArgument));
  CHECK(eventually([&] { return server.holdsNothing(); }));
}

TEST_CASE_FIXTURE(Pair, "a block above the threshold comes in a temporary file that has no name") {
  fs::create_directory(directory / "spill");
  const BlockTransferService spilling(env, {.spillAbove = kKiB, .spillDirectory = directory / "spill"});
  for (const std::uint64_t size : {kKiB, kKiB + 1, 3 * kMiB}) {
    store->put("a", bytesOf(size), {.replace = true});
    const Buffer fetched = spilling.fetchBlock(peer, "a").get();
    CHECK((fetched.file() != nullptr) == (size > kKiB));
    CHECK(fetched == bytesOf(size));
    CHECK(fs::is_empty(directory / "spill"));
    CHECK(succeeds(blocks.uploadBlock(peer, "a", fetched).result()));
  }
}

TEST_CASE_FIXTURE(Pair, "a fetched file replaces only what it should and keeps its permissions") {
  store->put("a", text("new"));
  writeFile(directory / "private", "old");
  fs::permissions(directory / "private", fs::perms::owner_read);
  fs::create_symlink("private", directory / "link");
  blocks.fetchToFile(peer, "a", directory / "link").get();
  CHECK(fs::is_symlink(directory / "link"));
  CHECK(readFile(directory / "private") == "new");
  CHECK(fs::status(directory / "private").permissions() == fs::perms::owner_read);

  REQUIRE(mkfifo((directory / "fifo").c_str(), 0600) == 0);
  const Future<void> toFifo = blocks.fetchToFile(peer, "a", directory / "fifo");
  CHECK(readFile(directory / "fifo") == "new");
  CHECK(succeeds(toFifo.result()));

  blocks.fetchToFile(peer, "a", directory / std::string(255, 'n')).get();
  CHECK(fails(blocks.fetchToFile(peer, "a", directory / "no/such").result(), ErrorCode::io, {"no/such"}));
  CHECK(fails(blocks.fetchToFile(peer, "a", directory / "store").result(), ErrorCode::io, {"directory"}));
  CHECK(files(".baton-partial").empty());
}

TEST_CASE_FIXTURE(Pair, "fetches of different blocks to one file at once leave one of them whole") {
  std::vector<Future<void>> fetches;
  fetches.reserve(4);
  for (int number = 0; number < 4; ++number) store->put(std::to_string(number), bytesOf(3 * kMiB, number));
  for (const char* id : {"0", "1", "2", "3"}) fetches.push_back(blocks.fetchToFile(peer, id, directory / "copy"));
  for (const Future<void>& fetch : fetches) CHECK(succeeds(fetch.result()));
  const Buffer copy = Buffer::fromFile(directory / "copy");
  CHECK(std::ranges::any_of(store->list(), [&](const BlockInfo& block) { return store->get(block.id) == copy; }));
  CHECK(files(".baton-partial").empty());
}

TEST_CASE_FIXTURE(Pair, "input of unknown length is stored and a block can be written to a pipe") {
  for (const std::uint64_t size : {0 * kKiB, kKiB, 2 * kMiB, (2 * kMiB) + 1}) {
    Pipe pipe;
    const Future<void> upload = blocks.uploadFromDescriptor(peer, "a", pipe.out.get(), {.replace = true});
    pipe.write(randomBytes(size));
    pipe.in = {};
    upload.get();

    Pipe back;
    const Future<void> fetch = blocks.fetchToDescriptor(peer, "a", back.in.get());
    const std::string readEnd = "/proc/self/fd/" + std::to_string(back.out.get());
    std::ifstream reader(readEnd);
    back.in = {};
    std::ostringstream received;
    received << reader.rdbuf();
    CHECK(text(received.str()) == bytesOf(size));
    CHECK(succeeds(fetch.result()));
  }
}

TEST_CASE_FIXTURE(Pair, "silent input outlasts the timeout and the lease" * doctest::test_suite("slow")) {
  const Server impatient(BlockManager::open(), {.lease = 1s});
  Pipe pipe;
  const Future<void> upload = blocks.uploadFromDescriptor(impatient.address, "a", pipe.out.get(), {.timeout = 1s});
  pipe.write(randomBytes(2 * kMiB));
  env.sleep(1500ms).get();
  pipe.in = {};
  CHECK(succeeds(upload.result()));
}

TEST_CASE_FIXTURE(Pair,
                  "an upload outlasts a broken connection while its input is silent" * doctest::test_suite("slow")) {
  Proxy proxy(peer.port);
  Pipe pipe;
  Gate acknowledged;
  const Future<void> upload = blocks.uploadFromDescriptor(
      through(proxy), "a", pipe.out.get(), {.onProgress = [&](std::uint64_t, std::uint64_t) { acknowledged.open(); }});
  pipe.write(randomBytes(2 * kMiB));
  acknowledged.wait();
  env.sleep(200ms).get();
  proxy.cut();
  env.sleep(BlockServerLimits().resumeWindow.chrono() + 1s).get();
  pipe.in = {};
  CHECK(succeeds(upload.result()));
  CHECK(store->get("a") == bytesOf(2 * kMiB));
}

TEST_CASE_FIXTURE(Pair, "a wait for a pipe is no timeout after a retry either" * doctest::test_suite("slow")) {
  store->put("a", text("x"));
  const fs::path fifo = directory / "fifo";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  Proxy proxy(peer.port);
  proxy.cutAfter(Way::toClient, 0);
  const Future<void> fetch = blocks.fetchToFile(through(proxy), "a", fifo, {.timeout = 1s});
  env.sleep(1500ms).get();
  CHECK(readFile(fifo) == "x");
  CHECK(succeeds(fetch.result()));
  CHECK(proxy.connections() > 1);
}

TEST_CASE_FIXTURE(Pair, "an upload that waits for its input can be cancelled and leaves nothing") {
  const Pipe silent;
  const Future<void> cancelled = blocks.uploadFromDescriptor(peer, "b", silent.out.get());
  silent.write(randomBytes(2 * kMiB));
  REQUIRE(eventually([&] { return !files(".part").empty(); }));
  cancelled.cancel();
  CHECK(fails(cancelled.result(), ErrorCode::cancelled));
  CHECK(eventually([&] { return files(".part").empty() && server.holdsNothing(); }));
  CHECK(store->list().empty());
}

TEST_CASE_FIXTURE(Pair, "signals do not keep an upload that waits for its input from ending") {
  signal(SIGUSR1, [](int) {});  // For good, since one may still be pending at the end.
  const Pipe silent;
  std::optional<Client> client(std::in_place);
  const Future<void> upload = client->blocks.uploadFromDescriptor(peer, "b", silent.out.get());
  silent.write(randomBytes(2 * kMiB));
  REQUIRE(eventually([&] { return !files(".part").empty(); }));
  for (int round = 0; round < 10; ++round) {
    for (const fs::path& thread : fs::directory_iterator("/proc/self/task")) {
      tgkill(getpid(), std::stoi(thread.filename()), SIGUSR1);
    }
    env.sleep(5ms).get();
  }
  client.reset();
  CHECK(fails(upload.result(), ErrorCode::stopped));
}

TEST_CASE_FIXTURE(Pair, "a FIFO that was opened both ways holds a fetch until its reader comes") {
  const std::string bytes = randomBytes(kMiB);
  blocks.uploadBlock(peer, "a", text(bytes)).get();
  const fs::path fifo = directory / "fifo";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  const Future<void> fetch =
      blocks.fetchToDescriptor(peer, "a", UniqueFd(open(fifo.c_str(), O_RDWR | O_CLOEXEC)).get());
  env.sleep(100ms).get();
  REQUIRE(!fetch.isReady());
  CHECK((readFile(fifo) == bytes));
  CHECK(succeeds(fetch.result()));
}

TEST_CASE_FIXTURE(Pair, "a fetch whose reader has stalled ends when it is cancelled or its RpcEnv stops") {
  blocks.uploadBlock(peer, "a", bytesOf(8 * kMiB)).get();
  for (const bool cancels : {true, false}) {
    const Pipe pipe;
    const Pipe named;
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    const std::array sockets{UniqueFd(ends[0]), UniqueFd(ends[1])};
    const fs::path unread = directory / (cancels ? "fifo1" : "fifo2");
    REQUIRE(mkfifo(unread.c_str(), 0600) == 0);

    std::optional<Client> client(std::in_place);
    const std::array<Future<void>, 4> fetches{
        client->blocks.fetchToFile(peer, "a", unread), client->blocks.fetchToDescriptor(peer, "a", pipe.in.get()),
        client->blocks.fetchToDescriptor(peer, "a", sockets[0].get()),
        client->blocks.fetchToFiles(peer, {{"a", "/proc/self/fd/" + std::to_string(named.in.get())}},
                                    [](std::string_view, const Result<void>&) {})};
    char first = 0;
    for (const UniqueFd* reader : {&pipe.out, &named.out, &sockets[1]}) REQUIRE(read(reader->get(), &first, 1) == 1);
    if (!cancels) client.reset();
    for (const Future<void>& fetch : fetches) {
      if (cancels) fetch.cancel();
      CHECK(fails(fetch.result(), cancels ? ErrorCode::cancelled : ErrorCode::stopped));
    }
    CHECK((fcntl(pipe.in.get(), F_GETFL) & O_NONBLOCK) == 0);
  }
}

TEST_CASE_FIXTURE(Pair, "a source file that changes during its upload is refused and leaves nothing") {
  const BlockTransferService narrow(env, {.maxBytesInFlight = 256 * kKiB});
  for (const bool shrinks : {false, true}) {
    writeFile(directory / "source", randomBytes(2 * kMiB));
    fs::last_write_time(directory / "source", fs::file_time_type::clock::now() - 1h);
    const auto change = [&](std::uint64_t /*done*/, std::uint64_t /*total*/) {
      shrinks ? fs::resize_file(directory / "source", 5) : flipBit(directory / "source", 0);
    };
    const auto upload = narrow.uploadBlock(peer, "a", Buffer::fromFile(directory / "source"), {.onProgress = change});
    CHECK(fails(upload.result(), ErrorCode::io, {"source", "changed"}));
    CHECK(eventually([&] { return files(".part").empty() && server.holdsNothing(); }));
    CHECK(store->list().empty());
  }
}

TEST_CASE_FIXTURE(Pair, "progress rises to the size in both directions") {
  std::vector<std::uint64_t> seen;
  const auto note = [&](std::uint64_t done, std::uint64_t total) {
    if (done != 0) CHECK(total == 3 * kMiB);
    seen.push_back(done);
  };
  const auto roseToTheSize = [&] {
    const std::vector<std::uint64_t> all = std::exchange(seen, {});
    return std::ranges::is_sorted(all) && !all.empty() && all.back() == 3 * kMiB;
  };
  blocks.uploadBlock(peer, "a", bytesOf(3 * kMiB), {.onProgress = note}).get();
  CHECK(roseToTheSize());
  blocks.fetchToFile(peer, "a", directory / "copy", {.onProgress = note}).get();
  CHECK(roseToTheSize());
}

TEST_CASE_FIXTURE(Pair, "transfers outlive their service and fail once their RpcEnv has gone") {
  store->put("a", bytesOf(3 * kMiB));
  const Future<Buffer> fetch = BlockTransferService(env).fetchBlock(peer, "a");
  CHECK(fetch.get() == bytesOf(3 * kMiB));

  std::optional<BlockTransferService> orphan;
  {
    RpcEnv brief;
    orphan.emplace(brief);
    orphan->fetchBlock(peer, "a").get();
  }
  CHECK(fails(orphan->fetchBlock(peer, "a").result(), ErrorCode::stopped));
  CHECK(fails(orphan->fetchToFile(peer, "a", directory / "copy").result(), ErrorCode::stopped));
  CHECK(fails(orphan->uploadBlock(peer, "a", Buffer()).result(), ErrorCode::stopped));
}

TEST_CASE_FIXTURE(Pair, "a callback that throws ends the fetch and every block still has one outcome") {
  for (const char* id : {"a", "b", "c"}) store->put(id, bytesOf(kMiB));
  std::vector<Result<Buffer>> seen;
  const auto fetch = blocks.fetchBlocks(peer, {"a", "b", "c"}, [&](std::string_view /*id*/, Result<Buffer> block) {
    seen.push_back(std::move(block));
    throw std::runtime_error("no room");
  });
  CHECK(fails(fetch.result(), ErrorCode::remote, {"no room"}));
  REQUIRE(seen.size() == 3);
  CHECK(fails(seen[2], ErrorCode::cancelled, {"no room"}));
  CHECK(eventually([&] { return server.holdsNothing(); }));
}

TEST_CASE_FIXTURE(Pair, "a callback may wait for another transfer although the budget is spent") {
  const BlockTransferService narrow(env, {.maxBytesInFlight = 256 * kKiB, .spillAbove = kMiB});
  std::vector<std::string> ids;
  for (int number = 0; number < 12; ++number) store->put(ids.emplace_back(std::to_string(number)), bytesOf(kChunkSize));
  store->put("inner", bytesOf(kLarge));
  int nested = 0;
  const auto fetchInner = [&](std::string_view id, const Result<Buffer>& /*block*/) {
    if (id == "1") nested += narrow.fetchBlock(peer, "inner").get() == bytesOf(kLarge) ? 1 : 0;
  };
  narrow.fetchBlocks(peer, ids, fetchInner).get();
  CHECK(nested == 1);
}

struct Sum {
  using Reply = std::uint64_t;
  bool blocking = false;
};
struct Touch {};

/// Its state is guarded only by its being an endpoint.
class Reducer : public RpcEndpoint {
 public:
  Reducer(BlockTransferService service, RpcAddress from, std::vector<std::string> wanted)
      : blocks_(std::move(service)), peer_(std::move(from)), ids_(std::move(wanted)) {
    receive([this](Touch) { enter(); });
    receiveAndReply([this](Sum sum) -> Task<std::uint64_t> {
      total_ = 0;
      const auto add = [this](std::string_view /*id*/, const Result<Buffer>& block) {
        enter();
        total_ += block.value().size();
      };
      if (sum.blocking) {
        blocks_.fetchBlocks(peer_, ids_, add).get();
        co_return total_ + blocks_.fetchBlock(peer_, ids_[0]).get().size();
      }
      co_await blocks_.fetchBlocks(peer_, ids_, add);
      const Buffer first = co_await blocks_.fetchBlock(peer_, ids_[0]);
      co_return total_ + first.size();
    });
  }

 private:
  void enter() {
    CHECK(++inside_ == 1);
    std::this_thread::yield();
    --inside_;
  }

  BlockTransferService blocks_;
  RpcAddress peer_;
  std::vector<std::string> ids_;
  std::uint64_t total_ = 0;
  int inside_ = 0;
};

TEST_CASE_FIXTURE(Pair, "an endpoint's callbacks are its own code whether it awaits the fetch or blocks on it") {
  std::vector<std::string> ids;
  for (int number = 0; number < 20; ++number) store->put(ids.emplace_back(std::to_string(number)), bytesOf(kLarge));
  const RpcEndpointRef reducer = env.setupEndpoint<Reducer>("reducer", blocks, peer, ids);
  for (const bool blocking : {false, true}) {
    const Future<std::uint64_t> sum = reducer.ask(Sum{blocking});
    for (int touches = 0; touches < 2000 && !sum.isReady(); ++touches) reducer.send(Touch{});
    CHECK(sum.get() == 21 * kLarge);
  }
}

TEST_CASE_FIXTURE(Pair, "a fetch fails if its endpoint stops just before the answer") {
  store->put("a", text("x"));
  Proxy proxy(peer.port);
  blocks.fetchBlock(through(proxy), "a").get();  // From now on a fetch is one answer.
  proxy.stall(Way::toClient);
  Events<Future<Buffer>> fetches;
  const RpcEndpointRef starter = env.setupEndpoint("starter", [&](Touch) {
    fetches.push(blocks.fetchBlock(through(proxy), "a", {.onProgress = [](std::uint64_t, std::uint64_t) {}}));
  });
  starter.send(Touch{});
  const Future<Buffer> fetch = fetches.next();
  env.stop(starter);
  proxy.resume();
  CHECK(fails(fetch.result(), ErrorCode::stopped));
}

TEST_CASE_FIXTURE(Pair, "no callback runs after its endpoint has stopped") {
  Proxy proxy(peer.port);
  proxy.stall(Way::toClient);
  store->put("a", text("x"));
  Events<Future<void>> fetches;
  std::atomic<int> calls{0};
  const RpcEndpointRef starter = env.setupEndpoint("starter", [&](Touch) {
    fetches.push(blocks.fetchBlocks(through(proxy), {"a"}, [&](std::string_view, const Result<Buffer>&) { ++calls; }));
  });
  struct Watcher : RpcEndpoint {
    Watcher(RpcEndpointRef watched, Gate& whenGone) : ref(std::move(watched)), gone(whenGone) {}
    void onStart() override {
      watch(ref, [this](const Error&) { gone.open(); });
    }
    RpcEndpointRef ref;
    Gate& gone;
  };
  Gate gone;
  env.setupEndpoint<Watcher>("watcher", starter, gone);
  starter.send(Touch{});
  const Future<void> fetch = fetches.next();
  env.stop(starter);
  gone.wait();
  proxy.resume();
  CHECK(fails(fetch.result(), ErrorCode::stopped));
  CHECK(calls == 0);
}

}  // namespace baton::test::transfer_test
