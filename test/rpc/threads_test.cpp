#include <baton/transport/network.hpp>
#include <rpc/contract.hpp>
#include <support/temp_dir.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

namespace baton::contract::threads {

CONTRACT_CASE("200 endpoints blocked in their handlers do not stall another") {
  Hold hold;
  Pair pair(link);
  std::vector<Future<void>> blocked(200);
  for (std::size_t index = 0; index < blocked.size(); ++index) {
    blocked[index] = pair.serve("blocked-" + std::to_string(index), [&](Poke) { hold.enter(); }).ask(Poke{});
  }
  hold.waitUntilEntered(200);
  CHECK(pair.serve("free", twice).askSync(Number{2}) == 4);
  hold.release();
  for (const Future<void>& reply : blocked) CHECK(succeeds(reply.result()));
}

CONTRACT_CASE("200 endpoints that all block in askSync on one more all finish") {
  std::vector<RpcCallContext<int>> waiting;
  Pair pair(link);
  // It answers nobody until all have asked.
  pair.server().setupEndpoint("last", [&](Number, RpcCallContext<int> call) {
    waiting.push_back(std::move(call));
    if (waiting.size() < 200) return;
    for (const RpcCallContext<int>& each : std::exchange(waiting, {})) each.reply(7);
  });
  std::vector<Future<int>> replies(200);
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const auto relay = [last = pair.ref("last")](Number number) { return last.askSync(number); };
    replies[index] = pair.client().setupEndpoint("relay-" + std::to_string(index), relay).ask(Number{});
  }
  for (const Future<int>& reply : replies) CHECK(reply.get() == 7);
}

CONTRACT_CASE("what a handler sends and answers leaves although it then blocks") {
  Hold hold;
  Gate noted;
  Pair pair(link);
  const RpcEndpointRef listener = pair.client().setupEndpoint("listener", [&](const Note&) { noted.open(); });
  const RpcEndpointRef ref =
      pair.serve("service", twice, [&](const Introduce& message, const RpcCallContext<RpcEndpointRef>& call) {
        message.ref.send(Note{});
        call.reply({});
        hold.enter();
      });
  // Quick handlers first, so that the endpoint runs on the thread that reads.
  for (int round = 0; round < 100; ++round) ref.askSync(Number{});
  CHECK(succeeds(ref.ask(Introduce{listener}).result()));
  noted.wait();
  hold.release();
}

CONTRACT_CASE("timers fire while another endpoint blocks in a timer") {
  Journal journal;
  Hold hold;
  Pair pair(link);
  startProbe(pair.server(), "blocked", journal, [&](Probe& probe) { probe.after(1ms, [&] { hold.enter(); }); });
  hold.waitUntilEntered();
  CHECK(succeeds(pair.server().sleep(1ms).result()));
  CHECK(pair.serve("free", twice).askSync(Number{2}) == 4);
  hold.release();
}

CONTRACT_CASE("a callback that blocks stalls no other reply") {
  Hold hold;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", twice);
  ref.ask(Number{}).onComplete([&](const Result<int>&) { hold.enter(); });
  hold.waitUntilEntered();
  CHECK(ref.ask(Number{1}).then([&](int value) { return ref.askSync(Number{value}); }).get() == 4);
  hold.release();
}

REMOTE_CASE("a waiter runs no handler that is not its own and leaves the loop attended") {
  Events<std::thread::id> ranOn;
  Events<RpcEndpointRef> known;
  Pair pair(link);
  const RpcEndpointRef mine =
      pair.client().setupEndpoint("mine", [&](Poke) { ranOn.push(std::this_thread::get_id()); });
  const RpcEndpointRef service = pair.serve("service", [&](const Introduce& message) {
    message.ref.askSync(Poke{});
    known.push(message.ref);
    return message.ref;
  });
  for (int round = 0; round < 50; ++round) {
    service.askSync(Introduce{mine});
    CHECK(ranOn.next() != std::this_thread::get_id());
    known.next().ask(Poke{});
    ranOn.next();
  }
}

