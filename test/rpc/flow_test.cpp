#include <rpc/contract.hpp>
#include <support/proxy.hpp>

#include <unistd.h>

#include <csignal>

namespace baton::contract::flow {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
/// More Notes than the small limits hold.
constexpr int kTooMany = 4000;

RpcEnvConfig smallLimits() { return {.inboxBytes = kMiB, .outboxBytes = 256 * kKiB}; }

Note padded(int number) { return {number, std::string(kKiB, 'x')}; }

/// Sends without waiting until there is no room, and returns how many Notes were accepted.
int fill(const RpcEndpointRef& ref, int from = 0) {
  const DetachedScope neverWait;
  for (int number = from; number < from + kTooMany; ++number) {
    const Result<void> sent = ref.trySend(padded(number));
    if (fails(sent, ErrorCode::overloaded, {ref.name()})) return number;
    orThrow(sent);
  }
  throw std::runtime_error("the Outbox never filled");
}

/// An endpoint that is held in its first Note, with no room left on the way to it.
struct Jam {
  explicit Jam(Link link, RpcEnvConfig config = smallLimits()) : pair(link, std::move(config)) {
    ref = pair.serve("jammed", twice, [this](const Note& note) {
      if (note.number == 0) hold.enter();
      seen.push(note.number);
    });
    // Credit that is still on its way makes more room.
    for (int before = -1; accepted != before; pair.flush(), pair.flush()) {
      before = std::exchange(accepted, fill(ref, accepted));
      hold.waitUntilEntered();
    }
  }
  ~Jam() { hold.release(); }

  Hold hold;
  Events<int> seen;
  Pair pair;
  RpcEndpointRef ref;
  int accepted = 0;
};

CONTRACT_CASE("a full Inbox refuses an endpoint at once and loses nothing that it accepted") {
  Jam jam(link);
  CHECK(jam.accepted * kKiB < 2 * kMiB);
  const RpcEndpointRef sender = jam.pair.client().setupEndpoint("sender", [&](Poke) {
    CHECK(fails(jam.ref.trySend(padded(-1)), ErrorCode::overloaded, {"jammed", "Note"}));
    CHECK(fails(jam.ref.ask(Echo{padded(0).padding}, {.timeout = 1h}).result(), ErrorCode::overloaded));
  });
  sender.askSync(Poke{});

  jam.hold.release();
  jam.ref.askSync(Number{});
  CHECK(jam.seen.all() == firstNumbers(jam.accepted));
}

CONTRACT_CASE("a user's thread waits for room until its timeout") {
  Jam jam(link);
  const TimePoint start = jam.pair.client().now();
  CHECK(fails(jam.ref.ask(Echo{padded(0).padding}, {.timeout = 30ms}).result(), ErrorCode::overloaded, {"jammed"}));
  CHECK(jam.pair.client().now() - start >= 30ms);

  jam.pair.client().sleep(10ms).onComplete([&](const Result<void>&) { jam.hold.release(); });
  for (int number = jam.accepted; number < kTooMany; ++number) jam.ref.send(padded(number));
  CHECK(jam.seen.waitFor(kTooMany) == firstNumbers(kTooMany));
}

CONTRACT_CASE("ready completes when there is room again") {
  Jam jam(link);
  const Future<void> room = jam.ref.ready();
  jam.pair.flush();
  CHECK(!room.isReady());
  jam.hold.release();
  CHECK(succeeds(room.result()));
  const DetachedScope neverWait;
  CHECK(succeeds(jam.ref.trySend(padded(jam.accepted))));
}

CONTRACT_CASE("a full Inbox slows only its own senders and replies and cancels pass it") {
  Deferred calls;
  Gate gaveUp;
  Jam jam(link);
  const RpcEndpointRef other = jam.pair.serve("other", echo, [&](Number, RpcCallContext<int> call) {
    call.onCancel([&] { gaveUp.open(); });
    calls.push(std::move(call));
  });
  for (int round = 0; round < 20; ++round) CHECK(other.askSync(Echo{pattern(100 * kKiB)}).size() == 100 * kKiB);
  const Future<int> reply = other.ask(Number{});
  calls.waitFor(1);
  reply.cancel();
  gaveUp.wait();
  CHECK(jam.seen.size() == 0);
}

CONTRACT_CASE("a sender that waits for room is freed when its RpcEnv is destroyed") {
  Events<Result<void>> outcomes;
  Jam jam(link, {.drainTimeout = 20ms, .inboxBytes = kMiB, .outboxBytes = 256 * kKiB});
  const Future<void> room = jam.ref.ready();
  const std::jthread sender([&] {
    outcomes.push(jam.ref.trySend(padded(-1)));
    room.result();  // Releasing the handler sooner would make room.
    jam.hold.release();
  });
  jam.pair.client().sleep(10ms).get();
  jam.pair.destroyClient();
  CHECK(fails(outcomes.next(), ErrorCode::stopped));
  CHECK(fails(room.result(), ErrorCode::stopped));
}

CONTRACT_CASE("a message larger than every window goes alone") {
  Pair pair(link, smallLimits());
  const RpcEndpointRef ref = pair.serve("service", echo);
  std::vector<Future<std::string>> replies(4);
  const std::string large = pattern(3 * kMiB);
  for (Future<std::string>& reply : replies) reply = ref.ask(Echo{large});
  for (const Future<std::string>& reply : replies) CHECK((reply.get() == large));
}

REMOTE_CASE("an ask holds its credit until it is answered") {
  Deferred calls;
  Pair pair(link, {.inboxBytes = kMiB});
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls));
  constexpr int kAsks = 6000;
  std::vector<Future<int>> replies(kAsks);
  for (Future<int>& reply : replies) reply = ref.ask(Number{});
  calls.waitFor(1);
  for (int round = 0; round < 20; ++round) pair.flush();
  CHECK(calls.size() * 256 <= kMiB);
  CHECK(total(pair.client(), &PeerStats::outboxBytes) > 0);

  for (int number = 0; number < kAsks; ++number) calls.next().reply(number);
  CHECK(replies.back().get() == kAsks - 1);
}

