#pragma once

#include <baton/base/result.hpp>

#include <compare>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace baton {

/// A host, by name or number, and a port.
struct RpcAddress {
  RpcAddress() = default;
  RpcAddress(std::string hostName, int portNumber) : host(std::move(hostName)), port(portNumber) {}

  /// Reads `host:port` or `[IPv6]:port`.
  static Result<RpcAddress> parse(std::string_view text);
  /// The form that `parse` reads.
  [[nodiscard]] std::string toString() const;

  /// Lets an address travel in messages.
  template <class Archive>
  void serialize(Archive& archive) {
    archive(host, port);
  }

  friend auto operator<=>(const RpcAddress&, const RpcAddress&) = default;

  std::string host;
  int port = 0;
};

/// Prints `address.toString()`.
std::ostream& operator<<(std::ostream& out, const RpcAddress& address);

/// Who is at the other end of a connection.
struct Caller {
  RpcAddress address{};      ///< As the socket shows it, not as the peer claims.
  std::string identity{};    ///< The name in its verified certificate, if it showed one.
  std::string sparkAppId{};  ///< The application that it proved to be through Spark's handshakes, if it did.
  RpcAddress peer{};         ///< What `onConnected` and `onDisconnected` call it; the same on all its lanes.
};

}  // namespace baton

/// Lets an address be the key of an unordered container.
template <>
struct std::hash<baton::RpcAddress> {
  std::size_t operator()(const baton::RpcAddress& address) const noexcept {
    return (std::hash<std::string>()(address.host) * 31) + static_cast<std::size_t>(address.port);
  }
};
