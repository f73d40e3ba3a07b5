#include <rpc/contract.hpp>

namespace baton::contract::deadlines {

/// A handler that keeps each Number, and opens `gaveUp` when its caller does.
auto watchForCancel(Deferred& calls, Gate& gaveUp) {
  return [&](Number, RpcCallContext<int> call) {
    call.onCancel([&] { gaveUp.open(); });
    calls.push(std::move(call));
  };
}

int secondsLeft(Number /*number*/) { return static_cast<int>(std::min(currentCall().timeLeft().seconds(), 1e9)); }

CONTRACT_CASE("an unanswered ask times out and says where and after how long") {
  Deferred calls;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls), echo);
  ref.askSync(Echo{});

  const TimePoint start = pair.client().now();
  const Future<int> reply = ref.ask(Number{}, {.timeout = 40ms});
  CHECK(fails(reply.result(), ErrorCode::timeout, {"Number", ref.uri(), "40ms"}));
  CHECK(pair.client().now() - start >= 40ms);

  CHECK(ref.askSync(Echo{"before"}) == "before");
  for (const RpcCallContext<int>& late : calls.all()) late.reply(1);
  CHECK(ref.askSync(Echo{"after"}) == "after");
  CHECK(fails(reply.result(), ErrorCode::timeout));
}

CONTRACT_CASE("a short timeout set after a long one fires though nobody waits for it") {
  Deferred calls;
  Events<Result<int>> outcomes;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls));
  const Future<int> patient = ref.ask(Number{}, {.timeout = 1h});
  calls.next();
  ref.ask(Number{}, {.timeout = 10ms}).onComplete([&](const Result<int>& outcome) { outcomes.push(outcome); });
  CHECK(fails(outcomes.next(), ErrorCode::timeout));
  CHECK(!patient.isReady());
}

CONTRACT_CASE("a waiter times out while the handler that it asked is blocked") {
  Hold hold;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", [&](Poke) { hold.enter(); });
  pair.flush();
  CHECK(fails([&] { ref.askSync(Poke{}, {.timeout = 30ms}); }, ErrorCode::timeout));
  hold.release();
}

