#include <rpc/contract.hpp>

namespace baton::contract::calls {

CONTRACT_CASE("an ask is answered and a send is delivered") {
  Events<int> notes;
  Pair pair(link);
  pair.serve("service", echo, [&](const Note& note) { notes.push(note.number); }, [&](Poke) { notes.push(-1); });
  const RpcEndpointRef ref = pair.client().setupEndpointRef(pair.server().address(), "service");

  CHECK(ref.askSync(Echo{"neo"}) == "neo");
  CHECK(ref.ask(Echo{"trinity"}).get() == "trinity");
  ref.send(Note{7});
  CHECK(notes.next() == 7);
  ref.askSync(Poke{});
  CHECK(notes.all() == std::vector{7, -1});
}

CONTRACT_CASE("an endpoint that does not exist is notFound by name") {
  Pair pair(link);
  const auto lookUp = [&] { return pair.client().setupEndpointRef(pair.server().address(), "nobody"); };
  CHECK(fails(lookUp, ErrorCode::notFound, {"nobody"}));
  CHECK(fails(pair.ref("nobody").ask(Number{}).result(), ErrorCode::notFound, {"nobody", "Number"}));
  CHECK(pair.serve("nobody", twice).askSync(Number{2}) == 4);
}

CONTRACT_CASE("a message without a handler is badMessage for an ask and onError for a send") {
  Journal journal;
  Pair pair(link);
  const RpcEndpointRef ref = pair.probe("service", journal, [](Probe& probe) { probe.receiveAndReply(twice); });

  ref.send(Note{});
  CHECK(fails(journal.errors.next(), ErrorCode::badMessage, {"Note"}));
  CHECK(fails(ref.ask(Echo{}).result(), ErrorCode::badMessage, {"Echo", "service"}));
  CHECK(ref.askSync(Number{1}) == 2);
}

CONTRACT_CASE("a handler that throws fails its ask as remote and goes on serving") {
  Journal journal;
  Pair pair(link);
  const RpcEndpointRef ref = pair.probe("service", journal, [](Probe& probe) {
    probe.receiveAndReply([](Number number) {
      if (number.value == 0) throw std::runtime_error("out of tea");
      if (number.value == 1) throw std::bad_alloc();
      if (number.value == 2) throw 42;
      if (number.value == 3) throw Error(ErrorCode::unreachable, "some other peer");
      return number.value;
    });
    probe.receive([](const Note&) { throw std::runtime_error("out of milk"); });
  });

  CHECK(fails(ref.ask(Number{0}).result(), ErrorCode::remote, {"out of tea", "service", "Number"}));
  CHECK(fails(ref.ask(Number{1}).result(), ErrorCode::remote, {"bad_alloc"}));
  CHECK(fails(ref.ask(Number{2}).result(), ErrorCode::remote));
  CHECK(fails(ref.ask(Number{3}).result(), ErrorCode::remote, {"some other peer"}));
  ref.send(Note{});
  CHECK(ref.askSync(Number{4}) == 4);
  const std::vector<Error> errors = journal.errors.waitFor(5);
  CHECK(errors.size() == 5);
  CHECK(mentions(errors.front().what(), {"out of tea"}));
  CHECK(mentions(errors.back().what(), {"out of milk"}));
}

CONTRACT_CASE("a deferred reply may come from any thread and the first answer wins") {
  Deferred calls;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls), echo);
  const Future<int> first = ref.ask(Number{});
  const Future<int> second = ref.ask(Number{});
  const Future<int> third = ref.ask(Number{});
  const std::vector<RpcCallContext<int>> contexts = calls.waitFor(3);

  contexts[2].sendFailure(Error(ErrorCode::corrupt, "bad sum"));
  CHECK(fails(third.result(), ErrorCode::corrupt, {"bad sum"}));
  contexts[1].sendFailure(std::runtime_error("no luck"));
  contexts[1].reply(5);
  CHECK(fails(second.result(), ErrorCode::remote, {"no luck"}));
  CHECK(!first.isReady());
  contexts[0].reply(1);
  contexts[0].reply(2);
  CHECK(first.get() == 1);
  CHECK(ref.askSync(Echo{"still"}) == "still");
}

