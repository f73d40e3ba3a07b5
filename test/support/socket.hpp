#pragma once

#include <baton/base/file.hpp>

#include <string>

namespace baton::test {

/// A blocking TCP connection on 127.0.0.1, for a test that speaks raw bytes. One thread may read while one writes.
class Socket {
 public:
  explicit Socket(UniqueFd fd);
  /// Throws Error if nobody listens on `port`.
  static Socket connect(int port);

  /// False once the peer has gone.
  bool write(std::string_view bytes) const;  // NOLINT(modernize-use-nodiscard): often nobody cares.
  /// Waits, without a limit, for some bytes. Empty at the end of the stream.
  [[nodiscard]] std::string readSome() const;
  /// `size` bytes, or fewer if the stream ends first. Throws after kPatience.
  [[nodiscard]] std::string read(std::size_t size) const;
  /// All that arrives until the peer closes. Throws after kPatience.
  std::string readToEnd() const { return read(std::string::npos); }  // NOLINT(modernize-use-nodiscard): a wait.
  /// The peer sees the end of the stream.
  void endWrites() const;
  /// Aborts the connection, so that even a peer that only writes hears of it, and wakes whoever waits on it.
  void reset() const;

 private:
  [[nodiscard]] std::string receive(std::size_t most) const;

  UniqueFd fd_;
};

/// A listening port on 127.0.0.1.
class Listener {
 public:
  Listener();

  [[nodiscard]] int port() const { return port_; }
  /// Waits for a connection. Throws Error after `shut`.
  [[nodiscard]] Socket accept() const;
  /// Refuses connections from now on, and wakes `accept`.
  void shut() const;

 private:
  UniqueFd fd_;
  int port_;
};

/// A port of 127.0.0.1 that refuses connections, and that the system gives to nobody else while this lives. A server
/// that asks for it by number, with SO_REUSEADDR as Baton does, may listen on it.
class ReservedPort {
 public:
  ReservedPort();

  [[nodiscard]] int port() const { return port_; }

 private:
  UniqueFd fd_;
  int port_;
};

}  // namespace baton::test
