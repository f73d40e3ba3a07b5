#include <baton/transport/network.hpp>
#include <rpc/contract.hpp>
#include <support/socket.hpp>

#include <unordered_set>

namespace baton::contract::refs {

RpcEndpointRef giveBack(Introduce message) { return std::move(message.ref); }

CONTRACT_CASE("a ref in a message is called back even if its RpcEnv does not listen") {
  Events<RpcEndpointRef> known;
  Pair pair(link);
  const RpcEndpointRef mine = pair.client().setupEndpoint("mine", twice);
  const RpcEndpointRef service = pair.serve("service", [&](const Introduce& message) {
    known.push(message.ref);
    return message.ref.askSync(Number{21}) == 42 ? message.ref : RpcEndpointRef();
  });

  const RpcEndpointRef returned = service.askSync(Introduce{mine});
  CHECK(returned == mine);
  CHECK(returned.askSync(Number{1}) == 2);
  const RpcEndpointRef held = known.next();
  CHECK(held.askSync(Number{2}) == 4);
  CHECK(held.bulk().askSync(Number{3}) == 6);
  CHECK(held.name() == "mine");
  CHECK(!pair.serve("mirror", giveBack).askSync(Introduce{}));

  pair.destroyClient();
  CHECK(!held.ask(Number{}, {.timeout = 1h}).result());
}

REMOTE_CASE("refs of two clients with one name stay apart") {
  Events<RpcEndpointRef> known;
  Pair pair(link);
  RpcEnv other(pair.config());
  const RpcEndpointRef service = pair.serve("service", [&](const Introduce& message) {
    known.push(message.ref);
    return message.ref;
  });
  service.askSync(Introduce{pair.client().setupEndpoint("worker", twice)});
  const RpcEndpointRef second = other.setupEndpoint("worker", [](Number) { return -1; });
  other.endpointRef(service.address(), "service").askSync(Introduce{second});

  const std::vector<RpcEndpointRef> workers = known.all();
  CHECK(workers[0] != workers[1]);
  CHECK(workers[0].askSync(Number{1}) == 2);
  CHECK(workers[1].askSync(Number{1}) == -1);
}

REMOTE_CASE("a ref passed on to a third RpcEnv reaches its endpoint directly") {
  Pair pair(link);
  RpcEnv third(pair.config(0));
  third.setupEndpoint("far", twice);
  RpcEndpointRef far = pair.server().setupEndpointRef(third.address(), "far");
  const RpcEndpointRef learned = pair.serve("guide", [far](const Introduce&) { return far; }).askSync(Introduce{});
  pair.destroyServer();
  CHECK(learned.address() == third.address());
  CHECK(learned.askSync(Number{4}) == 8);
}

CONTRACT_CASE("refs compare and hash by name and place and print as URIs") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("a", twice);
  const std::string uri = "baton://a@" + pair.server().address().toString();
  CHECK(ref.uri() == uri);
  CHECK(pair.client().setupEndpointRefByURI(uri) == ref);
  CHECK(pair.client().asyncSetupEndpointRefByURI(uri).get().askSync(Number{1}) == 2);
  CHECK(ref < pair.ref("b"));
  CHECK(ref != pair.client().endpointRef(loopback(1), "a"));
  CHECK(std::unordered_set{ref, ref.bulk(), pair.ref("a"), pair.ref("b"), RpcEndpointRef()}.size() == 3);
}

CONTRACT_CASE("a name with odd characters is served and its URI reads back") {
  Pair pair(link);
  for (const std::string name : {"user@host:1/x", "grüße und 100%", "a\nb"}) {
    const RpcEndpointRef ref = pair.serve(name, twice);
    CHECK(pair.client().setupEndpointRefByURI(ref.uri()).askSync(Number{1}) == 2);
  }
}

