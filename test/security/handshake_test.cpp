#include <baton/transport/frame.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <support/checks.hpp>

#include "credentials.hpp"
#include "link.hpp"

namespace baton::test::handshakes {

using Settings = transport::SecuritySettings;
constexpr ErrorCode kRefused = ErrorCode::unauthenticated;

Settings withKey() { return {.secret = kSecret}; }
Settings withCertificate(const std::string& name) { return {.tls = certificate(name)}; }
Settings withSpark(SparkAuthOptions options = {}, const std::string& secret = kSecret, TlsOptions tls = {}) {
  return {.secret = secret, .tls = std::move(tls), .sparkAuth = true, .sparkAuthOptions = std::move(options)};
}

/// Whether both sides let the other in and bytes then flow both ways.
Verdict connects(Link& link) {
  link.shakeHands();
  if (!link.client.outcome) return succeeds(link.client.outcome);
  const std::string bytes = frameLike(100);
  if (link.server.outcome && Link::carry(link.client, link.server, bytes) == bytes) {
    return {Link::carry(link.server, link.client, bytes) == bytes, "the way back"};
  }
  return {false, succeeds(link.server.outcome).seen};
}

std::string requestOf(const std::string& body) {
  return orThrow(encodeFrame({.type = FrameType::rpcRequest, .id = 77, .body = Buffer(body)})).head + body;
}

/// Sends bytes from a client that has no bootstrap, and gives all that comes back before the server's refusal ends.
std::string answerTo(Link& link, std::string_view bytes) {
  REQUIRE(orThrow(link.client.stream->write({&bytes, 1}, false)) == bytes.size());
  return link.shakeHands().early;
}

TEST_CASE("peers with one secret connect") {
  Link link(withKey(), withKey());
  CHECK(connects(link));
  CHECK(link.server.caller.identity.empty());
  CHECK(link.server.caller.sparkAppId.empty());
}

TEST_CASE("a wrong secret is refused on both sides and neither is shown") {
  Link link({.secret = kOtherSecret}, withKey());
  link.shakeHands();
  for (const End* end : {&link.client, &link.server}) {
    REQUIRE(fails(end->outcome, kRefused, {"different secret"}));
    CHECK_FALSE(mentions(end->outcome.error().what(), {kSecret}));
    CHECK_FALSE(mentions(end->outcome.error().what(), {kOtherSecret}));
  }
}

TEST_CASE("certificates give each side the other's identity") {
  for (const char* host : {"localhost", "127.0.0.1"}) {
    Link link(withCertificate("client"), withCertificate("server"), host);
    CHECK(connects(link));
    CHECK(link.server.caller.identity == "client");
    CHECK(link.client.caller.identity == "server");
  }
  Link link(withCertificate("workload"), withCertificate("server"));
  CHECK(connects(link));
  CHECK(link.server.caller.identity == "spiffe://tests.invalid/workload");
}

TEST_CASE("a client refuses a bad server certificate") {
  const auto refuses = [](const std::string& name, const std::string& host, Words words) {
    Link link(withCertificate("client"), withCertificate(name), host);
    CHECK(fails(link.shakeHands().client.outcome, kRefused, words));
    CHECK_FALSE(link.server.outcome);
  };
  refuses("expired", "localhost", {"server's certificate", "expired"});
  refuses("untrusted", "localhost", {"server's certificate", "issuer"});
  refuses("elsewhere", "localhost", {"server's certificate", "hostname mismatch"});
  refuses("elsewhere", "127.0.0.1", {"server's certificate", "IP address mismatch"});
  refuses("server", "", {"no host name"});
}

TEST_CASE("a server refuses a bad client certificate and the client hears why") {
  for (const auto& [name, seen, heard] :
       {std::array{"expired", "expired", "expired"}, {"untrusted", "issuer", "unknown ca"}}) {
    for (const Settings& server : {withCertificate("server"), withSpark({}, kSecret, certificate("server"))}) {
      Link link(withCertificate(name), server);
      CHECK(fails(link.shakeHands().server.outcome, kRefused, {"client's certificate", seen}));
      CHECK(fails(link.client.outcome, kRefused, {"this side's certificate", heard}));
    }
  }
}

TEST_CASE("a secret and a certificate do not stand in for each other") {
  Link keyToCertificate(withKey(), withCertificate("server"));
  CHECK(fails(keyToCertificate.shakeHands().client.outcome, kRefused, {"instead of the secret"}));
  CHECK_FALSE(keyToCertificate.server.outcome);

  Link certificateToKey(withCertificate("client"), withKey());
  CHECK(fails(certificateToKey.shakeHands().client.outcome, kRefused, {"secret"}));
  CHECK(fails(certificateToKey.server.outcome, kRefused, {"secret"}));
}

TEST_CASE("a server with a secret and a certificate admits either") {
  const Settings both{.secret = kSecret, .tls = certificate("server")};
  for (const Settings& client : {withKey(), withCertificate("client"), Settings{kSecret, certificate("client")}}) {
    Link link(client, both);
    CHECK(connects(link));
  }
}

TEST_CASE("an unprotected client is told the remedy") {
  for (const auto& [server, remedy] : {std::pair{withKey(), "--secret-file"},
                                       {withCertificate("server"), "RpcEnvConfig::tls"},
                                       {withSpark(), "spark.authenticate"}}) {
    Link link({}, server);
    const std::string answer = answerTo(link, requestOf("\x58 hello"));
    REQUIRE(answer.size() > kFramePrefixSize);
    CHECK(static_cast<FrameType>(answer[8]) == FrameType::rpcFailure);
    const Frame frame = orThrow(decodeFrame(FrameType::rpcFailure, Buffer(answer.substr(kFramePrefixSize))));
    CHECK(frame.id == 77);
    CHECK(frame.error.starts_with("unauthenticated: "));
    CHECK(mentions(frame.error, {remedy}));
    CHECK(fails(link.server.outcome, kRefused));
  }
}

TEST_CASE("a client never falls back to plain text") {
  Link link(withKey(), {});
  link.client.advance();
  std::string hello;
  Link::drive([&] { return !(hello = link.server.read()).empty(); });
  CHECK(fails([&] { transport::refuseTls(*link.server.stream, hello); }, kRefused, {"neither"}));
  CHECK(fails(link.shakeHands().client.outcome, kRefused, {"no secret"}));
}

TEST_CASE("a server that dies during the handshake is not taken for a refusal") {
  for (const Settings& client : {withKey(), withSpark({.appId = "app"})}) {
    Link link(client, {});
    link.client.advance();
    link.server.stream.reset();
    CHECK(fails(link.shakeHands().client.outcome, ErrorCode::disconnected));
  }
}

TEST_CASE("bytes after a close_notify in the handshake end it") {
  Link recorded(withKey(), {});
  recorded.client.advance();
  Link link({}, withKey());
  answerTo(link, recorded.client.tap->written + std::string("\x15\x03\x03\x00\x02\x00\x00", 7) + "and more");
  CHECK(fails(link.server.outcome, kRefused));
}

TEST_CASE("bytes of other protocols and oversized handshakes are refused at once") {
  const auto refuses = [](const std::string& bytes, Words words) {
    Link link({}, withSpark());
    answerTo(link, bytes);
    CHECK(fails(link.server.outcome, kRefused, words));
  };
  refuses("G", {"requires"});
  refuses(std::string("\x16\x03\x01\x00\x04\x01\x01\xff\xff", 9), {"16 KiB"});
  refuses(SparkWriter().i64(1 << 30).u8(3).i64(1).i32(0).u8(0xEA).take(), {"4 KiB"});
  refuses(requestOf(SparkWriter().u8(0xEA).bytes("").bytes("").take()), {"1 to 256 bytes"});
  refuses(requestOf(SparkWriter().u8(0xFB).i32(1 << 30).take()), {"middle of a field"});
  const auto sasl = [](const char* token) {
    return requestOf(SparkWriter().u8(0xEA).bytes("app").bytes(token).take());
  };
  refuses(sasl("") + sasl(R"(username="a",UserName ="b")"), {"repeats username"});
}

TEST_CASE("Spark's handshakes admit the right secret and name the application") {
  const std::vector<SparkAuthOptions> forms{{},
                                            {.encrypt = true},
                                            {.encrypt = true, .engineVersion = 2},
                                            {.encrypt = true, .cipher = SparkCipher::gcm},
                                            {.encrypt = true, .cipher = SparkCipher::gcm, .engineVersion = 2}};
  for (const SparkAuthOptions& served : forms) {
    SparkAuthOptions options = served;
    options.appId = "app-" + std::string(80, '7');
    for (const bool overTls : {false, true}) {
      const TlsOptions tls = overTls ? certificate("server") : TlsOptions{};
      Link link(withSpark(options, kSecret, tls), withSpark(served, kSecret, tls));
      link.client.tap->mostPerCall = link.server.tap->mostPerCall = 7;
      CHECK(connects(link));
      CHECK(link.server.caller.sparkAppId == options.appId);
    }
    Link wrong(withSpark(options, kOtherSecret), withSpark(served));
    CHECK(fails(wrong.shakeHands().client.outcome, kRefused, {"different secrets"}));
    CHECK(fails(wrong.server.outcome, kRefused, {"different secrets"}));
  }
}

TEST_CASE("Spark's handshakes are refused where the settings want more") {
  const Settings sasl = withSpark({.appId = "app"});
  CHECK(fails(Link(sasl, withKey()).shakeHands().client.outcome, kRefused, {"only with sparkAuth"}));
  CHECK(fails(Link(sasl, withSpark({.encrypt = true})).shakeHands().client.outcome, kRefused, {"crypto.enabled"}));
  const Settings tlsServer = withSpark({}, kSecret, certificate("server"));
  CHECK(fails(Link(sasl, tlsServer).shakeHands().client.outcome, kRefused, {"inside TLS"}));
}

TEST_CASE("with sparkAuth Baton peers still use TLS") {
  Link link(withSpark(), withSpark());
  CHECK(connects(link));
  CHECK(link.client.tap->written.starts_with("\x16\x03"));
  CHECK(link.server.caller.sparkAppId.empty());

  Link byCertificate(withCertificate("client"), withSpark({}, kSecret, certificate("server")));
  Link::drive([&] { return byCertificate.server.advance() || byCertificate.client.advance(); });
  const std::string hello = requestOf("\x58 hello");
  CHECK(Link::carry(byCertificate.client, byCertificate.server, hello) == hello);
  CHECK(byCertificate.server.caller.identity == "client");
}

TEST_CASE("a cipher or engine version that differs is named") {
  for (const SparkAuthOptions& served : {SparkAuthOptions{.engineVersion = 2}, {.cipher = SparkCipher::gcm}}) {
    Link link(withSpark({.appId = "app", .encrypt = true}), withSpark(served));
    link.shakeHands();
    CHECK(Link::carry(link.client, link.server, frameLike(200)).empty());
    CHECK(fails(link.server.outcome, kRefused, {"cipher or engineVersion"}));
  }
}

TEST_CASE("bytes of another cipher that happen to begin like GCM's are not waited on") {
  const Settings gcm = withSpark({.appId = "app", .encrypt = true, .cipher = SparkCipher::gcm});
  Link link(gcm, withSpark({.cipher = SparkCipher::gcm}));
  link.shakeHands();
  const std::string head = SparkWriter().i64(1LL << 62).u8(40).raw(std::string(39, 'x')).take();
  REQUIRE(orThrow(link.client.tap->write(std::array{std::string_view(head)}, false)) == head.size());
  Link::drive([&] { return link.server.read().empty() && !link.server.stream; });
  CHECK(fails(link.server.outcome, kRefused, {"cipher or engineVersion"}));
}

TEST_CASE("a recorded connection cannot be played again") {
  for (const Settings& client :
       {withKey(), withSpark({.appId = "app"}), withSpark({.appId = "app", .encrypt = true})}) {
    Link recorded(client, withSpark());
    REQUIRE(connects(recorded));
    Link replay({}, withSpark());
    const std::string_view bytes = recorded.client.tap->written;
    REQUIRE(orThrow(replay.client.stream->write({&bytes, 1}, false)) == bytes.size());
    replay.shakeHands();
    if (replay.server.stream) CHECK(replay.server.read().empty());
    CHECK(fails(replay.server.outcome, kRefused));
  }
}

}  // namespace baton::test::handshakes
