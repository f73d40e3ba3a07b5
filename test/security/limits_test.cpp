#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/block_messages.hpp>
#include <baton/endpoints/block_transfer_endpoint.hpp>

#include <sys/resource.h>
#include <support/process.hpp>
#include <support/temp_dir.hpp>

#include "fixtures.hpp"

namespace baton::test::limits {

using namespace std::chrono_literals;

struct Text {
  using Reply = void;
  std::string text{};
};

struct Chain {
  using Reply = void;
  std::vector<Chain> next{};
};

Chain chainOf(unsigned depth) {
  Chain chain;
  for (Chain* end = &chain; depth > 1; --depth) end = &end->next.emplace_back();
  return chain;
}

TEST_CASE("a frame past the limit is refused on its first bytes") {
  Witness server({.maxChannelFrameSize = 1 << 20});
  const Socket peer = Socket::connect(server.port());
  peer.write(claimOf((1 << 20) + 1));
  peer.readToEnd();
  CHECK(mentions(lineWith(server.log, {"maxChannelFrameSize"}), {"1 MiB"}));
}

TEST_CASE("a message past the size or nesting limit is refused and the link lives") {
  RpcEnv server({.port = 0, .secret = kSecret});
  server.setupEndpoint("sink", [](const Text& /*text*/) {}, [](const Chain& /*chain*/) {});
  RpcEnv client({.secret = kSecret, .maxMessageSize = 1 << 20});
  const RpcEndpointRef sink = client.setupEndpointRef(server.address(), "sink");
  CHECK(fails(sink.ask(Text{std::string(1 << 20, 'x')}).result(), ErrorCode::tooLarge, {"1 MiB", "maxMessageSize"}));
  CHECK(fails(sink.ask(chainOf(kMaxNesting + 1)).result(), ErrorCode::tooLarge, {"256"}));
  CHECK(succeeds(sink.ask(chainOf(kMaxNesting)).result()));
  CHECK(client.stats().peers.at(0).reconnects == 0);
}

TEST_CASE("a receiver refuses nesting that a sender did not") {
  OutputArchive archive;
  archive(chainOf(kMaxNesting));
  // One more level: its size, and a count of one.
  const std::array<std::uint32_t, 2> level{static_cast<std::uint32_t>(archive.payload().size() + 4), 1};
  const std::string bytes = std::string(reinterpret_cast<const char*>(level.data()), sizeof level) += archive.payload();
  Chain chain;
  CHECK(fails([&] { InputArchive{bytes}(chain); }, ErrorCode::badMessage, {"256"}));
}

TEST_CASE("too many ids or streams are refused by name") {
  RpcEnv server({.port = 0});
  const auto store = BlockManager::open();
  store->put("a", Buffer(std::string("bytes")));
  server.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, store,
                                              BlockServerLimits{.maxIdsPerOpen = 2, .maxStreamsPerPeer = 2});
  RpcEnv client;
  const RpcEndpointRef blocks = client.endpointRef(server.address(), BlockTransferEndpoint::kName);
  const auto open = [&](std::uint64_t stream, std::size_t ids) {
    return blocks.ask(blocks::OpenBlocks{stream, std::vector<std::string>(ids, "a")}).result();
  };
  CHECK(fails(open(1, 3), ErrorCode::tooLarge, {"maxIdsPerOpen"}));
  CHECK(succeeds(open(1, 2)));
  CHECK(succeeds(open(2, 2)));
  CHECK(fails(open(3, 1), ErrorCode::overloaded, {"maxStreamsPerPeer"}));
  blocks.askSync(blocks::CloseStream{1});
  CHECK(succeeds(open(3, 1)));
}

TEST_CASE("a connection past the limit is refused by name") {
  for (const std::string& secret : {std::string(), kSecret}) {
    Witness server({.secret = secret, .maxConnections = 2});
    RpcEnv client({.secret = secret});
    const RpcEndpointRef witness = client.endpointRef(server.env.address(), "witness");
    const std::array lanes{witness, witness.lane(1), witness.lane(2)};
    CHECK(succeeds(lanes[0].ask(WhoAmI{}).result()));
    CHECK(succeeds(lanes[1].ask(WhoAmI{}).result()));
    const Result<std::string> refused = lanes[2].ask(WhoAmI{}).result();
    REQUIRE_FALSE(refused);
    CHECK(mentions(refused.error().what(), {"maxConnections"}));
    CHECK(succeeds(lanes[0].ask(WhoAmI{}).result()));
  }
}