CONTRACT_CASE("a call context that is dropped fails its ask at once") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", [](Number number, const RpcCallContext<int>&) {
    if (number.value == 1) throw std::runtime_error("tripped");
  });
  CHECK(fails(ref.ask(Number{0}, {.timeout = 1h}).result(), ErrorCode::remote, {"service"}));
  CHECK(fails(ref.ask(Number{1}, {.timeout = 1h}).result(), ErrorCode::remote, {"tripped"}));
}

CONTRACT_CASE("a Future may be observed and waited on and copied") {
  const std::string text = pattern(100);
  Events<std::string> seen;
  Pair pair(link);
  const Future<std::string> reply = pair.serve("service", echo).ask(Echo{text});
  const auto observe = [&](const Result<std::string>& result) { seen.push(result.value_or("failed")); };

  reply.onComplete(observe);
  const std::jthread other([&, copy = reply]() mutable { seen.push(std::move(copy).get()); });
  CHECK(reply.get() == text);
  reply.onComplete(observe);
  CHECK(seen.waitFor(3) == std::vector(3, text));
  CHECK(reply.result().value() == text);
}

CONTRACT_CASE("a Future that nobody waits on still completes") {
  Events<int> replies;
  Events<bool> cancelled;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", twice, [&](Poke) { cancelled.push(currentCall().cancelled()); });

  ref.ask(Poke{});
  CHECK(!cancelled.next());
  for (int round = 0; round < 20; ++round) {
    CHECK(ref.askSync(Number{round}) == 2 * round);
    ref.ask(Number{round}).onComplete([&](const Result<int>& result) { replies.push(result.value_or(-1)); });
    CHECK(replies.next() == 2 * round);
  }
}

CONTRACT_CASE("then chains values and Futures and an Error skips it") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", twice);
  const auto again = [&](int value) { return ref.ask(Number{value}); };
  const auto throwing = [](int) -> int { throw std::runtime_error("midway"); };

  CHECK(ref.ask(Number{1}).then(again).then(again).then([](int value) { return value + 1; }).get() == 9);
  CHECK(fails(pair.ref("nobody").ask(Number{}).then(throwing).result(), ErrorCode::notFound));
  CHECK(fails(ref.ask(Number{}).then(throwing).then(again).result(), ErrorCode::remote, {"midway"}));
}

/// Asks `count` times in a row, and then gives what `last` does.
Future<int> askInALoop(const RpcEndpointRef& ref, int count, const Future<int>& last, Gate& reachedLast) {
  if (count > 0)
    return ref.ask(Number{}).then([&, count](int) { return askInALoop(ref, count - 1, last, reachedLast); });
  reachedLast.open();
  return last;
}

TEST_CASE("a loop made with then is completed or cancelled however long it is" * doctest::test_suite("slow")) {
  for (const bool cancels : {false, true}) {
    Gate reachedLast;
    RpcEnv env;
    const RpcEndpointRef ref = env.setupEndpoint("service", twice);
    const Promise<int> promise(env);
    const Future<int> last = promise.future();
    const Future<int> loop = askInALoop(ref, 100'000, last, reachedLast);
    reachedLast.wait();
    cancels ? loop.cancel() : promise.complete(7);
    CHECK((cancels ? fails(loop.result(), ErrorCode::cancelled).holds : loop.get() == 7));
  }
}

CONTRACT_CASE("whenAll gives every outcome in the order asked") {
  Deferred calls;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls));
  const auto all = whenAll(std::vector{ref.ask(Number{}), pair.ref("nobody").ask(Number{}), ref.ask(Number{})});
  const auto contexts = calls.waitFor(2);
  contexts[1].reply(30);
  contexts[0].reply(10);

  REQUIRE(all.get().size() == 3);
  CHECK(all.get()[0].value() == 10);
  CHECK(fails(all.get()[1], ErrorCode::notFound));
  CHECK(all.get()[2].value() == 30);
  CHECK(whenAll(std::vector<Future<int>>{}).get().empty());

  const auto abandoned = whenAll(std::vector{ref.ask(Number{})});
  abandoned.cancel();
  CHECK(fails(abandoned.get()[0], ErrorCode::cancelled));
}

