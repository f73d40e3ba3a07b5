#include <support/process.hpp>
#include <support/proxy.hpp>
#include <support/temp_dir.hpp>

#include <algorithm>

#include "fixtures.hpp"

#include <openssl/crypto.h>

namespace baton::test::envs {

TEST_CASE("a handler sees the identity in the caller's certificate") {
  Witness server({.tls = certificate("server")});
  RpcEnv client({.tls = certificate("client")});
  CHECK(orThrow(server.askFrom(client)) == "client");
}

TEST_CASE("a peer that fails to authenticate is told why and reaches no endpoint") {
  struct Mismatch {
    RpcEnvConfig client;
    RpcEnvConfig server;
    const char* reason;
  };
  const RpcEnvConfig withKey{.secret = kSecret};
  const auto with = [](const char* name) { return RpcEnvConfig{.tls = certificate(name)}; };
  const std::vector<Mismatch> mismatches{
      {{.secret = kOtherSecret}, withKey, "different secret"},
      {{}, withKey, "requires its secret"},
      {withKey, {}, "no secret"},
      {{}, with("server"), "requires a certificate"},
      {with("expired"), with("server"), "expired"},
      {with("untrusted"), with("server"), "unknown ca"},
      {with("client"), with("expired"), "expired"},
      {with("client"), with("untrusted"), "issuer"},
      {with("client"), with("elsewhere"), "mismatch"},
      {{.secret = kSecret, .sparkAuth = true, .sparkAuthOptions = {"app"}}, withKey, "only with sparkAuth"},
  };
  for (const Mismatch& mismatch : mismatches) {
    Witness server(mismatch.server);
    RpcEnv client(mismatch.client);
    const Result<std::string> outcome = server.askFrom(client);
    REQUIRE(fails(outcome, ErrorCode::unauthenticated, {mismatch.reason, std::to_string(server.port())}));
    server.env.shutdown();
    server.env.awaitTermination();
    CHECK(server.seen.size() == 0);
    server.log.push(outcome.error().what());
    for (const std::string& line : server.log.all()) {
      CHECK_FALSE(mentions(line, {kSecret}));
      CHECK_FALSE(mentions(line, {kOtherSecret}));
    }
  }
}

TEST_CASE("a server counts and logs a refusal and goes on serving") {
  Witness server({.secret = kSecret});
  RpcEnv stranger({.secret = kOtherSecret});
  CHECK_FALSE(server.askFrom(stranger));
  CHECK(mentions(lineWith(server.log, {"different secret"}), {"127.0.0.1"}));
  CHECK(server.env.stats().refusedConnections >= 1);
  RpcEnv member({.secret = kSecret});
  CHECK(succeeds(server.askFrom(member)));
}

TEST_CASE("a peer that came by Spark's handshakes cannot call Baton's endpoints") {
  Witness server({.secret = kSecret, .sparkAuth = true});
  RpcEnv application({.secret = kSecret, .sparkAuth = true, .sparkAuthOptions = {"app"}});
  CHECK(fails(server.askFrom(application), ErrorCode::badMessage));
  CHECK(server.seen.size() == 0);
  RpcEnv member({.secret = kSecret, .sparkAuth = true});
  CHECK(succeeds(server.askFrom(member)));
}

TEST_CASE("listening beyond loopback needs protection or an explicit insecure") {
  for (const char* host : {"0.0.0.0", "::"}) {
    CHECK(fails([&] { RpcEnv env({.host = host, .port = 0}); }, ErrorCode::invalidArgument,
                {host, "secret", "tls", "insecure"}));
  }
  CHECK(RpcEnv({.port = 0}).address().host == "127.0.0.1");
  CHECK(RpcEnv({.host = "0.0.0.0", .port = 0, .secret = kSecret}).address().port != 0);
  CHECK(RpcEnv({.host = "0.0.0.0", .port = 0, .tls = certificate("server")}).address().port != 0);
  CHECK(fails([] { RpcEnv env({.host = "0.0.0.0", .port = 0, .secret = "short"}); }, ErrorCode::invalidArgument,
              {"too short"}));
}

TEST_CASE("a bit changed on the way breaks the link and reaches no handler") {
  Witness server({.secret = kSecret});
  Proxy proxy(server.port());
  RpcEnv client({.secret = kSecret});
  const RpcEndpointRef witness = client.setupEndpointRef({"127.0.0.1", proxy.port()}, "witness");
  witness.askSync(WhoAmI{});
  proxy.stall(Way::toServer);  // Or a heartbeat could break the link before the ask is on it.
  proxy.flipBitAfter(Way::toServer, 10);
  const Future<std::string> changed = witness.ask(WhoAmI{});
  proxy.resume();
  CHECK(fails(changed.result(), ErrorCode::disconnected));
  CHECK(std::ranges::count(server.seen.all(), "ask") == 1);
  CHECK(succeeds(witness.ask(WhoAmI{}).result()));
}

/// A network whose dialled sockets can be made to take no writes, as if they were full.
struct ChokedNetwork final : transport::Network {
  struct Choked final : transport::LayeredStream {
    Choked(std::unique_ptr<Stream> socket, const std::atomic<bool>& flag)
        : LayeredStream(std::move(socket)), full(flag) {}
    Result<bool> connected() override { return lower().connected(); }
    Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override {
      return full ? 0 : lower().write(pieces, more);
    }
    const std::atomic<bool>& full;
  };

