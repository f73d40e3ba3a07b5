#include <baton/testkit/simulation.hpp>
#include <rpc/contract.hpp>

namespace baton::contract::endpoints {

using Lines = std::vector<std::string>;

CONTRACT_CASE("onStart runs first and onStop last and once each") {
  Journal journal;
  Hold starting;
  Pair pair(link);
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.atStart = [&] {
      starting.enter();
      journal.life.push("started");
    };
    probe.receive([&](const Note& note) { journal.life.push(note.padding); });
  });
  pair.flush();  // Connects, so that the next one cannot leave ahead of the sends.
  ref.send(Note{0, "first"});
  ref.send(Note{0, "second"});
  pair.flush();
  const RpcEndpointRef own = pair.server().endpointRef(pair.server().address(), "service");
  pair.server().stop(own);
  pair.server().stop(own);
  starting.release();

  journal.life.waitFor(5);
  CHECK(fails(ref.ask(Number{}).result(), ErrorCode::notFound, {"service"}));
  pair.destroyServer();
  CHECK(journal.life.all() == Lines{"start", "started", "first", "second", "stop"});
}

CONTRACT_CASE("a name is taken until its endpoint stops and then old refs reach the next") {
  Pair pair(link);
  const RpcEndpointRef first = pair.server().setupEndpoint("service", twice);
  const RpcEndpointRef ref = pair.ref("service");
  CHECK(fails([&] { return pair.serve("service", echo); }, ErrorCode::alreadyExists, {"service"}));
  CHECK(ref.askSync(Number{1}) == 2);

  pair.server().stop(first);
  pair.serve("service", echo);
  CHECK(ref.askSync(Echo{"new"}) == "new");
  CHECK(fails(ref.ask(Number{1}).result(), ErrorCode::badMessage));
}

CONTRACT_CASE("100 asks behind a held handler each end once when the endpoint stops") {
  Journal journal;
  Hold hold;
  Events<Result<int>> outcomes;
  {
    Pair pair(link);
    const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
      probe.receiveAndReply(twice);
      probe.receive([&](const Note&) {
        hold.enter();
        probe.stop();
      });
    });
    ref.send(Note{});
    hold.waitUntilEntered();
    for (int count = 0; count < 100; ++count) {
      ref.ask(Number{1}, {.timeout = 1h}).onComplete([&](const Result<int>& outcome) { outcomes.push(outcome); });
    }
    hold.release();
    for (const Result<int>& outcome : outcomes.waitFor(100)) {
      CHECK((outcome.value_or(0) == 2 || fails(outcome, ErrorCode::notFound)));
    }
  }
  CHECK(outcomes.size() == 100);
}

TEST_CASE("an endpoint that stops between reading and delivery leaves no sender waiting") {
  Function<void()> atLog;
  Simulation sim;
  RpcEnv server(sim.node({.port = 7077, .logger = {.sink = [&](LogLevel, std::string_view) { atLog(); }}}));
  RpcEnv client(sim.node({.name = "client"}));
  atLog = [&server, own = server.setupEndpoint("service", twice, [](const Note&) {})] { server.stop(own); };
  const RpcEndpointRef ref = client.setupEndpointRef(server.address(), "service");

  // These come in one read.
  const Future<int> reply = ref.ask(Number{1});
  ref.send(Note{0, std::string(64 << 10, 'x')});             // It stays behind, and asks for a larger window.
  client.endpointRef(ref.address(), "nobody").send(Note{});  // It is logged as soon as it is read.
  CHECK(fails(reply.result(), ErrorCode::notFound));
  CHECK(fails(ref.ask(Number{}).result(), ErrorCode::notFound));
}

CONTRACT_CASE("an endpoint that stops fails the asks that it had put off") {
  Journal journal;
  Gate destroyed;
  Pair pair(link);
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.receiveAndReply([kept = std::vector<RpcCallContext<int>>()](Number, RpcCallContext<int> call) mutable {
      kept.push_back(std::move(call));
    });
    probe.receiveAndReply([&](Echo) -> Task<std::string> {
      const std::shared_ptr<Gate> local(&destroyed, [](Gate* gate) { gate->open(); });
      co_await probe.rpcEnv().sleep(1h);
      co_return "woke";
    });
    probe.receiveAndReply([&](Poke) { probe.stop(); });
  });
  const Future<int> deferred = ref.ask(Number{}, {.timeout = 1h});
  const Future<std::string> suspended = ref.ask(Echo{}, {.timeout = 1h});
  ref.askSync(Poke{});
  CHECK(fails(deferred.result(), ErrorCode::stopped, {"service"}));
  CHECK(fails(suspended.result(), ErrorCode::stopped, {"service"}));
  destroyed.wait();
}

