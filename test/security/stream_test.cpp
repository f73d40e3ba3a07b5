#include <support/checks.hpp>
#include <support/temp_dir.hpp>

#include "credentials.hpp"
#include "link.hpp"
#include "security/tls_stream.hpp"

namespace baton::test::streams {

enum class Protection : std::uint8_t { tls, ctr, gcm };
constexpr std::array kProtections{Protection::tls, Protection::ctr, Protection::gcm};

Link connected(Protection protection) {
  transport::SecuritySettings settings{.secret = kSecret};
  if (protection != Protection::tls) {
    settings.sparkAuth = true;
    settings.sparkAuthOptions = {"app", true, protection == Protection::ctr ? SparkCipher::ctr : SparkCipher::gcm};
  }
  Link link(settings, settings);
  orThrow(link.shakeHands().server.outcome);
  return link;
}

TEST_CASE("bytes arrive whole however the socket and the reader split them") {
  const std::string bytes = frameLike(150'000);
  for (const Protection protection : kProtections) {
    for (const std::size_t mostPerCall : {0, 97, 20'000}) {
      for (const std::size_t readSize : {13, 16'384, 1 << 17}) {
        Link link = connected(protection);
        link.client.tap->mostPerCall = link.server.tap->mostPerCall = mostPerCall;
        const std::string_view sent = std::string_view(bytes).substr(0, mostPerCall == 97 ? 20'000 : bytes.size());
        CHECK((Link::carry(link.client, link.server, sent, readSize) == sent));
        CHECK_FALSE(link.server.stream->hasBufferedInput());
      }
    }
  }
}

TEST_CASE("neither bytes nor files nor the secret travel in the clear") {
  const TempDir dir;
  const std::string text = frameLike(4) + "words that must stay private";
  writeFile(dir / "file", text);
  for (const Protection protection : kProtections) {
    Link link = connected(protection);
    CHECK(Link::carry(link.client, link.server, text) == text);
    CHECK(orThrow(link.client.stream->writeFile(*orThrow(File::open(dir / "file")), 0, text.size())) == text.size());
    std::string fromFile;
    Link::drive([&] { return (fromFile += link.server.read()).size() == text.size(); });
    CHECK(fromFile == text);
    CHECK(link.client.tap->written.find("private") == std::string::npos);
    CHECK(link.client.tap->written.find(kSecret) == std::string::npos);
  }
}

TEST_CASE("many small pieces share one record and one system call") {
  Link link = connected(Protection::tls);
  const std::string piece = frameLike(100);
  const std::vector<std::string_view> pieces(500, piece);
  const Tap& sending = *link.client.tap;
  const std::size_t writes = sending.writes;
  const std::size_t size = sending.written.size();
  REQUIRE(orThrow(link.client.stream->write(pieces, false)) == 50'000);
  CHECK(sending.writes == writes + 1);
  CHECK(sending.written.size() - size == 50'000 + (4 * 22));
  std::string received;
  Link::drive([&] { return (received += link.server.read(1 << 16)).size() == 50'000; });
  CHECK(received.substr(49'900) == piece);
}

TEST_CASE("input that polling would not announce is declared") {
  for (const Protection protection : kProtections) {
    Link link = connected(protection);
    const std::string bytes = frameLike(10);
    REQUIRE(orThrow(link.client.stream->write(std::array{std::string_view(bytes)}, false)) == 10);
    Link::drive([&] { return !link.server.read(9).empty(); });
    CHECK(link.server.stream->hasBufferedInput());
    CHECK(link.server.read(9) == bytes.substr(9));
    CHECK_FALSE(link.server.stream->hasBufferedInput());
  }
}

TEST_CASE("a full socket makes a stream hold one batch and no more") {
  Link link = connected(Protection::tls);
  const std::string bytes = frameLike(1 << 20);
  const std::array pieces{std::string_view(bytes)};
  link.client.tap->blocked = true;
  const std::size_t taken = orThrow(link.client.stream->write(pieces, false));
  CHECK(taken <= 256 << 10);
  CHECK(orThrow(link.client.stream->write(pieces, false)) == 0);
  CHECK_FALSE(orThrow(link.client.stream->flush()));
  link.client.tap->blocked = false;
  std::string received;
  Link::drive([&] { return (received += link.server.read()).size() == taken || (link.client.stream->flush(), false); });
  CHECK((received == bytes.substr(0, taken)));
}

TEST_CASE("a changed bit ends the stream after the good bytes before it") {
  const std::string bytes = frameLike(60'000);
  for (const Protection protection : {Protection::tls, Protection::gcm}) {
    Link link = connected(protection);
    link.client.tap->flipAt = link.client.tap->written.size() + 40'000;
    CHECK((Link::carry(link.client, link.server, bytes, 1 << 16) == bytes.substr(0, 32'768)));
    CHECK(fails(link.server.outcome, ErrorCode::disconnected));
  }
}

TEST_CASE("the end of a stream comes after its last bytes") {
  for (const Protection protection : kProtections) {
    Link link = connected(protection);
    const std::string bytes = frameLike(10);
    REQUIRE(orThrow(link.client.stream->write(std::array{std::string_view(bytes)}, false)) == 10);
    link.client.stream->endWrites();
    std::string received;
    Link::drive([&] { return received += link.server.read(), !link.server.stream; });
    CHECK(received == bytes);
    CHECK(fails(link.server.outcome, ErrorCode::disconnected, {"closed"}));
  }
}

TEST_CASE("writing to a peer that has gone fails without a signal") {
  Link link = connected(Protection::tls);
  link.server.stream.reset();
  Result<std::size_t> written;
  Link::drive([&] { return !(written = link.client.stream->write(std::array{std::string_view("more")}, false)); });
  CHECK(fails(written, ErrorCode::disconnected));
  link.client.stream->endWrites();
}

TEST_CASE("TLS changes its key before it wears out") {
  Link link({}, {.secret = kSecret});
  const auto context = std::make_shared<transport::TlsContext>(kSecret, TlsOptions{});
  auto tls =
      std::make_unique<transport::TlsStream>(std::move(link.client.stream), context, context->client("h", true), 2);
  Link::drive([&] { return link.server.advance() || (tls->handshake(), false); });
  link.client.stream = std::move(tls);
  const std::size_t before = link.client.tap->written.size();
  const std::string bytes = frameLike(8 << 14);
  CHECK((Link::carry(link.client, link.server, bytes) == bytes));
  // Eight records of data, and four that each announce a new key.
  CHECK(link.client.tap->written.size() - before == bytes.size() + (8 * 22) + (4 * 27));
}

}  // namespace baton::test::streams
