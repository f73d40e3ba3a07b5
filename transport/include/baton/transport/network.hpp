#pragma once

#include <baton/transport/stream.hpp>

#include <memory>
#include <vector>

namespace baton::transport {

/// A bound port. Used by one thread at a time.
class Acceptor {
 public:
  virtual ~Acceptor() = default;

  /// The descriptor to poll: readable when `accept` has something.
  [[nodiscard]] virtual int fd() const = 0;
  [[nodiscard]] virtual RpcAddress address() const = 0;
  /// The next connection, or null if none is waiting.
  virtual Result<std::unique_ptr<Stream>> accept() = 0;
};

/// The operating system's TCP. Tests override parts of it. Thread-safe.
class Network {
 public:
  virtual ~Network() = default;

  /// The numeric addresses of a name, in the order to try them. May block. Never called for a numeric host.
  virtual Result<std::vector<std::string>> resolve(const std::string& host);
  /// Binds a numeric address. A port in use is `alreadyExists`.
  virtual Result<std::unique_ptr<Acceptor>> listen(const RpcAddress& address);
  /// Starts to connect to a numeric address; `Stream::connected` tells the outcome once `fd()` is writable.
  virtual Result<std::unique_ptr<Stream>> connect(const RpcAddress& address);
};

/// Whether `host` is an IPv4 or IPv6 number.
bool isNumeric(const std::string& host);
/// Whether a numeric host can be reached only from this machine.
bool isLoopback(const std::string& host);
/// Whether a numeric host stands for every interface.
bool isWildcard(const std::string& host);

}  // namespace baton::transport
