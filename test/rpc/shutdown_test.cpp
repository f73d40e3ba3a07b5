#include <rpc/contract.hpp>
#include <support/proxy.hpp>

#include <unistd.h>

#include <csignal>

namespace baton::contract::shutdown {

using Lines = std::vector<std::string>;

/// Destroys one side while refs are held, a one-hour ask is pending and a timer is set.
void destroyWhileBusy(Link link, bool serverFirst) {
  Journal journal;
  Deferred calls;
  Pair pair(link, {.drainTimeout = 1h});
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.atStart = [&probe] { probe.after(1h, [] {}); };
    probe.receiveAndReply(deferTo(calls));
  });
  const Future<int> pending = ref.ask(Number{}, {.timeout = 1h});
  const Future<void> nap = pair.client().sleep(1h);
  const RpcCallContext<int> call = calls.next();

  if (serverFirst) {
    pair.destroyServer();
    CHECK((fails(pending.result(), ErrorCode::stopped) || fails(pending.result(), ErrorCode::disconnected)));
  }
  pair.destroyClient();
  CHECK(pending.isReady());
  if (!serverFirst) CHECK(fails(pending.result(), ErrorCode::stopped));
  CHECK(fails(nap.result(), ErrorCode::stopped));
  pair.destroyServer();
  CHECK(journal.life.all() == Lines{"start", "stop"});

  call.reply(1);
  CHECK(fails(ref.trySend(Note{}), ErrorCode::stopped));
  CHECK(fails(ref.ask(Number{}).result(), ErrorCode::stopped));
  CHECK(fails(ref.bulk().ready().result(), ErrorCode::stopped));
}

CONTRACT_CASE("an RpcEnv is destroyed with refs held and an ask pending and a timer set") {
  for (int round = 0; round < 10; ++round) destroyWhileBusy(link, round % 2 == 0);
}

TEST_CASE("1000 busy RpcEnvs are destroyed and leave nothing open" * doctest::test_suite("slow")) {
  destroyWhileBusy(Link::sharedMemory, true);
  const std::size_t before = descriptorsOf(getpid());
  for (int round = 0; round < 1000; ++round) destroyWhileBusy(static_cast<Link>(round % 4), round % 8 < 4);
  CHECK(descriptorsOf(getpid()) == before);
}

SOCKET_CASE("an RpcEnv is destroyed while a transfer is half done and its peer reads nothing") {
  Pair pair(link, {.drainTimeout = 1h});
  pair.serve("service", [](Bytes message) { return std::move(message.data); });
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().setupEndpointRef(loopback(proxy.port()), "service");
  proxy.stall(Way::toServer, 1 << 20);
  const Future<Buffer> reply = ref.ask(Bytes{Buffer(std::string(32 << 20, 'x'))}, {.timeout = 1h});
  proxy.waitUntilPassed(Way::toServer, 1 << 20);
  pair.destroyClient();
  CHECK(fails(reply.result(), ErrorCode::stopped));
}

SOCKET_CASE("sends to a peer that never says hello delay the end by at most drainTimeout") {
  const Listener mute;
  Pair pair(link, {.drainTimeout = 50ms, .handshakeTimeout = 1h});
  pair.client().endpointRef(loopback(mute.port()), "service").send(Note{});
  pair.destroyClient();
  CHECK(mentions(pair.log.next(), {std::to_string(mute.port())}));
}

CONTRACT_CASE("a handler replies and then shuts down its own RpcEnv") {
  Events<Verdict> waited;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", [&](Number, const RpcCallContext<int>& call) {
    call.reply(1);
    pair.server().shutdown();
    waited.push(fails([&] { pair.server().awaitTermination(); }, ErrorCode::deadlock));
  });
  CHECK(ref.askSync(Number{}) == 1);
  pair.server().awaitTermination();
  CHECK(waited.next());
}