CONTRACT_CASE("credit returns for messages that fail or find nobody or are cancelled") {
  Journal journal;
  Pair pair(link, {.inboxBytes = kMiB, .outboxBytes = 256 * kKiB, .logger = {.level = LogLevel::off}});
  const RpcEndpointRef ref = pair.probe("service", journal, [](Probe& probe) {
    probe.receiveAndReply([](const Echo&) -> std::string { throw std::runtime_error("no"); });
    probe.receiveAndReply(twice);
  });
  const RpcEndpointRef nobody = pair.ref("nobody");
  const std::string text(32 * kKiB, 'x');
  for (int round = 0; round < 100; ++round) {
    ref.send(Note{0, text});
    ref.ask(Echo{text});
    ref.ask(Echo{text}).cancel();
    ref.ask(Bytes{Buffer(text)});
    static_cast<void>(nobody.trySend(Note{0, text}));
    nobody.ask(Echo{text});
  }
  CHECK(ref.askSync(Number{1}) == 2);
  CHECK(fails(nobody.ask(Number{}).result(), ErrorCode::notFound));
}

/// Sends Notes from inside an endpoint as fast as there is room.
Task<> flood(RpcEndpointRef target) {
  for (int number = 0; number < kTooMany;) {
    const Result<void> sent = target.trySend(padded(number));
    if (sent) {
      ++number;
    } else {
      co_await target.ready();
    }
  }
}

RpcEndpointRef startFlooder(RpcEnv& env, const std::string& name, Journal& journal, Events<int>& seen) {
  return env.setupEndpoint<Probe>(name, journal, [&](Probe& probe) {
    probe.receive([&](const Note& note) { seen.push(note.number); });
    probe.receiveAndReply([&](const Introduce& message) {
      probe.spawn(flood(message.ref));
      return probe.self();
    });
  });
}

CONTRACT_CASE("two endpoints that flood each other both finish") {
  Journal journal;
  Events<int> atServer;
  Events<int> atClient;
  Pair pair(link, smallLimits());
  startFlooder(pair.server(), "there", journal, atServer);
  const RpcEndpointRef here = startFlooder(pair.client(), "here", journal, atClient);
  here.askSync(Introduce{pair.ref("there").askSync(Introduce{here})});
  CHECK(atServer.waitFor(kTooMany) == firstNumbers(kTooMany));
  CHECK(atClient.waitFor(kTooMany) == firstNumbers(kTooMany));
}