CONTRACT_CASE("handlers and callbacks and timers and coroutines run one at a time") {
  constexpr int kRounds = 200;
  Journal journal;
  std::atomic<int> inside = 0;
  std::atomic<int> overlaps = 0;
  int pieces = 0;  // Not atomic, so that ThreadSanitizer checks the hand-over too.
  Events<int> done;
  const auto piece = [&] {
    if (++inside > 1) ++overlaps;
    std::this_thread::yield();
    --inside;
    done.push(++pieces);
  };
  Pair pair(link);
  const RpcEndpointRef helper = pair.client().setupEndpoint("helper", twice);
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.receiveAndReply([&](Introduce message) -> Task<RpcEndpointRef> {
      piece();
      probe.after(0s, piece);
      probe.rpcEnv().offload([] {}).onComplete([&](const Result<void>&) { piece(); });
      co_await message.ref.ask(Number{});
      piece();
      co_return message.ref;
    });
  });
  const auto flood = [&](const RpcEndpointRef& lane) {
    for (int round = 0; round < kRounds / 2; ++round) lane.ask(Introduce{helper});
  };
  const std::jthread other(flood, ref.bulk());
  flood(ref);
  CHECK(done.waitFor(4 * kRounds).back() == 4 * kRounds);
  CHECK(overlaps == 0);
}

CONTRACT_CASE("a concurrent endpoint runs handlers at once up to its limit") {
  Journal journal;
  Hold hold;
  std::atomic<int> entered = 0;
  Pair pair(link);
  const auto declare = [&](Probe& probe) {
    probe.receiveAndReply([&](Poke) {
      ++entered;
      hold.enter();
    });
  };
  const RpcEndpointRef ref =
      pair.probe("service", journal, declare, {.threading = Threading::concurrent, .maxConcurrency = 8});
  std::vector<Future<void>> replies(20);
  for (Future<void>& reply : replies) reply = ref.ask(Poke{});
  hold.waitUntilEntered(8);
  pair.flush();
  pair.server().stop(pair.server().endpointRef(pair.server().address(), "service"));
  CHECK(entered == 8);
  CHECK(journal.life.all() == Lines{"start"});

  hold.release();
  for (const Future<void>& reply : replies) CHECK(succeeds(reply.result()));
  CHECK(journal.life.waitFor(2) == Lines{"start", "stop"});
}

CONTRACT_CASE("a concurrent endpoint takes no message before onStart has ended") {
  Journal journal;
  Hold starting;
  Pair pair(link);
  const auto declare = [&](Probe& probe) {
    probe.atStart = [&] {
      starting.enter();
      journal.life.push("started");
    };
    probe.receiveAndReply([&](Poke) { journal.life.push("poked"); });
  };
  const RpcEndpointRef ref = pair.probe("service", journal, declare, {.threading = Threading::concurrent});
  const Future<void> reply = ref.ask(Poke{});
  starting.waitUntilEntered();
  pair.flush();
  pair.server().sleep(10ms).get();
  starting.release();
  reply.get();
  CHECK(journal.life.all() == Lines{"start", "started", "poked"});
}

TEST_CASE("callbacks and timers and Tasks never run inline") {
  Journal journal;
  RpcEnv env;
  startProbe(env, "service", journal, [&](Probe& probe) {
    const Future<void> finished = env.offload([] {});
    finished.get();
    finished.onComplete([&](const Result<void>&) { journal.life.push("later"); });
    probe.after(0s, [&] { journal.life.push("later"); });
    probe.spawn([&]() -> Task<> {
      journal.life.push("later");
      co_return;
    });
    env.sleep(5ms).get();
    journal.life.push("started");
  });
  CHECK(journal.life.waitFor(5) == Lines{"start", "started", "later", "later", "later"});
}

