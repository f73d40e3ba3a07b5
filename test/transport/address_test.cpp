#include <baton/transport/network.hpp>
#include <support/checks.hpp>

namespace baton::test::addresses {

TEST_CASE("an address parses and prints back") {
  CHECK(RpcAddress::parse("[::1]:7077").value() == RpcAddress("::1", 7077));
  CHECK(RpcAddress::parse("node-3.invalid:1").value() == RpcAddress("node-3.invalid", 1));
  for (const std::string text : {"[::1]:7077", "127.0.0.1:65535", "localhost:1", "[fe80::1%lo]:80"}) {
    CHECK(RpcAddress::parse(text).value().toString() == text);
  }
}

TEST_CASE("a malformed address is refused with the reason") {
  const auto refused = [](std::string_view text, std::string_view reason) {
    return fails(RpcAddress::parse(text), ErrorCode::invalidArgument, {reason});
  };
  for (const char* text : {"", "host", "[::1]"}) CHECK(refused(text, "no port"));
  for (const char* text : {"h:", "h:0", "h:65536", "h:-1", "h:80x", "h: 80", "h:99999999999"}) {
    CHECK(refused(text, "1 to 65535"));
  }
  for (const char* text : {":80", "[]:80", "a b:80", "a@b:80", "a\nb:80"}) CHECK(refused(text, "host"));
  CHECK(refused("::1:80", "brackets"));
}

TEST_CASE("only addresses that no other machine can reach count as loopback") {
  for (const char* host : {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"}) CHECK(transport::isLoopback(host));
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1", "127.0.0.1.invalid", ""}) CHECK(!transport::isLoopback(host));
  for (const char* host : {"0.0.0.0", "::", "0::0"}) CHECK(transport::isWildcard(host));
  CHECK(!transport::isWildcard("127.0.0.1"));
  CHECK(!transport::isNumeric("localhost"));
}

}  // namespace baton::test::addresses
