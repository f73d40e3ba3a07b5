#include <baton/base/text.hpp>
#include <baton/transport/address.hpp>

#include <algorithm>
#include <charconv>
#include <ostream>

namespace baton {

Result<RpcAddress> RpcAddress::parse(std::string_view text) {
  const auto refuse = [text](const std::string& reason) {
    return failure(ErrorCode::invalidArgument, inQuotes(text) + " is not HOST:PORT: " + reason);
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return refuse("it has no port");

  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return refuse("an IPv6 address goes in brackets, as in [::1]:7077");
  }
  const auto forbidden = [](char c) { return c <= ' ' || c > '~' || c == '[' || c == ']' || c == '/' || c == '@'; };
  if (host.empty() || std::ranges::any_of(host, forbidden)) return refuse("the host is not a name or an address");

  int port = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, port);
  if (error != std::errc() || stop != end || port < 1 || port > 65535) return refuse("a port is 1 to 65535");
  return RpcAddress(std::string(host), port);
}

std::string RpcAddress::toString() const {
  const bool ipv6 = host.find(':') != std::string::npos;
  return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

std::ostream& operator<<(std::ostream& out, const RpcAddress& address) { return out << address.toString(); }

}  // namespace baton