TEST_CASE("callbacks and timers and Tasks never run after onStop") {
  Journal journal;
  {
    RpcEnv env;
    const Promise<void> promise(env);
    startProbe(env, "service", journal, [&](Probe& probe) {
      promise.future().onComplete([&](const Result<void>&) { journal.life.push("callback"); });
      probe.spawn([&]() -> Task<> {
        co_await promise.future();
        journal.life.push("task");
      });
      probe.atStop = [&] {
        probe.after(0s, [&] { journal.life.push("timer"); });
        probe.every(1ms, [&] { journal.life.push("tick"); });
      };
      probe.stop();
    });
    journal.life.waitFor(2);
    promise.complete({});
    env.sleep(5ms).get();
  }
  CHECK(journal.life.all() == Lines{"start", "stop"});
}

TEST_CASE("what onStart or a timer or a callback or a Task throws reaches onError") {
  Journal journal;
  RpcEnv env;
  const RpcEndpointRef ref = startProbe(env, "service", journal, [&](Probe& probe) {
    probe.after(0s, [] { throw std::runtime_error("timer"); });
    env.offload([] {}).onComplete([](const Result<void>&) { throw std::runtime_error("callback"); });
    probe.spawn([&]() -> Task<> {
      co_await env.sleep(0s);
      throw std::runtime_error("task");
    });
    probe.atStop = [] { throw std::runtime_error("stop"); };
    throw std::runtime_error("start");
  });
  std::string all;
  for (const Error& error : journal.errors.waitFor(4)) all += error.what();
  CHECK(mentions(all, {"start", "timer", "callback", "task"}));
  CHECK(succeeds(ref.ask(Poke{}).result()));
  env.stop(ref);
  CHECK(mentions(journal.errors.waitFor(5).back().what(), {"stop"}));
}

TEST_CASE("a repeating timer ticks until it cancels itself") {
  Journal journal;
  Events<int> ticks;
  Cancellable timer;
  RpcEnv env;
  startProbe(env, "service", journal, [&](Probe& probe) {
    timer = probe.every(1ms, [&] {
      ticks.push(0);
      if (ticks.size() < 3) return;
      timer.cancel();
      probe.after(10ms, [&] { probe.stop(); });
    });
  });
  journal.life.waitFor(2);
  CHECK(ticks.size() == 3);
}

CONTRACT_CASE("a coroutine lets its endpoint take other messages while it awaits") {
  Deferred calls;
  Pair pair(link);
  const RpcEndpointRef next = pair.server().setupEndpoint("next", deferTo(calls));
  const auto relay = [next](Number number) -> Task<int> {
    const int first = co_await next.ask(number);
    try {
      co_await next.ask(number);
    } catch (const Error& error) {
      throw std::runtime_error(std::to_string(first) + " and then " + std::string(toString(error.code())));
    }
    co_return first;
  };
  const RpcEndpointRef ref = pair.serve("service", relay, echo);

  const Future<int> reply = ref.ask(Number{});
  const RpcCallContext<int> first = calls.next();
  CHECK(ref.askSync(Echo{"meanwhile"}) == "meanwhile");
  first.reply(5);
  calls.next().sendFailure(Error(ErrorCode::corrupt, "no"));
  CHECK(fails(reply.result(), ErrorCode::remote, {"5 and then corrupt"}));
}

Task<int> atOnce(int value) { co_return value; }

Task<long> sumOfReplies(RpcEndpointRef ref, int count) {
  long sum = 0;
  for (int value = 0; value < count; ++value) {
    const int same = co_await atOnce(value);
    if (value >= 10) continue;
    auto text = ref.ask(Echo{std::string(100, 'x')});
    const std::string echoed = co_await text;
    const int doubled = co_await ref.ask(Number{same});
    sum += doubled + std::ssize(echoed);
  }
  co_return sum;
}

CONTRACT_CASE("a Task runs from main or on the RpcEnv and many awaits leave the stack flat") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", twice, echo);
  CHECK(run(sumOfReplies(ref, 100'000)) == 1090);
  CHECK(pair.client().spawn(sumOfReplies(ref, 10)).get() == 1090);
  CHECK(fails([&] { return run(sumOfReplies(pair.ref("nobody"), 1)); }, ErrorCode::notFound));
}

}  // namespace baton::contract::endpoints