TEST_CASE("strangers who hold connections open do not keep a member out" * doctest::test_suite("slow")) {
  Witness server({.secret = kSecret, .handshakeTimeout = 1h, .maxConnections = 8});
  std::vector<Socket> strangers;
  strangers.reserve(300);
  while (strangers.size() < 300) strangers.push_back(Socket::connect(server.port()));
  RpcEnv member({.secret = kSecret});
  // A stranger gives way only once it has had a fair time to authenticate. Until then the member is told to try again.
  const auto limit = std::chrono::steady_clock::now() + kPatience;
  for (Result<std::string> outcome; !(outcome = server.askFrom(member));) {
    REQUIRE(outcome.error().code() != ErrorCode::unauthenticated);
    REQUIRE(std::chrono::steady_clock::now() < limit);
  }
  CHECK(strangers.front().readToEnd().empty());
}

TEST_CASE("a handshake that stalls is ended by name on either side") {
  Witness server({.secret = kSecret, .handshakeTimeout = 30ms});
  const Socket silent = Socket::connect(server.port());
  const Socket slow = Socket::connect(server.port());
  slow.write("\x16\x03\x01");
  CHECK(silent.readToEnd().empty());
  CHECK(slow.readToEnd().empty());
  CHECK(mentions(lineWith(server.log, {"handshakeTimeout"}), {"30ms"}));

  const Listener mute;
  RpcEnv client({.secret = kSecret, .handshakeTimeout = 30ms});
  CHECK(fails(client.ping({"127.0.0.1", mute.port()}).result(), ErrorCode::unreachable, {"handshakeTimeout"}));
}

TEST_CASE("a frame that stalls is ended by name") {
  Witness server({.frameTimeout = 40ms});
  server.env.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, BlockManager::open());
  const Socket peer = Socket::connect(server.port());
  peer.write(claimOf(22) + claimOf(1000));
  peer.readToEnd();
  CHECK(mentions(lineWith(server.log, {"frameTimeout"}), {"40ms"}));
}

/// `baton serve`, whose memory is its own, and a client of it.
class Served {
 public:
  explicit Served(const std::string& secret)
      : process_(commandFor(secret)), address("127.0.0.1", process_.readPort()), client({.secret = secret}) {
    client.ping(address).get();
    before_ = memoryOf(process_.pid(), "VmRSS");
  }

  /// Of its memory, once it has `connections` more and has read what they sent before.
  std::uint64_t growthWith(std::size_t connections) {
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    while (client.statsOf(address).get().connections <= connections) REQUIRE(std::chrono::steady_clock::now() < limit);
    for (int turns = 0; turns < 20; ++turns) client.ping(address).get();
    return std::max(memoryOf(process_.pid(), "VmRSS"), before_) - before_;
  }

 private:
  std::vector<std::string> commandFor(const std::string& secret) {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    std::vector<std::string> command{BATON_COMMAND, "serve", "--port", "0"};
    writeFile(dir_ / "key", secret);
    if (!secret.empty()) command.insert(command.end(), {"--secret-file", dir_ / "key"});
    return command;
  }

  TempDir dir_;
  Process process_;
  std::uint64_t before_ = 0;

 public:
  RpcAddress address;
  RpcEnv client;
};

TEST_CASE("memory follows the bytes that have arrived and not those claimed" * doctest::test_suite("slow")) {
  constexpr std::size_t kPeers = 500;
  const std::string tlsClaim("\x16\x03\x01\x3f\xff\x01\x00\x3f\xf0", 9);
  for (const auto& [secret, claim] : {std::pair{std::string(), claimOf(200 << 20)}, {kSecret, tlsClaim}}) {
    Served server(secret);
    std::vector<Socket> peers;
    while (peers.size() < kPeers) peers.emplace_back(Socket::connect(server.address.port)).write(claim);
    CHECK(server.growthWith(kPeers) < kPeers * (16 << 10));
  }
}

TEST_CASE("10000 connections are held and each is served" * doctest::test_suite("slow")) {
  // Fewer with TLS, whose key exchange takes milliseconds under some systems' OpenSSL configuration.
  for (const auto& [secret, connections, bytesEach] :
       {std::tuple{std::string(), 10'000U, 8U << 10}, {kSecret, 1000, 32U << 10}}) {
    Served server(secret);
    const RpcEndpointRef store = server.client.endpointRef(server.address, BlockTransferEndpoint::kName);
    std::vector<RpcEndpointRef> lanes;
    while (lanes.size() < connections) lanes.push_back(store.lane(lanes.size() + 1));
    for (int round = 0; round < 2; ++round) {
      for (std::size_t first = 0; first < connections; first += 100) {
        std::vector<Future<void>> calls;
        for (const RpcEndpointRef& lane : std::span(lanes).subspan(first, 100))
          calls.push_back(lane.ask(blocks::CloseStream{}));
        for (const Future<void>& call : calls) call.get();
      }
    }
    CHECK(server.growthWith(connections) / connections < bytesEach);
    CHECK(server.client.stats().peers.at(0).reconnects == 0);
  }
}

}  // namespace baton::test::limits