TEST_CASE("an endpoint that floods itself finishes") {
  Journal journal;
  Events<int> seen;
  RpcEnv env(smallLimits());
  const RpcEndpointRef ref = startFlooder(env, "self", journal, seen);
  ref.askSync(Introduce{ref});
  CHECK(seen.waitFor(kTooMany) == firstNumbers(kTooMany));
}

TEST_CASE("the windows of many peers share one budget" * doctest::test_suite("slow")) {
  constexpr std::size_t kPeers = 16;
  Hold hold;
  Pair pair(Link::tcp, {.inboxBytes = 2 * kMiB, .outboxBytes = 64 * kKiB});
  pair.serve("jammed", twice, [&](const Note& note) {
    if (note.number < 0) hold.enter();
  });
  std::vector<std::unique_ptr<RpcEnv>> peers(kPeers);
  std::vector<RpcEndpointRef> refs;
  for (std::unique_ptr<RpcEnv>& peer : peers) {
    peer = std::make_unique<RpcEnv>(pair.config());
    refs.push_back(peer->endpointRef(pair.server().address(), "jammed"));
    for (int number = 0; number < 1000; ++number) refs.back().send(padded(number));  // Its window grows.
    refs.back().askSync(Number{});
  }
  refs[0].send(Note{-1});
  hold.waitUntilEntered();
  for (int round = 0; round < 40; ++round) {
    for (std::size_t index = 0; index < kPeers; ++index) {
      fill(refs[index]);
      peers[index]->ping(pair.server().address()).get();
    }
  }
  CHECK(statsOfEndpoint(pair.server(), "jammed").inboxDepth * kKiB <= (2 * kMiB) + (kPeers * 128 * kKiB));
  hold.release();
}

TEST_CASE("a peer that reads no replies soon gets no more requests run") {
  constexpr int kAsks = 2000;
  Buffer reply(std::string(kMiB, 'x'));
  Events<int> handled;
  Pair pair(Link::tcp, {.drainTimeout = 20ms});
  const RpcEndpointRef direct = pair.serve("service", twice, [&](const Bytes&) {
    handled.push(0);
    return reply;
  });
  Proxy proxy(pair.server().address().port);
  RpcEnv deaf(pair.config());
  const RpcEndpointRef ref = deaf.setupEndpointRef(loopback(proxy.port()), "service");
  proxy.stall(Way::toClient);
  for (int count = 0; count < kAsks; ++count) ref.ask(Bytes{});

  handled.waitFor(1);
  for (int round = 0; round < 200; ++round) CHECK(direct.askSync(Number{1}) == 2);
  const std::size_t whileStalled = handled.size();
  CHECK(whileStalled <= 150);
  proxy.resume();
  handled.waitFor(whileStalled + 10);
}

TEST_CASE("asks that are put aside get a larger window although the link was busy when they needed it") {
  constexpr int kAsks = 300;
  Deferred calls;
  Pair pair(Link::tcp, {.heartbeatInterval = 1h, .heartbeatTimeout = 10h});
  pair.serve("barrier", deferTo(calls));
  pair.serve("sink", [](const Bytes&) { return Buffer(); });
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef sink = pair.client().endpointRef(loopback(proxy.port()), "sink");
  const RpcEndpointRef barrier = pair.client().endpointRef(loopback(proxy.port()), "barrier");
  const Bytes large{Buffer(std::string(24 * kMiB, 'x'))};
  const std::uint64_t before = proxy.passed(Way::toServer);
  proxy.stall(Way::toServer, kMiB);
  sink.ask(large);
  proxy.waitUntilPassed(Way::toServer, before + kMiB);
  for (int count = 0; count < kAsks; ++count) barrier.ask(Number{});
  proxy.resume();
  CHECK(calls.waitFor(kAsks).size() == kAsks);
}

