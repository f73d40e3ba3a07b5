#include <baton/transport/spark_encoding.hpp>
#include <rpc/contract.hpp>
#include <support/file_size_limit.hpp>
#include <support/proxy.hpp>
#include <support/temp_dir.hpp>

#include <unistd.h>

#include <csignal>

namespace baton::contract::connections {

bool increasing(const std::vector<int>& numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
}

REMOTE_CASE("one ref outlives an absent server and its start and its restart") {
  Journal journal;
  const ReservedPort reserved;
  const RpcAddress address = loopback(reserved.port());
  RpcEnv client(configFor(link, {.logger = {.level = LogLevel::off}}));
  startProbe(client, "listener", journal, [](Probe&) {});
  const RpcEndpointRef ref = client.endpointRef(address, "service");
  CHECK(fails(ref.ask(Number{}, {.timeout = 1h}).result(), ErrorCode::unreachable, {address.toString(), "refused"}));
  CHECK(fails([&] { return client.setupEndpointRef(address, "service"); }, ErrorCode::unreachable));

  for (const int life : {1, 2, 3}) {
    {
      RpcEnv server(configFor(link, {.port = address.port}));
      server.setupEndpoint("service", [life](Number) { return life; });
      CHECK(ref.askSync(Number{}) == life);
      establish(link, client, address);
      CHECK(ref.askSync(Number{}) == life);
    }
    CHECK(journal.connected.next() == address);
    CHECK(journal.disconnected.next() == address);
  }
}

TEST_CASE("a send that cannot leave reaches onNetworkError and the log") {
  Journal journal;
  const ReservedPort nobody;
  Pair pair(Link::tcp);
  startProbe(pair.client(), "listener", journal, [](Probe&) {});
  pair.client().endpointRef(loopback(nobody.port()), "service").send(Note{});
  CHECK(fails(journal.networkErrors.next(), ErrorCode::unreachable, {std::to_string(nobody.port())}));
  CHECK(mentions(pair.log.next(), {std::to_string(nobody.port())}));
}

SOCKET_CASE("a link cut before the reply is disconnected and the handler ran once") {
  std::atomic<int> counter = 0;
  Hold hold;
  Pair pair(link);
  pair.serve("counter", [&](Number amount) {
    if (amount.value > 0) hold.enter();
    return counter += amount.value;
  });
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().setupEndpointRef(loopback(proxy.port()), "counter");

  const Future<int> reply = ref.ask(Number{1}, {.timeout = 1h});
  hold.waitUntilEntered();
  proxy.cutAfter(Way::toClient, 0);
  hold.release();
  CHECK(fails(reply.result(), ErrorCode::disconnected, {"counter", "Number"}));
  CHECK(ref.askSync(Number{0}) == 1);
  CHECK(total(pair.client(), &PeerStats::reconnects) == 1);
}

SOCKET_CASE("across cuts order holds and nothing runs twice and unreachable means never sent") {
  constexpr int kMessages = 6000;
  Events<int> seen;
  Pair pair(link);
  pair.serve(
      "service", [&](const Note& note) { seen.push(note.number); },
      [&](Number number) {
        seen.push(number.value);
        return number.value;
      });
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().setupEndpointRef(loopback(proxy.port()), "service");

  std::map<int, Future<int>> replies;
  for (int number = 0; number < kMessages; ++number) {
    if (number % 1000 == 0) proxy.cutAfter(number % 2000 == 0 ? Way::toServer : Way::toClient, 3000 + number);
    if (number % 2 == 0) replies[number] = ref.ask(Number{number});
    if (number % 2 == 1) ref.send(Note{number});
    if (number % 500 == 498) replies[number].result();
  }
  for (const auto& [number, reply] : replies) reply.result();
  for (int attempt = 0; attempt < 3; ++attempt) ref.ask(Number{kMessages + attempt}).result();

  const std::vector<int> ran = seen.all();
  CHECK(increasing(ran));
  CHECK(ran.back() == kMessages + 2);
  CHECK(proxy.connections() > 3);
  CHECK(std::ranges::all_of(replies, [&](const auto& entry) {
    const Result<int>& outcome = entry.second.result();
    const bool didRun = std::ranges::binary_search(ran, entry.first);
    if (outcome) return didRun && *outcome == entry.first;
    return fails(outcome, ErrorCode::disconnected) || (fails(outcome, ErrorCode::unreachable) && !didRun);
  }));
}

/// Quick enough for a test, and slow enough for a machine that is busy.
RpcEnvConfig quickHeartbeats() { return {.heartbeatInterval = 20ms, .heartbeatTimeout = 600ms}; }

SOCKET_CASE("a peer that falls silent fails its asks and its watchers hear once") {
  Journal journal;
  Events<Error> heard;
  Pair pair(link, quickHeartbeats());
  pair.serve("service", twice);
  Proxy proxy(pair.server().address().port);
  const RpcEndpointRef ref = pair.client().setupEndpointRef(loopback(proxy.port()), "service");
  const RpcEndpointRef watcher = startProbe(pair.client(), "watcher", journal, [&](Probe& probe) {
    probe.watch(ref, [&](const Error& error) { heard.push(error); });
  });
  watcher.askSync(Poke{});
  ref.askSync(Number{});

  proxy.stall(Way::toServer);
  proxy.stall(Way::toClient);
  CHECK(fails(ref.ask(Number{}, {.timeout = 1h}).result(), ErrorCode::disconnected, {"heartbeatTimeout"}));
  CHECK(fails(heard.next(), ErrorCode::disconnected));
  journal.disconnected.next();
  proxy.resume();
  CHECK(ref.askSync(Number{1}) == 2);
  watcher.askSync(Poke{});
  CHECK(heard.size() == 1);
}

REMOTE_CASE("a live peer with a slow handler is not taken for dead") {
  Pair pair(link, {.heartbeatInterval = 20ms, .heartbeatTimeout = 2s});
  const RpcEndpointRef ref = pair.serve("service", [](Poke) { std::this_thread::sleep_for(2600ms); });
  CHECK(succeeds(ref.ask(Poke{}).result()));
  CHECK(total(pair.client(), &PeerStats::reconnects) == 0);
}

/// A server in a process of its own, with an ask pending there and a watch on it.
struct Doomed {
  explicit Doomed(Link link, const RpcEnvConfig& config = {})
      : server(peerCommand("serve", link, reserved.port())), client(configFor(link, config)) {
    establish(link, client, loopback(server.readPort()));
    counter = client.endpointRef(loopback(reserved.port()), "counter");
    startProbe(client, "watcher", journal, [this](Probe& probe) {
      probe.watch(counter, [this](const Error& error) { heard.push(error); });
    }).askSync(Poke{});
    pending = counter.ask(Poke{}, {.timeout = 1h});
    server.readLine();
  }

