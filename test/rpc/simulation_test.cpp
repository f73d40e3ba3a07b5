#include <baton/testkit/simulation.hpp>
#include <rpc/contract.hpp>

#include <deque>

namespace baton::contract::simulation {

TEST_CASE("time stands still until it is advanced and a wait skips ahead") {
  Simulation sim;
  RpcEnv env(sim.node({}));
  const Future<void> nap = env.sleep(1h);
  sim.advance(1h - 1ns);
  CHECK(!nap.isReady());
  sim.advance(1ns);
  CHECK(nap.isReady());

  env.sleep(24h).get();
  CHECK(sim.elapsed() == 25h);
  CHECK(fails([&] { sim.advance(Duration::forever()); }, ErrorCode::invalidArgument));
}

TEST_CASE("a delayed link costs each ask one round trip") {
  Simulation sim;
  RpcEnv server(sim.node({.name = "server", .port = 7077}));
  RpcEnv client(sim.node({.name = "client"}));
  server.setupEndpoint("service", echo);
  const RpcEndpointRef ref = client.setupEndpointRef({"any-name", 7077}, "service");
  CHECK((ref.askSync(Echo{pattern(3 << 20)}) == pattern(3 << 20)));
  CHECK(sim.elapsed() == 0s);

  sim.delay("client", "server", 40ms);
  CHECK(ref.askSync(Echo{"far"}) == "far");
  CHECK(sim.elapsed() == 80ms);
}

TEST_CASE("a cut holds bytes between two nodes only and a heal lets them through") {
  Events<int> notes;
  Simulation sim;
  RpcEnv server(sim.node({.name = "server", .port = 7077}));
  RpcEnv far(sim.node({.name = "far"}));
  RpcEnv near(sim.node({.name = "near"}));
  server.setupEndpoint("service", [&](const Note& note) { notes.push(note.number); });
  const RpcEndpointRef ref = far.setupEndpointRef(server.address(), "service");

  sim.cut("server", "far");
  ref.send(Note{1});
  near.endpointRef(server.address(), "service").send(Note{2});
  sim.advance(10s);
  CHECK(notes.all() == std::vector{2});
  sim.heal("far", "server");
  sim.settle();
  CHECK(notes.all() == std::vector{2, 1});
  CHECK(sim.dials("far", "server") == 1);
  CHECK(fails([&] { sim.cut("server", "typo"); }, ErrorCode::notFound, {"typo"}));
}

TEST_CASE("a disconnect loses what is on its way and the next ask reconnects") {
  Simulation sim;
  RpcEnv server(sim.node({.name = "server", .port = 7077}));
  RpcEnv client(sim.node({.name = "client"}));
  server.setupEndpoint("sum", [sum = 0](Number number) mutable { return sum += number.value; });
  const RpcEndpointRef ref = client.setupEndpointRef(server.address(), "sum");

  const Future<int> lost = ref.ask(Number{100});
  sim.disconnect("client", "server");
  CHECK(fails(lost.result(), ErrorCode::disconnected));
  CHECK(ref.askSync(Number{1}) == 1);
  CHECK(sim.dials("client", "server") == 2);
}

TEST_CASE("a killed node says nothing more and another may take its name and port") {
  Deferred calls;
  Simulation sim;
  RpcEnv first(sim.node({.name = "server", .port = 7077}));
  RpcEnv client(sim.node({.name = "client"}));
  CHECK(fails([&] { RpcEnv(sim.node({.name = "rival", .port = 7077})); }, ErrorCode::alreadyExists));
  first.setupEndpoint("service", deferTo(calls));
  const RpcEndpointRef ref = client.endpointRef(first.address(), "service");
  const Future<int> pending = ref.ask(Number{});
  sim.settle();

  sim.kill("server");
  calls.next().reply(1);
  CHECK(fails(pending.result(), ErrorCode::disconnected));
  CHECK(fails(ref.ask(Number{}).result(), ErrorCode::unreachable, {"refused"}));
  RpcEnv second(sim.node({.name = "server", .port = 7077}));
  second.setupEndpoint("service", twice);
  CHECK(ref.askSync(Number{2}) == 4);
}

TEST_CASE("handlers may block on Futures and TLS works and RpcEnvs outlive their Simulation") {
  auto sim = std::make_unique<Simulation>();
  RpcEnv server(sim->node(configFor(Link::tls, {.name = "server", .port = 0})));
  RpcEnv client(sim->node(configFor(Link::tls, {.name = "client"})));
  server.setupEndpoint("slow", [&](Poke) { server.sleep(1min).get(); });
  const RpcEndpointRef slow = client.endpointRef(server.address(), "slow");
  client.setupEndpoint("relay", [slow](Poke poke) { slow.askSync(poke); }).askSync(Poke{});
  CHECK(sim->elapsed() == 1min);
  sim.reset();
  CHECK(succeeds(client.ping(server.address()).result()));
}

TEST_CASE("time goes on while an RpcEnv's end waits for a job that waits for another RpcEnv") {
  Simulation sim;
  RpcEnv ending(sim.node({.name = "ending"}));
  RpcEnv other(sim.node({.name = "other"}));
  const Future<void> job = ending.offload([&] { other.sleep(1min).get(); });
  ending.shutdown();
  ending.awaitTermination();
  CHECK(succeeds(job.result()));
  CHECK(sim.elapsed() >= 1min);
}

TEST_CASE("settling waits for threads that wake each other across RpcEnvs") {
  constexpr std::size_t kRounds = 200;
  std::atomic<std::size_t> played{0};
  Simulation sim;
  RpcEnv even(sim.node({.name = "even"}));
  RpcEnv odd(sim.node({.name = "odd"}));
  std::deque<Promise<void>> turns;
  while (turns.size() <= kRounds) turns.emplace_back(even);
  const auto play = [&](std::size_t first) {
    for (std::size_t round = first; round < kRounds; round += 2) {
      turns[round].future().get();
      ++played;
      turns[round + 1].complete({});
    }
  };
  const std::array players{even.offload([&] { play(0); }), odd.offload([&] { play(1); })};
  sim.settle();
  turns[0].complete({});
  sim.settle();
  CHECK(played == kRounds);
  for (const Future<void>& player : players) player.get();
}

/// Three clients race to number their asks at one server, through delays and faults.
std::string raceOnce() {
  std::string history;
  Simulation sim;
  RpcEnv server(sim.node({.name = "server", .port = 7077}));
  server.setupEndpoint("service", [&](const Echo& message) {
    const int port = currentCall().caller().address.port;
    history +=
        message.text + ":" + std::to_string(port) + "@" + std::to_string(server.now().time_since_epoch().count());
    return message.text;
  });
  std::vector<std::unique_ptr<RpcEnv>> clients;
  std::vector<Future<void>> racers;
  for (const std::string name : {"a", "b", "c"}) {
    RpcEnv& client = *clients.emplace_back(std::make_unique<RpcEnv>(sim.node({.name = name})));
    sim.delay(name, "server", name == "c" ? 3ms : 1ms);
    racers.push_back(client.offload([name, ref = client.endpointRef(server.address(), "service")] {
      for (int round = 0; round < 10; ++round) ref.ask(Echo{name}).result();
    }));
  }
  sim.advance(9ms);
  sim.disconnect("a", "server");
  sim.cut("b", "server");
  sim.advance(5ms);
  sim.heal("b", "server");
  for (const Future<void>& racer : racers) racer.get();
  return history;
}

TEST_CASE("a race between nodes comes out the same each time") {
  const std::string first = raceOnce();
  CHECK(std::ranges::count(first, '@') >= 29);
  for (int run = 0; run < 10; ++run) CHECK(raceOnce() == first);
}

}  // namespace baton::contract::simulation
