#include <baton/transport/security.hpp>

#include <support/checks.hpp>
#include <support/temp_dir.hpp>

#include "credentials.hpp"

namespace baton::test::secrets {

using transport::Security;

TEST_CASE("generated secrets are long and differ") {
  const std::string secret = generateSecret();
  CHECK(secret.size() == 64);
  CHECK(secret.find_first_not_of("0123456789ABCDEF") == std::string::npos);
  CHECK(secret != generateSecret());
}

TEST_CASE("a secret file may end in either line ending or none") {
  const TempDir dir;
  for (const char* ending : {"", "\n", "\r\n", "\n\n"}) {
    writeFile(dir / "secret", kSecret + ending);
    CHECK(orThrow(readSecretFile(dir / "secret")) == kSecret);
  }
}

TEST_CASE("what an editor adds to a secret file is not part of the secret") {
  const TempDir dir;
  for (const std::string& content :
       {"\xEF\xBB\xBF" + kSecret, "\n  " + kSecret + " \t\n", kSecret.substr(0, 40) + "\r\n" + kSecret.substr(40)}) {
    writeFile(dir / "secret", content);
    CHECK(orThrow(readSecretFile(dir / "secret")) == kSecret);
  }
}

TEST_CASE("a secret file that cannot serve is refused by name") {
  const TempDir dir;
  CHECK(fails(readSecretFile(dir / "absent"), ErrorCode::notFound, {"absent"}));
  CHECK(fails(readSecretFile(dir.path()), ErrorCode::io, {"directory"}));
  // An empty file must not turn protection off.
  writeFile(dir / "blank", "\n");
  CHECK(fails(readSecretFile(dir / "blank"), ErrorCode::invalidArgument, {"blank", "too short"}));
  CHECK(fails(readSecretFile("/dev/zero"), ErrorCode::invalidArgument, {"too long", "4096"}));
}

TEST_CASE("a short secret is refused without being shown") {
  const auto made = Security::create({.secret = "fifteen letters"});
  REQUIRE(fails(made, ErrorCode::invalidArgument, {"too short", "16", "baton keygen"}));
  CHECK_FALSE(mentions(made.error().what(), {"fifteen"}));
  CHECK(succeeds(Security::create({.secret = "sixteen  letters"})));
}

TEST_CASE("settings that ask for nothing give no Security") { CHECK(orThrow(Security::create({})) == nullptr); }

TEST_CASE("TLS files that cannot serve are refused by name") {
  const auto refused = [](const TlsOptions& tls, Words words) {
    return fails(Security::create({.tls = tls}), ErrorCode::invalidArgument, words);
  };
  const TlsOptions good = certificate("server");
  CHECK(refused({.ca = good.ca}, {"no certificate"}));
  CHECK(refused({good.certificate, good.key}, {"no ca"}));
  CHECK(refused({"absent.pem", good.key, good.ca}, {"absent.pem", "No such file"}));
  CHECK(refused({good.key, good.key, good.ca}, {"certificate", "server.key"}));
  CHECK(refused({good.certificate, certificate("client").key, good.ca}, {"client.key", "mismatch"}));
  CHECK(refused({good.certificate, certificate("locked").key, good.ca}, {"locked.key", "password"}));
  CHECK(refused({good.certificate, good.key, good.key}, {"ca", "server.key"}));
}

TEST_CASE("Spark settings that cannot work are refused") {
  const auto refused = [](const transport::SecuritySettings& settings, Words words) {
    return fails(Security::create(settings), ErrorCode::invalidArgument, words);
  };
  CHECK(refused({.sparkAuth = true}, {"needs a secret"}));
  CHECK(refused({.secret = kSecret, .sparkAuthOptions = {.encrypt = true}}, {"needs sparkAuth"}));
  CHECK(refused({.secret = kSecret, .sparkAuth = true, .sparkAuthOptions = {.engineVersion = 3}}, {"engineVersion"}));
}

}  // namespace baton::test::secrets