TEST_CASE("an askSync cycle within one RpcEnv fails at once with deadlock") {
  for (const int length : {1, 2, 5}) {
    CAPTURE(length);
    Events<Result<int>> outcomes;
    RpcEnv env({.port = 0});
    const auto member = [&](int index) { return env.endpointRef(env.address(), std::to_string(index % length)); };
    for (int index = 0; index < length; ++index) {
      env.setupEndpoint(std::to_string(index), [&, next = member(index + 1)](Number number) {
        if (number.value < length) outcomes.push(next.ask(Number{number.value + 1}).result());
        return 0;
      });
    }
    member(0).askSync(Number{0}, {.timeout = 1h});
    CHECK(fails(outcomes.next(), ErrorCode::deadlock));
  }
}

TEST_CASE("two endpoints that begin to wait for each other at once are a deadlock") {
  for (int round = 0; round < 20; ++round) {
    Hold hold;
    RpcEnv env({.port = 0});
    const auto waitFor = [&](const std::string& other) {
      return [&, ref = env.endpointRef(env.address(), other)](Poke) {
        hold.enter();
        ref.askSync(Number{});
      };
    };
    const Future<void> first = env.setupEndpoint("a", waitFor("b"), twice).ask(Poke{}, {.timeout = 1h});
    const Future<void> second = env.setupEndpoint("b", waitFor("a"), twice).ask(Poke{}, {.timeout = 1h});
    hold.waitUntilEntered(2);
    hold.release();
    CHECK(!(first.result() && second.result()));
  }
}

TEST_CASE("a wait that can end is not taken for a deadlock") {
  Journal journal;
  Deferred calls;
  Hold hold;
  RpcEnv env({.port = 0});
  const auto declare = [](Probe& probe) {
    probe.receiveAndReply(twice);
    probe.receiveAndReply([&probe](Poke) { probe.self().askSync(Number{}); });
  };
  const EndpointOptions concurrent{.threading = Threading::concurrent};
  CHECK(succeeds(env.setupEndpoint<Probe>("concurrent", journal, declare, concurrent).ask(Poke{}).result()));

  // "a" waits for a reply that "b" has already handed to another thread, so "b" may wait for "a".
  const RpcEndpointRef a = env.endpointRef(env.address(), "a");
  const RpcEndpointRef b = env.setupEndpoint("b", deferTo(calls), [&](Poke) {
    const Future<int> reply = a.ask(Number{});
    hold.enter();
    reply.get();
  });
  env.setupEndpoint("a", twice, [&](Poke) { b.askSync(Number{}); });
  const Future<void> outer = a.ask(Poke{});
  const RpcCallContext<int> call = calls.next();
  const Future<void> inner = b.ask(Poke{});
  hold.waitUntilEntered();
  hold.release();
  env.sleep(10ms).get();
  call.reply(1);
  CHECK(succeeds(outer.result()));
  CHECK(succeeds(inner.result()));
}

TEST_CASE("an endpoint may wait for one whose whenAll it has already answered") {
  Deferred calls;
  RpcEnv env({.port = 0});
  const RpcEndpointRef slow = env.setupEndpoint("slow", deferTo(calls));
  const RpcEndpointRef a = env.endpointRef(env.address(), "a");
  const RpcEndpointRef b = env.setupEndpoint("b", twice, [a](Poke) { a.askSync(Number{}); });
  env.setupEndpoint("a", twice, [b, slow](Poke) { whenAll(std::vector{b.ask(Number{}), slow.ask(Number{})}).get(); });
  a.ask(Poke{});
  const RpcCallContext<int> call = calls.next();
  env.sleep(10ms).get();
  const Future<void> waiting = b.ask(Poke{});
  env.sleep(10ms).get();
  call.reply(1);
  CHECK(succeeds(waiting.result()));
}