CONTRACT_CASE("a handler destroys its own RpcEnv") {
  Journal journal;
  Gate asked;
  Pair pair(link);
  const std::shared_ptr<RpcEnv> handle = pair.server().share();
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.receiveAndReply([&](Number, const RpcCallContext<int>& call) {
      asked.wait();
      call.reply(1);
      pair.destroyServer();
      journal.life.push("destroyed");
    });
  });
  const Future<int> reply = ref.ask(Number{});
  asked.open();
  CHECK(reply.get() == 1);
  CHECK(journal.life.waitFor(3) == Lines{"start", "destroyed", "stop"});
  handle->awaitTermination();
}

CONTRACT_CASE("sends that race with the end of either side are each accepted or refused") {
  for (int round = 0; round < 6; ++round) {
    Events<int> started;
    Events<int> delivered;
    std::atomic<std::size_t> accepted = 0;
    std::atomic<int> wrong = 0;
    Pair pair(link, {.outboxBytes = 64 << 10});
    const RpcEndpointRef ref = pair.serve("service", twice, [&](const Note&) { delivered.push(0); });
    ref.askSync(Number{});
    std::vector<std::jthread> senders(8);
    for (std::jthread& sender : senders) {
      sender = std::jthread([&] {
        started.push(0);
        Result<void> sent;
        for (int count = 1; (sent = ref.trySend(Note{})); ++count) {
          ++accepted;
          if (count % 16 == 0) ref.ask(Number{}, {.timeout = 1h}).result();
        }
        if (!fails(sent, ErrorCode::stopped)) ++wrong;
      });
    }
    started.waitFor(senders.size());
    const bool serverFirst = round % 2 == 1;
    if (serverFirst) pair.destroyServer();
    pair.destroyClient();
    senders.clear();
    if (!serverFirst || link == Link::local) delivered.waitFor(accepted);
    pair.destroyServer();
    CHECK(wrong == 0);
    CHECK(delivered.size() <= accepted);
  }
}

CONTRACT_CASE("shutdown lets accepted work finish and takes no more from peers") {
  Deferred calls;
  Hold hold;
  Pair pair(link, {.drainTimeout = 1h});
  const RpcEndpointRef next = pair.server().setupEndpoint("next", twice);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls), [&, next](const Echo& message) {
    hold.enter();
    return message.text + std::to_string(next.askSync(Number{1}));
  });
  const Future<int> deferred = ref.ask(Number{});
  const Future<std::string> running = ref.ask(Echo{"running"});
  const Future<std::string> queued = ref.ask(Echo{"queued"});
  hold.waitUntilEntered();
  pair.flush();

  pair.server().shutdown();
  if (link != Link::local) CHECK(fails(ref.ask(Number{}).result(), ErrorCode::stopped));
  hold.release();
  CHECK(running.get() == "running2");
  CHECK(queued.get() == "queued2");
  calls.next().reply(3);
  CHECK(deferred.get() == 3);
  pair.server().awaitTermination();
}

CONTRACT_CASE("shutdown gives up on an unanswered call after drainTimeout") {
  Deferred calls;
  Pair pair(link, {.drainTimeout = 30ms});
  const Future<int> reply = pair.serve("service", deferTo(calls)).ask(Number{}, {.timeout = 1h});
  calls.waitFor(1);
  const TimePoint start = pair.server().now();
  pair.server().shutdown();
  pair.server().awaitTermination();
  CHECK(pair.server().now() - start >= 30ms);
  CHECK((fails(reply.result(), ErrorCode::stopped) || fails(reply.result(), ErrorCode::disconnected)));
}

CONTRACT_CASE("sends that a drain has no time for are logged") {
  Pair pair(link, {.drainTimeout = 1ms});
  const RpcEndpointRef ref = pair.serve("service", [](const Note&) { std::this_thread::sleep_for(100ms); });
  pair.flush();  // Connects, so that the next one cannot leave ahead of the sends.
  for (int count = 0; count < 100; ++count) ref.send(Note{});
  pair.flush();
  pair.server().shutdown();
  CHECK(mentions(pair.log.next(), {"stop the endpoint", "dropped", "drainTimeout"}));
  if (link != Link::local) CHECK(mentions(pair.log.next(), {"drop", "Note", "service", "shutting down"}));
}