  Result<std::unique_ptr<transport::Stream>> connect(const RpcAddress& address) override {
    return std::make_unique<Choked>(orThrow(Network::connect(address)), full);
  }

  std::atomic<bool> full{false};
};

TEST_CASE("the end of an RpcEnv waits for a send that has been encrypted but has not left") {
  struct Note {};
  Gate noted;
  RpcEnv server({.port = 0, .secret = kSecret});
  server.setupEndpoint("notes", [&](Note) { noted.open(); });
  const auto network = std::make_shared<ChokedNetwork>();
  std::jthread opener;
  {
    RpcEnv client({.secret = kSecret, .sameHost = false, .drainTimeout = kPatience, .network = network});
    const RpcEndpointRef notes = client.setupEndpointRef(server.address(), "notes");
    network->full = true;
    notes.send(Note{});
    opener = std::jthread([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(800));
      network->full = false;
    });
  }
  CHECK(eventually([&] { return noted.isOpen(); }));
}

TEST_CASE("the command makes a key and uses it from a file") {
  const TempDir dir;
  const auto newKeyFile = [&](const char* name) {
    writeFile(dir / name, runProgram({BATON_COMMAND, "keygen"}).out);
    return (dir / name).string();
  };
  const std::string key = newKeyFile("key");
  Process server({BATON_COMMAND, "serve", "--port", "0", "--secret-file", key});
  const std::string address = "127.0.0.1:" + std::to_string(server.readPort());
  CHECK(runProgram({BATON_COMMAND, "ping", address, "--secret-file", key}).status == 0);

  const Outcome wrong = runProgram({BATON_COMMAND, "ping", address, "--secret-file", newKeyFile("other")});
  CHECK(wrong.status == 1);
  CHECK(mentions(wrong.err, {"different secret"}));
  const Outcome missing = runProgram({BATON_COMMAND, "ping", address});
  CHECK(missing.status == 1);
  CHECK(mentions(missing.err, {"--secret-file"}));
  writeFile(dir / "empty", "");
  const Outcome empty = runProgram({BATON_COMMAND, "serve", "--port", "0", "--secret-file", dir / "empty"});
  CHECK(empty.status != 0);
  CHECK(mentions(empty.err, {"too short"}));
}

TEST_CASE("OpenSSL outlasts the exit of a process during which an RpcEnv may still be ending") {
  // Registered first, so that it would run after OpenSSL's own clean-up.
  const auto requireOpenSsl = [] {
    if (OPENSSL_init_crypto(0, nullptr) != 1) std::_Exit(1);
  };
  REQUIRE(std::atexit(requireOpenSsl) == 0);
  const RpcEnv env({.secret = generateSecret()});
}

}  // namespace baton::test::envs