CONTRACT_CASE("a deadline travels as the time left and the largest does not overflow") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", secondsLeft);
  const int left = ref.askSync(Number{}, {.timeout = 1h});
  CHECK(left <= 3600);
  CHECK(left > 3500);
  CHECK(ref.askSync(Number{}) <= kPatience.count());
  CHECK(ref.askSync(Number{}, {.timeout = std::chrono::hours::max()}) == 1'000'000'000);
  CHECK(ref.askSync(Number{}, {.timeout = std::chrono::nanoseconds::max()}) == 1'000'000'000);
  CHECK(ref.askSync(Number{}, {.timeout = std::chrono::years(280)}) == 1'000'000'000);
  CHECK(fails(ref.ask(Number{}, {.timeout = -1s}).result(), ErrorCode::timeout));
}

TEST_CASE("a step of the wall clock moves no deadline") {
  const Outcome outcome = runProgram(peerCommand("step-wall-clock", Link::tcp));
  CHECK(outcome.out == "answered\n24 hours\ntimeout\n");
}

CONTRACT_CASE("a cancel ends the ask and reaches the handler") {
  Deferred calls;
  Gate gaveUp;
  Pair pair(link);
  const Future<int> reply = pair.serve("service", watchForCancel(calls, gaveUp)).ask(Number{});
  const RpcCallContext<int> call = calls.next();
  CHECK(!call.cancelled());

  const std::jthread canceller([&] { reply.cancel(); });
  CHECK(fails(reply.result(), ErrorCode::cancelled, {"service"}));
  gaveUp.wait();
  CHECK(call.cancelled());
}

CONTRACT_CASE("a timeout reaches the handler as a cancel") {
  Deferred calls;
  Gate gaveUp;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", watchForCancel(calls, gaveUp));
  // On a busy machine a short deadline may pass before the handler runs.
  for (auto timeout = 20ms; calls.size() == 0 && timeout < kPatience; timeout *= 2) {
    CHECK(fails(ref.ask(Number{}, {.timeout = timeout}).result(), ErrorCode::timeout));
  }
  gaveUp.wait();
  CHECK(calls.next().cancelled());
}

REMOTE_CASE("a caller that goes away reaches the handler as a cancel") {
  Deferred calls;
  Gate gaveUp;
  Pair pair(link);
  pair.serve("service", watchForCancel(calls, gaveUp)).ask(Number{}, {.timeout = 1h});
  const RpcCallContext<int> call = calls.next();
  pair.destroyClient();
  gaveUp.wait();
  CHECK(call.cancelled());
  call.reply(1);
}

CONTRACT_CASE("a handler that is still running sees the cancel") {
  Hold hold;
  Events<bool> cancelled;
  Pair pair(link);
  const Future<void> reply = pair.serve("service",
                                        [&](Poke) {
                                          hold.enter();
                                          cancelled.push(currentCall().cancelled());
                                        })
                                 .ask(Poke{});
  hold.waitUntilEntered();
  reply.cancel();
  pair.flush();
  hold.release();
  CHECK(cancelled.next());
}

CONTRACT_CASE("an ask that expired or was cancelled in the Inbox is not run") {
  Hold hold;
  Events<int> ran;
  Pair pair(link);
  const auto record = [&](Number number) {
    ran.push(number.value);
    return 0;
  };
  const RpcEndpointRef ref = pair.serve("service", record, [&](Poke) { hold.enter(); });
  ref.ask(Poke{});
  hold.waitUntilEntered();

  const Future<int> expired = ref.ask(Number{1}, {.timeout = 20ms});
  const Future<int> cancelled = ref.ask(Number{2});
  const Future<int> wanted = ref.ask(Number{3});
  cancelled.cancel();
  CHECK(fails(expired.result(), ErrorCode::timeout));
  pair.flush();
  pair.server().sleep(20ms).get();  // The server's deadline began when the ask arrived.
  hold.release();
  wanted.get();
  CHECK(ran.all() == std::vector{3});
}

CONTRACT_CASE("a handler's asks inherit its deadline until it has answered") {
  enum Form : std::uint8_t { plain, ownTimeout, detached, afterAnswer, fromTimer, fromCallback };
  Journal journal;
  Events<int> left;
  Pair pair(link);
  RpcEnv far(pair.config(0));
  far.setupEndpoint("far", secondsLeft);
  const RpcEndpointRef next =
      link == Link::local ? pair.serve("far", secondsLeft) : pair.server().endpointRef(far.address(), "far");
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.receiveAndReply([&](Number form, const RpcCallContext<int>& call) {
      const auto askOn = [&, call](const AskOptions& options = {}) {
        left.push(next.askSync(Number{}, options));
        call.reply(0);
      };
      if (form.value == afterAnswer) call.reply(0);
      if (form.value == plain || form.value == afterAnswer) askOn();
      if (form.value == ownTimeout) askOn({.timeout = 570min});
      if (form.value == detached) askOn({.detached = true});
      if (form.value == fromTimer) probe.after(0s, askOn);
      if (form.value == fromCallback) next.ask(Number{}).onComplete([askOn](const Result<int>&) { askOn(); });
    });
  });
  const auto hoursInherited = [&](Form form) {
    ref.askSync(Number{form}, {.timeout = 150min});
    return left.next() / 3600;
  };

  CHECK(hoursInherited(plain) == 2);
  CHECK(hoursInherited(fromCallback) == 2);
  CHECK(hoursInherited(ownTimeout) == 9);
  CHECK(hoursInherited(detached) == 0);
  CHECK(hoursInherited(afterAnswer) == 0);
  CHECK(hoursInherited(fromTimer) == 0);
}

CONTRACT_CASE("a cancel passes through nested asks but not detached ones") {
  Deferred inherited;
  Deferred detached;
  Gate gaveUp;
  Pair pair(link);
  RpcEnv other(pair.config(0));
  RpcEnv& far = link == Link::local ? pair.server() : other;
  far.setupEndpoint("inherited", watchForCancel(inherited, gaveUp));
  far.setupEndpoint("detached", deferTo(detached));
  const RpcEndpointRef next = pair.server().endpointRef(far.address(), "inherited");
  const RpcEndpointRef aside = pair.server().endpointRef(far.address(), "detached");
  const RpcEndpointRef ref = pair.serve(
      "service",
      [&next, &aside](Number number) -> Task<int> {
        aside.ask(number, {.detached = true});
        co_return co_await next.ask(number, {.timeout = 1h});
      },
      echo);

  const Future<int> reply = ref.ask(Number{});
  inherited.waitFor(1);
  reply.cancel();
  gaveUp.wait();
  CHECK(inherited.next().cancelled());
  pair.server().ping(far.address()).get();
  CHECK(!detached.next().cancelled());
  CHECK(ref.askSync(Echo{"alive"}) == "alive");
}

CONTRACT_CASE("a cancel frees a handler that is blocked in a nested ask") {
  Deferred calls;
  Events<Result<int>> nested;
  Pair pair(link);
  const RpcEndpointRef next = pair.server().setupEndpoint("next", deferTo(calls));
  const RpcEndpointRef ref = pair.serve("service", [&, next](Poke) {
    nested.push(next.ask(Number{}).result());
    nested.push(next.ask(Number{}).result());
  });
  const Future<void> reply = ref.ask(Poke{}, {.timeout = 1h});
  calls.waitFor(1);
  reply.cancel();
  CHECK(fails(nested.next(), ErrorCode::cancelled));
  CHECK(fails(nested.next(), ErrorCode::cancelled));
}

}  // namespace baton::contract::deadlines