TEST_CASE("a malformed URI is invalidArgument and is quoted") {
  RpcEnv env;
  for (const std::string uri : {"http://a@127.0.0.1:1", "baton://127.0.0.1:1", "baton://@127.0.0.1:1",
                                "baton://a@127.0.0.1", "baton://a@127.0.0.1:70000", "baton://a@::1:5"}) {
    CHECK(fails([&] { return env.setupEndpointRefByURI(uri); }, ErrorCode::invalidArgument, {uri}));
  }
}

CONTRACT_CASE("a watch fires once when the endpoint stops or is already gone") {
  Journal journal;
  Events<Error> heard;
  Events<Error> unwanted;
  Pair pair(link);
  const RpcEndpointRef own = pair.server().setupEndpoint("watched", twice);
  const RpcEndpointRef watcher = startProbe(pair.client(), "watcher", journal, [&](Probe& probe) {
    probe.watch(pair.ref("watched"), [&](const Error& error) { heard.push(error); });
    probe.watch(pair.ref("watched"), [&](const Error& error) { unwanted.push(error); }).cancel();
    probe.watch(pair.ref("nobody"), [&](const Error& error) { heard.push(error); });
  });
  CHECK(fails(heard.next(), ErrorCode::notFound, {"nobody"}));
  pair.flush();
  watcher.askSync(Poke{});
  CHECK(heard.size() == 1);

  pair.server().stop(own);
  const RpcEndpointRef successor = pair.server().setupEndpoint("watched", twice);
  CHECK(fails(heard.next(), ErrorCode::stopped, {"watched"}));
  pair.server().stop(successor);
  pair.destroyServer();
  if (link != Link::local) {
    journal.disconnected.waitFor(1);
    watcher.askSync(Poke{});
  }
  CHECK(heard.size() == 2);
  CHECK(unwanted.size() == 0);
}

REMOTE_CASE("a watch fires when the peer restarts or cannot be reached") {
  Journal journal;
  Events<Error> heard;
  const ReservedPort nobody;
  Pair pair(link);
  const RpcEndpointRef watched = pair.serve("watched", twice);
  startProbe(pair.client(), "watcher", journal, [&](Probe& probe) {
    probe.watch(watched, [&](const Error& error) { heard.push(error); });
    probe.watch(probe.rpcEnv().endpointRef(loopback(nobody.port()), "x"),
                [&](const Error& error) { heard.push(error); });
  });
  CHECK(fails(heard.next(), ErrorCode::unreachable));
  pair.flush();
  pair.restartServer();
  pair.serve("watched", twice);
  CHECK(mentions(heard.next().what(), {"watched"}));
}

REMOTE_CASE("onConnected and onDisconnected fire once for a peer with several lanes") {
  Journal journal;
  Events<Caller> callers;
  RpcEnv server(configFor(link, {.port = 0}));
  const RpcEndpointRef own = server.setupEndpoint<Probe>("service", journal, [&](Probe& probe) {
    probe.receiveAndReply([&](Poke) { callers.push(currentCall().caller()); });
  });
  {
    RpcEnv client(configFor(link));
    establish(link, client, server.address());
    const RpcEndpointRef ref = client.endpointRef(server.address(), "service");
    for (const unsigned lane : {0, 1, 2}) ref.lane(lane).askSync(Poke{});
    CHECK(total(client, &PeerStats::connections) == 3);
    CHECK(server.stats().peers.size() == 1);
  }
  const RpcAddress gone = journal.disconnected.next();
  own.askSync(Poke{});
  CHECK(journal.connected.all() == std::vector{gone});
  CHECK(journal.disconnected.size() == 1);
  const Caller caller = callers.next();
  CHECK(caller.address == gone);
  CHECK(caller.address.host == "127.0.0.1");
  CHECK(caller.identity.empty());
}

REMOTE_CASE("two servers that dial each other are one peer to each") {
  Journal journal;
  RpcEnv first(configFor(link, {.port = 0}));
  const RpcEndpointRef own = startProbe(first, "service", journal, [](Probe&) {});
  RpcAddress address;
  {
    RpcEnv second(configFor(link, {.port = 0}));
    address = second.address();
    const Future<void> there = first.ping(address);
    second.ping(first.address()).get();
    there.get();
  }
  CHECK(journal.disconnected.next() == address);
  own.askSync(Poke{});
  CHECK(journal.connected.all() == std::vector{address});
  CHECK(journal.disconnected.size() == 1);
}