CONTRACT_CASE("each ask ends once when its reply races with a cancel and a timeout") {
  constexpr int kAsks = 2000;
  Events<int> ended;
  std::atomic<int> wrong = 0;
  Events<Future<int>> asked;
  {
    Pair pair(link);
    const RpcEndpointRef ref = pair.serve("service", twice);
    const std::jthread canceller([&] {
      for (int number = 0; number < kAsks; number += 2) asked.next().cancel();
    });
    for (int number = 0; number < kAsks; ++number) {
      const Future<int> reply = ref.ask(Number{number}, {.timeout = number % 3 == 0 ? number * 1us : 30s});
      reply.onComplete([&, number](const Result<int>& result) {
        const bool gaveUp = fails(result, ErrorCode::cancelled) || fails(result, ErrorCode::timeout) ||
                            fails(result, ErrorCode::overloaded);
        if (result ? *result != 2 * number : !gaveUp || number % 6 == 1) ++wrong;
        ended.push(number);
      });
      if (number % 2 == 0) asked.push(reply);
    }
    ended.waitFor(kAsks);
    CHECK(total(pair.client(), &PeerStats::pendingAsks) == 0);
  }
  std::vector<int> numbers = ended.all();
  std::ranges::sort(numbers);
  CHECK(numbers == firstNumbers(kAsks));
  CHECK(wrong == 0);
}

CONTRACT_CASE("10000 sends and asks of mixed sizes arrive in order") {
  constexpr int kMessages = 10'000;
  Events<int> seen;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve(
      "service", [&](const Note& note) { seen.push(note.number); },
      [&](Number number) {
        seen.push(number.value);
        return number.value;
      });
  const RpcEndpointRef sameEndpoint = pair.ref("service");

  std::vector<Future<int>> replies;
  for (int number = 0; number < kMessages; ++number) {
    if (number % 3 == 0) {
      replies.push_back(ref.ask(Number{number}));
    } else {
      (number % 5 == 0 ? sameEndpoint : ref).send(Note{number, std::string(number % 1000 == 1 ? 300'000 : 3, 'x')});
    }
  }
  CHECK(seen.waitFor(kMessages) == firstNumbers(kMessages));
  int expected = 0;
  CHECK(std::ranges::all_of(replies, [&](const Future<int>& reply) { return reply.get() == 3 * expected++; }));
}

CONTRACT_CASE("threads that share a ref each keep their order and get their own replies") {
  constexpr int kThreads = 8;
  constexpr int kEach = 300;
  std::array<std::vector<int>, kThreads> seen;
  std::atomic<int> wrong = 0;
  Pair pair(link);
  const RpcEndpointRef ref =
      pair.serve("service", twice, [&](const Note& note) { seen[note.number / kEach].push_back(note.number % kEach); });
  {
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        const RpcEndpointRef lane = ref.lane(thread % 3 == 2 ? 1 : 0);
        for (int number = thread * kEach; number < (thread + 1) * kEach; ++number) {
          lane.send(Note{number});
          if (number % 2 == 1 && lane.ask(Number{number}).result().value_or(-1) != 2 * number) ++wrong;
        }
      });
    }
  }
  CHECK(wrong == 0);
  for (const std::vector<int>& ofThread : seen) CHECK(ofThread == firstNumbers(kEach));
}

TEST_CASE("an empty ref or Future is an error and not a crash") {
  const RpcEndpointRef empty;
  CHECK(!empty);
  CHECK(fails([&] { empty.send(Note{}); }, ErrorCode::invalidArgument));
  CHECK(fails([&] { return empty.askSync(Number{}); }, ErrorCode::invalidArgument));
  CHECK(fails([] { return Future<int>().get(); }, ErrorCode::invalidArgument));
  CHECK(fails([] { return currentCall(); }, ErrorCode::invalidArgument));
}

TEST_CASE("offload and sleep and Promise give Futures like any other") {
  RpcEnv env;
  CHECK(env.offload([] { return std::this_thread::get_id(); }).get() != std::this_thread::get_id());
  CHECK(fails(env.offload([] { throw Error(ErrorCode::io, "disk"); }).result(), ErrorCode::io, {"disk"}));

  const TimePoint start = env.now();
  env.sleep(5ms).get();
  CHECK(env.now() - start >= 5ms);
  const Future<void> nap = env.sleep(1h);
  nap.cancel();
  CHECK(fails(nap.result(), ErrorCode::cancelled));

  const Future<int> broken = Promise<int>(env).future();
  CHECK(fails(broken.result(), ErrorCode::stopped));
}

}  // namespace baton::contract::calls