REMOTE_CASE("an askSync cycle between two RpcEnvs ends in timeout") {
  Pair pair(link);
  const RpcEndpointRef service = pair.serve("service", [](const Introduce& message) {
    message.ref.askSync(Number{}, {.timeout = 1h});
    return message.ref;
  });
  Events<Result<RpcEndpointRef>> outcomes;
  Journal journal;
  pair.client().setupEndpoint<Probe>("cyclic", journal, [&](Probe& probe) {
    probe.receiveAndReply(twice);
    probe.atStart = [&] { outcomes.push(service.ask(Introduce{probe.self()}, {.timeout = 50ms}).result()); };
  });
  CHECK(fails(outcomes.next(), ErrorCode::timeout));
  pair.destroyClient();
}

CONTRACT_CASE("the pool stops at maxThreads and the rest of the work waits its turn") {
  Hold hold;
  Pair pair(link, {.maxThreads = 8, .maxLoops = 1});
  std::vector<Future<void>> blocked(40);
  for (std::size_t index = 0; index < blocked.size(); ++index) {
    blocked[index] = pair.serve("blocked-" + std::to_string(index), [&](Poke) { hold.enter(); }).ask(Poke{});
  }
  hold.waitUntilEntered(8);
  std::this_thread::sleep_for(20ms);              // Time in which a pool without a limit would pass it.
  CHECK(pair.server().stats().threads <= 8 + 3);  // The loop and its hand-overs are beyond the limit.
  hold.release();
  for (const Future<void>& reply : blocked) CHECK(succeeds(reply.result()));
}

TEST_CASE("threads that blocked handlers needed retire once they are idle" * doctest::test_suite("slow")) {
  Hold hold;
  Pair pair(Link::tcp, {.maxLoops = 1});
  std::vector<Future<void>> blocked(40);
  for (std::size_t index = 0; index < blocked.size(); ++index) {
    blocked[index] = pair.serve("blocked-" + std::to_string(index), [&](Poke) { hold.enter(); }).ask(Poke{});
  }
  hold.waitUntilEntered(40);
  CHECK(pair.server().stats().threads >= 40);
  hold.release();
  eventually([&] { return pair.server().stats().threads <= 4; });
  CHECK(pair.server().stats().threads <= 4);
  CHECK(pair.serve("free", twice).askSync(Number{2}) == 4);
}

REMOTE_CASE("busy connections on several loops all get their own replies") {
  std::atomic<int> wrong = 0;
  Pair pair(link, {.maxLoops = 4});
  const RpcEndpointRef ref = pair.serve("service", twice);
  {
    std::vector<std::jthread> callers(12);
    unsigned lane = 0;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&, mine = ref.lane(lane++)] {
        for (int value = 0; value < 100; ++value) wrong += mine.ask(Number{value}).result().value_or(-1) != 2 * value;
      });
    }
  }
  CHECK(wrong == 0);
}

/// Notes how the connections that it dials are read and written to.
class WatchedNetwork : public transport::Network {
 public:
  struct Watched : transport::LayeredStream {
    Watched(std::unique_ptr<Stream> stream, WatchedNetwork& owner) : LayeredStream(std::move(stream)), network(owner) {}
    Result<bool> connected() override { return lower().connected(); }
    Result<std::size_t> read(std::span<char> into) override {
      Result<std::size_t> count = lower().read(into);
      if (count.value_or(0) > 0) network.lastReader = std::this_thread::get_id();
      return count;
    }
    Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override {
      ++network.writes;
      return lower().write(pieces, more);
    }
    Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size) override {
      network.fileWrites.push({std::this_thread::get_id(), size, file.cached(offset, size)});
      return lower().writeFile(file, offset, size);
    }
    WatchedNetwork& network;
  };
  struct FileWrite {
    std::thread::id thread;
    std::size_t size;
    bool cached;
  };

  Result<std::unique_ptr<transport::Stream>> connect(const RpcAddress& address) override {
    return std::make_unique<Watched>(orThrow(Network::connect(address)), *this);
  }

  std::atomic<std::thread::id> lastReader;
  std::atomic<int> writes = 0;
  Events<FileWrite> fileWrites;
};