  Journal journal;
  Events<Error> heard;
  ReservedPort reserved;
  Process server;
  RpcEnv client;
  RpcEndpointRef counter;
  Future<void> pending;
};

REMOTE_CASE("a killed process is noticed without heartbeats and its successor is reached") {
  Doomed doomed(link, {.heartbeatInterval = 1h, .heartbeatTimeout = 2h, .logger = {.level = LogLevel::off}});
  doomed.server.kill();
  CHECK(fails(doomed.pending.result(), ErrorCode::disconnected));
  CHECK(fails(doomed.heard.next(), ErrorCode::disconnected, {"counter"}));
  CHECK(doomed.journal.disconnected.next() == doomed.counter.address());
  CHECK(total(doomed.client, &PeerStats::sharedMemoryLinks) == 0);

  Process successor(peerCommand("serve", link, doomed.reserved.port()));
  successor.readLine();
  CHECK(doomed.counter.askSync(Number{}) == 0);
}

REMOTE_CASE("a process that is frozen is found by its silence") {
  Doomed doomed(link, {.heartbeatInterval = 20ms, .heartbeatTimeout = 600ms, .logger = {.level = LogLevel::off}});
  doomed.server.signal(SIGSTOP);
  CHECK(fails(doomed.pending.result(), ErrorCode::disconnected, {"heartbeatTimeout"}));
  CHECK(fails(doomed.heard.next(), ErrorCode::disconnected));
}

REMOTE_CASE("a peer that dies in mid-transfer gives an error and no SIGPIPE") {
  const TempDir directory;
  writeFile(directory / "file", "");
  std::filesystem::resize_file(directory / "file", 8 << 20);
  signal(SIGPIPE, SIG_DFL);
  for (const Buffer& data : {Buffer::fromFile(directory / "file"), Buffer(std::string(8 << 20, 'x'))}) {
    Doomed doomed(link, {.logger = {.level = LogLevel::off}});
    std::array<Future<Buffer>, 7> replies;
    for (Future<Buffer>& reply : replies) reply = doomed.counter.ask(Bytes{data});
    replies.front().get();
    doomed.server.kill();
    const Result<Buffer> outcome = doomed.counter.ask(Bytes{data}).result();
    CHECK((fails(outcome, ErrorCode::disconnected) || fails(outcome, ErrorCode::unreachable)));
  }
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  CHECK(sigismember(&blocked, SIGPIPE) == 0);
  CHECK((signal(SIGPIPE, SIG_DFL) == SIG_DFL));
}

TEST_CASE("a stream that moves to shared memory midway keeps its order and its bytes") {
  constexpr int kMessages = 1000;
  const std::string bytes = pattern(3 << 20);
  const auto sizeOf = [&](int number) { return number % 211 == 60 ? bytes.size() : number % 97; };
  for (const Link base : {Link::tcp, Link::tls}) {
    RpcEnvConfig config = configFor(base, {.port = 0});
    config.sameHost = true;
    Events<int> seen;
    RpcEnv server(config);
    server.setupEndpoint("service", echo, [&](const Note& note) {
      seen.push(note.padding == std::string_view(bytes).substr(0, sizeOf(note.number)) ? note.number : -1);
    });
    RpcEnv client(config);
    const RpcEndpointRef ref = client.endpointRef(server.address(), "service");

    std::vector<Future<std::string>> replies;
    for (int number = 0; number < kMessages; ++number) {
      ref.send(Note{number, bytes.substr(0, sizeOf(number))});
      replies.push_back(ref.ask(Echo{std::to_string(number)}));
    }
    int number = 0;
    CHECK(std::ranges::all_of(replies, [&](const auto& reply) { return reply.get() == std::to_string(number++); }));
    CHECK(seen.all() == firstNumbers(kMessages));
    CHECK(total(client, &PeerStats::sharedMemoryLinks) == 1);
    CHECK(total(client, &PeerStats::reconnects) == 0);
  }
}

TEST_CASE("a connection stays on TCP behind a proxy or if either side or a limit says so") {
  const auto links = [](const RpcEnvConfig& ofServer, const RpcEnvConfig& ofClient, bool proxied) {
    const RpcEnv server(ofServer);
    const Proxy proxy(server.address().port);
    RpcEnv client(ofClient);
    for (int round = 0; round < 200; ++round) client.ping(proxied ? loopback(proxy.port()) : server.address()).get();
    return total(client, &PeerStats::sharedMemoryLinks);
  };
  CHECK(links({.port = 0}, {}, false) == 1);
  CHECK(links({.port = 0}, {}, true) == 0);
  CHECK(links({.port = 0, .sameHost = false}, {}, false) == 0);
  CHECK(links({.port = 0}, {.sameHost = false}, false) == 0);
  CHECK(links({.port = 0, .maxRings = 0}, {}, false) == 0);
  const FileSizeLimit limit(256 << 10);
  CHECK(links({.port = 0}, {}, false) == 0);
}

REMOTE_CASE("a malformed or oversized frame closes its own connection and no other") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", twice);
  ref.askSync(Number{});
  const auto frame = [](std::int64_t length, std::uint8_t type, std::string_view rest = "") {
    return SparkWriter().i64(length).u8(type).raw(rest).take();
  };
  const std::uint64_t before = memoryOf(getpid(), "VmHWM");
  for (const std::string& bytes :
       {frame(std::int64_t{1} << 31, 3, pattern(21)), frame(std::int64_t{1} << 60, 3), frame(-1, 3), frame(0, 3),
        frame(8, 3), frame(9, 200), frame(12, 3, "abc"), std::string("GET / HTTP/1.1\r\n\r\n")}) {
    const Socket socket = Socket::connect(pair.server().address().port);
    socket.write(bytes);
    CHECK_NOTHROW(socket.readToEnd());
    CHECK(ref.askSync(Number{1}) == 2);
  }
  CHECK(memoryOf(getpid(), "VmHWM") - before < 64 << 20);
  CHECK(total(pair.client(), &PeerStats::reconnects) == 0);
}

TEST_CASE("a server that is not Baton gives a prompt error that names it") {
  const Listener listener;
  RpcEnv client({.logger = {.level = LogLevel::off}});
  const Future<void> reply = client.ping(loopback(listener.port()), {.timeout = 1h});
  const Socket socket = listener.accept();
  socket.write("HTTP/1.1 400 Bad Request\r\n\r\n");
  CHECK(fails(reply.result(), ErrorCode::unreachable, {std::to_string(listener.port())}));
}

REMOTE_CASE("clients that come and go leave no descriptors or peers behind") {
  Journal journal;
  RpcEnv server(configFor(link, {.port = 0, .maxLoops = 1}));
  startProbe(server, "listener", journal, [](Probe&) {});
  const auto visit = [&] {
    {
      RpcEnv client(configFor(link));
      establish(link, client, server.address());
    }
    journal.disconnected.next();
    server.sleep(1ms).get();
  };
  visit();
  const std::size_t before = descriptorsOf(getpid());
  for (int round = 0; round < 20; ++round) visit();
  CHECK(descriptorsOf(getpid()) <= before + 2);
  CHECK(server.stats().peers.size() <= 1);
}

}  // namespace baton::contract::connections