TEST_CASE("messages held back for a connection that has been replaced do not run after the new one's") {
  Buffer reply(std::string(24 * kMiB, 'x'));
  Events<int> seen;
  Pair pair(Link::tcp, {.drainTimeout = 20ms});
  pair.serve(
      "service", twice, [&](const Bytes&) { return reply; },
      [&](const Note& note) {
        std::this_thread::sleep_for(100us);
        seen.push(note.number);
      });
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().endpointRef(loopback(proxy.port()), "service");
  ref.send(Note{0, pattern(kMiB)});  // The window grows to fit it.
  ref.askSync(Number{});

  proxy.stall(Way::toClient);
  ref.ask(Bytes{});
  const Future<Buffer> lost = ref.ask(Bytes{});
  for (int number = 1; number < 800; ++number) ref.send(Note{number});
  pair.client().sleep(20ms).get();
  proxy.cut();
  proxy.resume();
  lost.result();
  ref.send(Note{800});
  ref.askSync(Number{});
  pair.destroyServer();
  CHECK(std::ranges::is_sorted(seen.all()));
  CHECK(seen.all().back() == 800);
}

TEST_CASE("messages held back for an endpoint and for its successor keep their order") {
  Buffer reply(std::string(32 * kMiB, 'x'));
  Events<int> seen;
  Journal journal;
  std::array<Hold, 2> holds;
  Pair pair(Link::tcp);
  const auto serve = [&](Hold& hold) {
    pair.probe("service", journal, [&](Probe& probe) {
      probe.receiveAndReply([&](const Bytes&) { return reply; });
      probe.receiveAndReply([&](Poke) { hold.enter(); });
      probe.receive([&](const Note& note) { seen.push(note.number); });
    });
    return pair.server().endpointRef(pair.server().address(), "service");
  };
  const auto holdOnceHandled = [&](std::uint64_t jobs, const RpcEndpointRef& own, Hold& hold) {
    REQUIRE(eventually([&] { return statsOfEndpoint(pair.server(), "service").handled == jobs; }));
    own.ask(Poke{});
    hold.waitUntilEntered();
  };
  const RpcEndpointRef first = serve(holds[0]);
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().setupEndpointRef(loopback(proxy.port()), "service");

  proxy.stall(Way::toClient);
  const Future<Buffer> large = ref.ask(Bytes{});
  ref.send(Note{1});
  holdOnceHandled(4, first, holds[0]);  // With onStart and onConnected.
  proxy.resume();
  large.get();  // Note 1 now waits behind the held handler, and later ones are still held back.

  pair.server().stop(first);
  const RpcEndpointRef second = serve(holds[1]);
  ref.send(Note{2});
  holdOnceHandled(2, second, holds[1]);
  ref.send(Note{3});
  pair.client().ping(ref.address()).get();
  holds[0].release();
  journal.life.waitFor(3);  // Both have started, and the first has stopped.
  holds[1].release();
  CHECK(seen.waitFor(3) == std::vector{1, 2, 3});
}

TEST_SUITE("slow") {
  REMOTE_CASE("1 GiB offered to a held handler leaves both processes small and nothing vanishes") {
    constexpr int kNotes = 1 << 18;
    const auto noteOf = [](int number) { return Note{number, std::string(4 * kKiB, 'x')}; };
    Process server(peerCommand("serve", link));
    const RpcAddress address = loopback(server.readPort());
    RpcEnv client(configFor(link, {.outboxBytes = 8 * kMiB}));
    establish(link, client, address);
    const RpcEndpointRef counter = client.endpointRef(address, "counter");
    const std::uint64_t before = memoryOf(getpid(), "VmHWM");

    counter.send(Note{-1});
    int accepted = 0;
    {
      const DetachedScope neverWait;
      Note note = noteOf(0);
      for (int offered = 0; offered < kNotes; ++offered) note.number = accepted += counter.trySend(note).has_value();
    }
    CHECK(accepted < kNotes / 16);
    client.endpointRef(address, "switch").askSync(Poke{});
    for (Note note = noteOf(accepted); note.number < kNotes; ++note.number) counter.send(note);
    CHECK(counter.askSync(Number{}) == kNotes);

    CHECK(memoryOf(getpid(), "VmHWM") - before < 48 * kMiB);
    CHECK(memoryOf(server.pid(), "VmHWM") < 64 * kMiB);
    server.signal(SIGTERM);
    CHECK(server.wait().status == 0);
  }
}

}  // namespace baton::contract::flow