TEST_CASE("frames queued in one turn leave in one write") {
  constexpr int kNotes = 10;
  const auto network = std::make_shared<WatchedNetwork>();
  Events<int> notes;
  Events<int> writesBefore;
  Pair pair(Link::tcp, {.maxLoops = 1, .network = network});
  const RpcEndpointRef sink = pair.serve("sink", [&](const Note& note) { notes.push(note.number); }, twice);
  // A callback runs within the loop's turn however slow the machine is, where an endpoint may move to the pool.
  const auto burst = [&](const Result<int>&) {
    writesBefore.push(network->writes);
    for (int number = 0; number < kNotes; ++number) sink.send(Note{number});
  };

  // A turn that loses its core is taken over and flushed, so the best of several counts.
  int fewest = kNotes;
  for (int round = 1; round <= 50 && fewest > 1; ++round) {
    sink.ask(Number{}).onComplete(burst);
    notes.waitFor(round * kNotes);
    fewest = std::min(fewest, network->writes - writesBefore.next());
  }
  CHECK(fewest == 1);
}

TEST_CASE("an endpoint whose handlers are slow does not run on the thread that reads") {
  const auto network = std::make_shared<WatchedNetwork>();
  Events<RpcEndpointRef> known;
  Pair pair(Link::tcp, {.network = network});
  const auto runsOnReader = [&](Number) {
    const bool onReader = network->lastReader == std::this_thread::get_id();
    std::this_thread::sleep_for(300us);
    return onReader ? 1 : 0;
  };
  const auto meet = [&](const Introduce& message) {
    known.push(message.ref);
    return message.ref;
  };
  pair.serve("service", meet).askSync(Introduce{pair.client().setupEndpoint("slow", runsOnReader)});
  const RpcEndpointRef slow = known.next();

  for (int round = 0; round < 10; ++round) slow.askSync(Number{});
  int onReader = 0;
  for (int round = 0; round < 40; ++round) onReader += slow.askSync(Number{});
  CHECK(onReader < 10);  // A thread that has just passed the loop on may be given the handler.
}

TEST_CASE("a cold file is read into the cache first and sent in bounded shares by Baton's own threads") {
  const TempDir directory;
  const std::string bytes = pattern(12 << 20);
  writeFile(directory / "file", bytes);
  const Buffer file = Buffer::fromFile(directory / "file");
  fdatasync(file.file()->fd());
  posix_fadvise(file.file()->fd(), 0, 0, POSIX_FADV_DONTNEED);
  const auto network = std::make_shared<WatchedNetwork>();
  Pair pair(Link::tcp, {.network = network});
  const auto compare = [&](const Bytes& message) { return Buffer(message.data.view() == bytes ? "same" : "other"); };

  CHECK(pair.serve("service", compare).askSync(Bytes{file}).view() == "same");
  const auto writes = network->fileWrites.waitFor(2);
  CHECK(std::ranges::all_of(writes, [](const auto& write) { return write.cached; }));
  CHECK(std::ranges::all_of(writes, [](const auto& write) { return write.size <= 8 << 20; }));
  CHECK(std::ranges::none_of(writes, [](const auto& write) { return write.thread == std::this_thread::get_id(); }));
}

TEST_CASE("connected RpcEnvs with a far-off timer use no CPU while idle" * doctest::test_suite("slow")) {
  std::array<Journal, 3> journals;
  std::array<Pair, 3> pairs{Pair(Link::tcp), Pair(Link::tls), Pair(Link::sharedMemory)};
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    startProbe(pairs[index].server(), "timer", journals[index], [](Probe& probe) { probe.after(1h, [] {}); });
    for (int round = 0; round < 1000; ++round) pairs[index].ref("timer").askSync(Poke{});
  }
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(5s);
  CHECK(std::clock() - start < CLOCKS_PER_SEC / 100);
}

}  // namespace baton::contract::threads
