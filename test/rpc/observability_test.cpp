#include <rpc/contract.hpp>

namespace baton::contract::observability {

constexpr std::string_view kTraceparent = "00-0123456789abcdef0123456789abcdef-00f0e0d0c0b0a090-01";

CONTRACT_CASE("an endpoint's statistics count its work and errors and times and messages") {
  Journal journal;
  Hold hold;
  Pair pair(link);
  const RpcEndpointRef ref = pair.probe("service", journal, [&](Probe& probe) {
    probe.receiveAndReply(twice);
    probe.receiveAndReply([&](Poke) { hold.enter(); });
    probe.receive([](const Note&) { throw std::runtime_error("no"); });
  });
  ref.ask(Poke{});
  hold.waitUntilEntered();
  for (int count = 0; count < 5; ++count) ref.ask(Number{});
  ref.send(Note{});
  const Future<std::string> refused = ref.ask(Echo{});
  pair.flush();
  CHECK(statsOfEndpoint(pair.server(), "service").inboxDepth == 8);
  pair.server().sleep(20ms).get();
  hold.release();
  refused.result();
  ref.askSync(Number{});

  const EndpointStats stats = statsOfEndpoint(pair.server(), "service");
  CHECK(std::set(stats.messages.begin(), stats.messages.end()) ==
        std::set<std::string>{"baton::contract::Note", "baton::contract::Number", "baton::contract::Poke"});
  CHECK(stats.inboxDepth <= 2);
  CHECK(stats.handled >= 7);
  CHECK(stats.errors == 2);
  CHECK(stats.handlerSeconds >= 0.015);
  CHECK(stats.queueSeconds >= 0.015);
}

REMOTE_CASE("a peer's statistics count bytes and pending asks and can be fetched from afar") {
  Deferred calls;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", deferTo(calls), [](const Echo&) { return pattern(300'000); });
  ref.askSync(Echo{pattern(100'000)});
  ref.ask(Number{});
  ref.bulk().ask(Number{});
  calls.waitFor(2);

  const std::vector<PeerStats> peers = pair.client().stats().peers;
  REQUIRE(peers.size() == 1);
  CHECK(peers[0].address == pair.server().address());
  CHECK(peers[0].connections == 2);
  CHECK(peers[0].pendingAsks == 2);
  CHECK(peers[0].bytesSent / 100'000 == 1);
  CHECK(peers[0].bytesReceived / 100'000 == 3);

  const RpcStats remote = pair.client().statsOf(pair.server().address()).get();
  CHECK(remote.name == "server");
  CHECK(remote.connections == 2);
  CHECK(remote.threads > 0);
  CHECK(remote.peers.at(0).bytesReceived / 100'000 == 1);
  CHECK(std::ranges::count(remote.endpoints, "service", &EndpointStats::name) == 1);
}

TEST_CASE("counters and gauges are published and gauges of one name add up") {
  RpcEnv env;
  const auto valueOf = [&](const std::string& name) {
    const std::vector<Metric> metrics = env.stats().metrics;
    const auto found = std::ranges::find(metrics, name, &Metric::name);
    return found == metrics.end() ? -1 : found->value;
  };
  env.counter("orders", "Orders taken.") += 2;
  env.counter("orders", "Orders taken.") += 3;
  auto first = env.gauge("stock", "Items in stock.", [] { return 10; });
  auto second = env.gauge("stock", "Items in stock.", [] { return 7; });
  CHECK(valueOf("orders") == 5);
  CHECK(valueOf("stock") == 17);
  first.reset();
  CHECK(valueOf("stock") == 7);
  second.reset();
  CHECK(valueOf("stock") == -1);
}

CONTRACT_CASE("the log is silent in ordinary use and goes escaped to the application's sink") {
  Pair pair(link);
  const RpcEndpointRef ref =
      pair.serve("service", twice, [](const Note& note) { throw std::runtime_error(note.padding); });
  ref.askSync(Number{});
  ref.send(Note{0, "first\nsecond \x1b[31m"});
  CHECK(mentions(pair.log.next(), {"service", "first\\nsecond \\x1b[31m"}));
  pair.destroyClient();
  pair.destroyServer();
  CHECK(pair.log.size() == 1);
}

TEST_CASE("without a sink the log goes to standard error") {
  Process server(peerCommand("serve", Link::tcp));
  RpcEnv client;
  const RpcEndpointRef ref = client.endpointRef(loopback(server.readPort()), "switch");
  ref.askSync(Poke{});
  CHECK(server.errors() == "");
  ref.send(Note{});
  ref.askSync(Poke{});
  CHECK(mentions(server.errors(), {"switch", "Note"}));
}

std::string traceSeen(Echo /*message*/) {
  const std::optional<TraceContext> trace = currentCall().trace();
  return trace ? trace->toString() : "none";
}

CONTRACT_CASE("a trace context passes through nested asks and coroutines but not detached ones") {
  Pair pair(link);
  RpcEnv other(pair.config(0));
  RpcEnv& far = link == Link::local ? pair.server() : other;
  far.setupEndpoint("far", traceSeen);
  const RpcEndpointRef next = pair.server().endpointRef(far.address(), "far");
  const RpcEndpointRef ref = pair.serve("service", [&next](Echo message) -> Task<std::string> {
    const std::string first = next.askSync(message);
    const std::string detached = co_await next.ask(message, {.detached = true});
    const std::string resumed = co_await next.ask(message);
    co_return first + " " + detached + " " + resumed;
  });
  const std::string text(kTraceparent);
  CHECK(ref.askSync(Echo{}, {.trace = TraceContext::parse(text).value()}) == text + " none " + text);
  CHECK(ref.askSync(Echo{}) == "none none none");
}

TEST_CASE("only a well-formed traceparent is read") {
  const std::string good(kTraceparent);
  CHECK(TraceContext::parse(good).value().toString() == good);
  CHECK(TraceContext::parse("01" + good.substr(2) + "-future").value().toString() == good);
  const auto with = [&](std::size_t at, const std::string& text) {
    return std::string(good).replace(at, text.size(), text);
  };
  for (const std::string& bad : {std::string(), good + "-", good.substr(0, 54), with(0, "ff"), with(13, "A"),
                                 with(35, "_"), with(3, std::string(32, '0')), with(36, std::string(16, '0'))}) {
    CHECK(fails(TraceContext::parse(bad), ErrorCode::invalidArgument, {"traceparent"}));
  }
}

}  // namespace baton::contract::observability