/// Resolves every name to the addresses given.
class FixedResolver : public transport::Network {
 public:
  explicit FixedResolver(std::vector<std::string> hosts) : hosts_(std::move(hosts)) {}
  Result<std::vector<std::string>> resolve(const std::string& host) override {
    if (hosts_.empty()) return failure(ErrorCode::unreachable, "no such name as " + host);
    return hosts_;
  }

 private:
  std::vector<std::string> hosts_;
};

TEST_CASE("every address of a name is tried in turn") {
  RpcEnv server({.port = 0});
  server.setupEndpoint("service", twice);
  RpcEnv client({.network = std::make_shared<FixedResolver>(std::vector<std::string>{"::1", "127.0.0.1"})});
  CHECK(client.setupEndpointRef({"localhost", server.address().port}, "service").askSync(Number{1}) == 2);
}

TEST_CASE("a name that does not resolve is unreachable") {
  RpcEnv client({.network = std::make_shared<FixedResolver>(std::vector<std::string>{})});
  CHECK(fails(client.ping({"nowhere.invalid", 1}).result(), ErrorCode::unreachable, {"nowhere.invalid"}));
}

TEST_CASE("a server on IPv6 is reached by its URI" * doctest::skip(!transport::Network().listen({"::1", 0}))) {
  RpcEnv server({.host = "::1", .port = 0});
  const std::string uri = server.setupEndpoint("service", twice).uri();
  CHECK(uri == "baton://service@[::1]:" + std::to_string(server.address().port));
  CHECK(RpcEnv().setupEndpointRefByURI(uri).askSync(Number{1}) == 2);
}

TEST_CASE("a server on every interface never advertises the wildcard") {
  for (const std::string advertised : {"", "node-7.invalid"}) {
    RpcEnv server(configFor(Link::tls, {.host = "0.0.0.0", .port = 0, .advertisedHost = advertised}));
    RpcEndpointRef own = server.setupEndpoint("own", twice);
    server.setupEndpoint("guide", [own](const Introduce&) { return own; });
    RpcEnv client(configFor(Link::tls));
    const RpcAddress told = client.endpointRef(loopback(server.address().port), "guide").askSync(Introduce{}).address();
    CHECK(told == server.address());
    CHECK(!told.host.empty());
    CHECK(!transport::isWildcard(told.host));
    if (!advertised.empty()) CHECK(told.host == advertised);
  }
}

TEST_CASE("a port in use is refused by number unless portRetries finds another") {
  const RpcEnv first({.port = 0});
  const int port = first.address().port;
  CHECK(fails([&] { RpcEnv({.port = port}); }, ErrorCode::alreadyExists, {std::to_string(port)}));
  const RpcEnv second({.port = port, .portRetries = 100});
  CHECK(second.address().port > port);
  CHECK(second.address().port <= port + 100);
}

TEST_CASE("a setting that cannot work is refused by name") {
  const auto refusal = [](const RpcEnvConfig& config, Words words) {
    return fails([&] { const RpcEnv env(config); }, ErrorCode::invalidArgument, words);
  };
  CHECK(refusal({.port = -1}, {"port"}));
  CHECK(refusal({.port = 65536}, {"port", "65536"}));
  CHECK(refusal({.host = "0.0.0.0", .port = 0}, {"0.0.0.0", "secret", "insecure"}));
  CHECK(refusal({.maxMessageSize = std::size_t{3} << 30}, {"maxMessageSize"}));
  CHECK(refusal({.heartbeatTimeout = 0s}, {"heartbeatTimeout"}));
  CHECK(refusal({.maxThreads = 0}, {"maxThreads"}));
  CHECK(RpcEnv({.port = 0}).address().host == "127.0.0.1");
  CHECK(RpcEnv().address().port == 0);
}

}  // namespace baton::contract::refs
