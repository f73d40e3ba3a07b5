#pragma once

#include <support/socket.hpp>

#include <array>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

namespace baton::test {

/// A way through a Proxy.
enum class Way : std::uint8_t { toServer, toClient };

/// Relays connections on 127.0.0.1 to a port, and does them harm on request. Counts of bytes are over all its
/// connections. Peers that meet through it never move to shared memory. Thread-safe.
class Proxy {
 public:
  explicit Proxy(int serverPort);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] int port() const { return listener_.port(); }

  /// Closes every connection, losing what it holds. New ones are relayed.
  void cut();
  /// Passes `bytes` more bytes, and cuts in place of passing the next.
  void cutAfter(Way way, std::uint64_t bytes);
  /// Passes `bytes` more bytes, then nothing, not even the end of a stream, while the sockets stay open.
  void stall(Way way, std::uint64_t bytes = 0);
  /// Ends the stalls.
  void resume();
  /// Inverts one bit of the byte that follows the next `bytes`.
  void flipBitAfter(Way way, std::uint64_t bytes);
  /// Holds each piece, either way, for `span` before it passes.
  void delay(std::chrono::milliseconds span);

  /// The bytes that have passed.
  [[nodiscard]] std::uint64_t passed(Way way) const;
  /// Waits until `total` bytes have passed. Throws after kPatience.
  void waitUntilPassed(Way way, std::uint64_t total) const;
  /// The connections that it has accepted.
  [[nodiscard]] std::size_t connections() const;

 private:
  struct Link {
    Socket client;
    Socket server;
    bool cut = false;
    std::array<std::jthread, 2> pumps{};
  };
  /// Each fault is set at a value of `passed`.
  struct Flow {
    std::uint64_t passed = 0;
    std::optional<std::uint64_t> cutAt{};
    std::optional<std::uint64_t> stallAt{};
    std::optional<std::uint64_t> flipAt{};
  };

  void acceptAll(int serverPort);
  void pump(Link& link, Way way);
  /// Waits out a stall, then takes what may pass from the front of `held`. Nothing if the link is cut.
  std::optional<std::string> admit(Link& link, Way way, std::string& held);
  void schedule(Way way, std::optional<std::uint64_t> Flow::* fault, std::uint64_t bytes);
  void cutLocked();

  Listener listener_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::array<Flow, 2> flows_{};
  std::chrono::milliseconds delay_{};
  std::list<Link> links_;
  std::jthread acceptor_;
};

}  // namespace baton::test
