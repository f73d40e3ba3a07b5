// The core's timeouts, timers, heartbeats and back-off at their default lengths, on a stepped clock.
#include <baton/testkit/simulation.hpp>
#include <rpc/contract.hpp>

namespace baton::contract::timing {

using Times = std::vector<std::chrono::nanoseconds>;

struct Cluster {
  RpcEndpointRef ref(const std::string& name) { return client.endpointRef(server.address(), name); }

  Journal journal;
  Deferred calls;
  Events<std::chrono::nanoseconds> times;
  Simulation sim;
  RpcEnv server{sim.node({.name = "server", .port = 7077, .logger = {.level = LogLevel::off}})};
  RpcEnv client{sim.node({.name = "client", .logger = {.level = LogLevel::off}})};
};

TEST_CASE_FIXTURE(Cluster, "an ask times out after exactly 120 s on a link that heartbeats keep up") {
  const RpcEndpointRef own = server.setupEndpoint("service", deferTo(calls));
  const Future<int> remote = ref("service").ask(Number{});
  const Future<int> local = own.ask(Number{});
  sim.advance(120s - 1ms);
  CHECK(!remote.isReady());
  CHECK(!local.isReady());
  for (const RpcCallContext<int>& call : calls.waitFor(2)) CHECK(call.timeLeft() == Duration(1ms));

  sim.advance(1ms);
  REQUIRE((remote.isReady() && local.isReady()));
  CHECK(fails(remote.result(), ErrorCode::timeout, {"120s", "AskOptions::timeout"}));
  CHECK(fails(local.result(), ErrorCode::timeout, {"120s", "AskOptions::timeout"}));
  for (const RpcCallContext<int>& call : calls.all()) CHECK(call.cancelled());
  CHECK(sim.dials("client", "server") == 1);
}

TEST_CASE_FIXTURE(Cluster, "asks time out in the order of their deadlines") {
  server.setupEndpoint("service", deferTo(calls));
  for (const auto timeout : {3s, 1s, 4s, 2s}) {
    ref("service").ask(Number{}, {.timeout = timeout}).onComplete([&](const Result<int>&) {
      times.push(sim.elapsed());
    });
  }
  sim.advance(5s);
  CHECK(times.all() == Times{1s, 2s, 3s, 4s});
}

TEST_CASE_FIXTURE(Cluster, "the time that an ask waited for its connection is taken off its deadline") {
  server.setupEndpoint("service", deferTo(calls));
  sim.cut("client", "server");
  ref("service").ask(Number{}, {.timeout = 20s});
  const Future<int> expired = ref("service").ask(Number{}, {.timeout = 2s});
  sim.advance(5s);
  sim.heal("client", "server");
  sim.settle();
  CHECK(fails(expired.result(), ErrorCode::timeout));
  REQUIRE(calls.size() == 1);
  CHECK(calls.next().timeLeft() == Duration(15s));
}

TEST_CASE_FIXTURE(Cluster, "a partition is noticed by both sides within the heartbeat limit and heals") {
  server.setupEndpoint("service", twice);
  startProbe(server, "listener", journal, [](Probe&) {});
  startProbe(client, "watcher", journal,
             [&](Probe& probe) { probe.watch(ref("service"), [&](const Error&) { times.push(sim.elapsed()); }); });
  sim.advance(1min);
  sim.cut("client", "server");
  const Future<int> pending = ref("service").ask(Number{});
  sim.advance(24s);
  CHECK(!pending.isReady());
  sim.advance(11s);
  REQUIRE(pending.isReady());
  CHECK(fails(pending.result(), ErrorCode::disconnected, {"30s", "heartbeatTimeout"}));
  CHECK(journal.disconnected.size() == 2);

  const auto before = sim.elapsed();
  CHECK(fails(ref("service").ask(Number{}).result(), ErrorCode::unreachable, {"connectTimeout"}));
  CHECK(sim.elapsed() - before < 11s);
  sim.heal("client", "server");
  CHECK(ref("service").askSync(Number{1}) == 2);
  CHECK(times.size() == 1);
}

TEST_CASE("peers with different heartbeat settings keep each other alive") {
  Simulation sim;
  RpcEnv hasty(sim.node({.name = "hasty", .port = 1, .heartbeatInterval = 100ms, .heartbeatTimeout = 500ms}));
  RpcEnv calm(sim.node({.name = "calm", .port = 2, .heartbeatInterval = 1min, .heartbeatTimeout = 10min}));
  calm.ping(hasty.address()).get();
  hasty.ping(calm.address()).get();
  sim.advance(3s);
  CHECK(hasty.stats().connections == 2);
}

TEST_CASE_FIXTURE(Cluster, "a dead peer is dialled ever less often and is found again soon after it is back") {
  sim.kill("server");
  const RpcEndpointRef service = ref("service");
  const auto dialsWhileSending = [&](int sends) {
    const std::size_t before = sim.dials("client", "server");
    for (int count = 0; count < sends; ++count) {
      service.send(Note{});
      sim.advance(20ms);
    }
    return sim.dials("client", "server") - before;
  };
  CHECK(dialsWhileSending(100) < 20);
  CHECK(dialsWhileSending(100) <= 5);

  RpcEnv successor(sim.node({.name = "server", .port = 7077}));
  successor.setupEndpoint("service", twice, [](const Note&) {});
  const auto before = sim.elapsed();
  CHECK(service.askSync(Number{1}) == 2);
  CHECK(sim.elapsed() - before <= 1s);
}

TEST_CASE_FIXTURE(Cluster, "an ask that is made as soon as a connection's end is known takes the next one") {
  server.setupEndpoint("service", twice);
  RpcEndpointRef service;
  Events<Future<int>> replies;
  // The log hears of the end first, on the thread that is still closing the connection.
  const auto askAgain = [&](LogLevel, std::string_view) { replies.push(service.ask(Number{1})); };
  RpcEnv eager(sim.node({.name = "eager", .logger = {.level = LogLevel::info, .sink = askAgain}}));
  service = eager.setupEndpointRef(server.address(), "service");
  sim.cut("eager", "server");
  while (replies.size() == 0 && sim.elapsed() < 1min) sim.advance(1s);
  sim.heal("eager", "server");
  CHECK(replies.next().get() == 2);
}

TEST_CASE_FIXTURE(Cluster, "order holds across a reconnect although no ref was kept") {
  Events<int> notes;
  RpcEnv patient(sim.node({.name = "patient", .port = 7078, .heartbeatTimeout = 1h}));
  patient.setupEndpoint("service", [&](const Note& note) { notes.push(note.number); });
  client.ping(patient.address()).get();
  sim.delay("client", "patient", 1min);
  client.endpointRef(patient.address(), "service").send(Note{1});
  sim.advance(50s);  // The client gives the connection up.
  sim.delay("client", "patient", 0s);
  client.endpointRef(patient.address(), "service").send(Note{2});
  sim.advance(1min);
  CHECK(notes.all() == std::vector{2});
}

TEST_CASE_FIXTURE(Cluster, "timers fire on time and a cancelled one does not") {
  startProbe(server, "timers", journal, [&](Probe& probe) {
    const auto note = [&] { times.push(sim.elapsed()); };
    const Cancellable ticks = probe.every(1h, note);
    probe.after(90min, note);
    probe.after(100min, note).cancel();
    probe.after(210min, [ticks] { ticks.cancel(); });
    probe.after(Duration::forever(), note);
  });
  sim.advance(24h);
  CHECK(times.all() == Times{1h, 90min, 2h, 3h});
}

TEST_CASE_FIXTURE(Cluster, "ticks that an endpoint misses while it is blocked do not pile up") {
  startProbe(server, "timers", journal, [&](Probe& probe) {
    probe.every(1s, [&] { times.push(sim.elapsed()); });
    server.sleep(10'500ms).get();
  });
  sim.advance(10'900ms);
  CHECK(times.all() == Times{10'500ms});
  sim.advance(2s);
  CHECK(times.size() == 3);
}

TEST_CASE_FIXTURE(Cluster, "a timer may be a coroutine") {
  startProbe(server, "timers", journal, [&](Probe& probe) {
    probe.after(1s, [this, pause = std::make_unique<Duration>(2s)]() -> Task<> {
      co_await server.sleep(*pause);
      co_await server.sleep(*pause);
      times.push(sim.elapsed());
    });
  });
  sim.advance(1min);
  CHECK(times.all() == Times{5s});
}

TEST_CASE_FIXTURE(Cluster, "shutdown ends when its coroutines do or else after 10 s") {
  server.setupEndpoint("service", [this](Number seconds) -> Task<int> {
    co_await server.sleep(seconds.value * 1s);
    co_return 1;
  });
  client.setupEndpoint("service", deferTo(calls)).ask(Number{});
  const Future<int> reply = ref("service").ask(Number{3});
  sim.settle();
  server.shutdown();
  server.awaitTermination();
  CHECK(reply.get() == 1);
  CHECK(sim.elapsed() >= 3s);
  CHECK(sim.elapsed() < 4s);

  const auto before = sim.elapsed();
  client.shutdown();
  client.awaitTermination();
  CHECK(sim.elapsed() - before == 10s);
}

TEST_CASE_FIXTURE(Cluster, "a sender waits for room for askTimeout or its own timeout") {
  server.setupEndpoint("service", [&](const Note&) { server.sleep(1h).result(); });
  RpcEnv sender(sim.node({.name = "sender", .outboxBytes = 4096, .logger = {.level = LogLevel::off}}));
  const RpcEndpointRef target = sender.endpointRef(server.address(), "service");
  Result<void> sent;
  for (int count = 0; count < 2000 && sent; ++count) sent = target.trySend(Note{0, std::string(1 << 20, 'x')});
  CHECK(fails(sent, ErrorCode::overloaded, {"outboxBytes"}));
  CHECK(sim.elapsed() == 120s);
  CHECK(fails(target.trySend(Note{}, {.timeout = 3s}), ErrorCode::overloaded));
  CHECK(sim.elapsed() == 123s);
}

TEST_CASE("a window that could not grow does so once the budget is free again") {
  Deferred calls;
  Simulation sim;
  RpcEnv server(sim.node({.name = "server", .port = 7077, .inboxBytes = 256 << 10}));
  RpcEnv client(sim.node({.name = "client"}));
  server.setupEndpoint("barrier", deferTo(calls), echo);
  {
    RpcEnv greedy(sim.node({.name = "greedy"}));
    greedy.endpointRef(server.address(), "barrier").askSync(Echo{pattern(120 << 10)});
    greedy.endpointRef(server.address(), "barrier").askSync(Echo{pattern(159 << 10)});
    for (int count = 0; count < 300; ++count) client.endpointRef(server.address(), "barrier").ask(Number{});
    sim.settle();
    REQUIRE(calls.size() < 300);
  }
  sim.advance(15s);
  CHECK(calls.size() == 300);
}

TEST_CASE_FIXTURE(Cluster, "windows grow to fill a link with a long delay") {
  constexpr int kMiB = 32;
  server.setupEndpoint("service", twice, [](const Note&) {});
  sim.delay("client", "server", 50ms);
  for (int count = 0; count < kMiB * 16; ++count) ref("service").send(Note{0, std::string(64 << 10, 'x')});
  ref("service").askSync(Number{});
  // A window that stayed small would need hundreds of round trips.
  CHECK(sim.elapsed() <= 15 * 100ms);
}

}  // namespace baton::contract::timing