REMOTE_CASE("what an endpoint sends from onStop is delivered") {
  Journal journal;
  Events<int> notes;
  Pair pair(link);
  const RpcEndpointRef sink = pair.serve("sink", [&](const Note& note) { notes.push(note.number); });
  startProbe(pair.client(), "leaver", journal, [&](Probe& probe) { probe.atStop = [&] { sink.send(Note{9}); }; });
  pair.destroyClient();
  CHECK(notes.next() == 9);
}

REMOTE_CASE("sends followed by leaving main are delivered") {
  Events<int> notes;
  RpcEnv server(configFor(link, {.port = 0}));
  server.setupEndpoint("sink", [&](const Note& note) { notes.push(note.number); });
  const Outcome outcome = runProgram(peerCommand("send-and-leave", link, server.address().port));
  CHECK(outcome.status == 0);
  CHECK(outcome.err == "");
  CHECK(notes.waitFor(3000) == firstNumbers(3000));
}

TEST_CASE("SIGTERM and SIGINT drain and then end the process") {
  for (const int number : {SIGTERM, SIGINT}) {
    Process server(peerCommand("serve", Link::tcp));
    RpcEnv client;
    const Future<void> reply = client.endpointRef(loopback(server.readPort()), "slow").ask(Poke{});
    server.readLine();
    server.signal(number);
    CHECK(succeeds(reply.result()));
    const Outcome outcome = server.wait();
    CHECK(outcome.status == 0);
    CHECK(outcome.out == "ended\n");
  }
}

TEST_CASE("a second signal ends a process that cannot drain") {
  Process server(peerCommand("serve", Link::tcp));
  RpcEnv client({.logger = {.level = LogLevel::off}});
  const RpcEndpointRef counter = client.endpointRef(loopback(server.readPort()), "counter");
  counter.ask(Poke{}, {.timeout = 1h});
  server.readLine();
  server.signal(SIGTERM);
  for (int round = 0; round < 100'000 && counter.ask(Number{}).result(); ++round) std::this_thread::yield();
  server.signal(SIGTERM);
  CHECK(server.wait().status == 128 + SIGTERM);
}

TEST_CASE("a shared handle outlives its RpcEnv and refuses work") {
  const std::shared_ptr<RpcEnv> handle = RpcEnv({.port = 0}).share();
  CHECK(fails([&] { return handle->setupEndpoint("late", twice); }, ErrorCode::stopped));
  CHECK(fails(handle->ping(loopback(ReservedPort().port())).result(), ErrorCode::stopped));
  CHECK(fails(handle->sleep(1h).result(), ErrorCode::stopped));
  CHECK(handle->stats().endpoints.empty());
  handle->shutdown();
  handle->awaitTermination();
}

TEST_CASE("an RpcEnv may be made and filled and destroyed on three threads that all live on") {
  Journal journal;
  RpcEnv other;
  auto env = std::make_unique<RpcEnv>();
  other.offload([&] { startProbe(*env, "service", journal, [](Probe&) {}); }).get();
  std::jthread([&] { env.reset(); }).join();
  CHECK(journal.life.all() == Lines{"start", "stop"});
}

TEST_CASE("two RpcEnvs in one process are independent") {
  RpcEnv second({.port = 0});
  const RpcEndpointRef ref = second.setupEndpoint("service", twice);
  {
    RpcEnv first({.port = 0});
    CHECK(first.setupEndpoint("service", [&](Number number) { return ref.askSync(number) + 1; }).askSync(Number{1}) ==
          3);
  }
  CHECK(ref.askSync(Number{1}) == 2);
}

}  // namespace baton::contract::shutdown
