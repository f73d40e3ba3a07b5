#pragma once

#include <rpc/messages.hpp>
#include <support/checks.hpp>
#include <support/events.hpp>
#include <support/process.hpp>

#include <algorithm>
#include <thread>

#define BATON_REMOTE_CASES(title, body)                             \
  static void body(Link link);                                      \
  TEST_CASE(title " (TCP)") { body(Link::tcp); }                    \
  TEST_CASE(title " (TLS)") { body(Link::tls); }                    \
  TEST_CASE(title " (shared memory)") { body(Link::sharedMemory); } \
  static void body(Link link)
#define BATON_ALL_CASES(title, body)                 \
  static void body(Link link);                       \
  TEST_CASE(title " (local)") { body(Link::local); } \
  BATON_REMOTE_CASES(title, body)
#define BATON_SOCKET_CASES(title, body)          \
  static void body(Link link);                   \
  TEST_CASE(title " (TCP)") { body(Link::tcp); } \
  TEST_CASE(title " (TLS)") { body(Link::tls); } \
  static void body(Link link)

/// A test that runs once for each `link`.
#define CONTRACT_CASE(title) BATON_ALL_CASES(title, DOCTEST_ANONYMOUS(contractCase))
/// The same for each `link` between two RpcEnvs.
#define REMOTE_CASE(title) BATON_REMOTE_CASES(title, DOCTEST_ANONYMOUS(remoteCase))
/// The same for each `link` that stays on its socket, as one through a proxy does.
#define SOCKET_CASE(title) BATON_SOCKET_CASES(title, DOCTEST_ANONYMOUS(socketCase))

namespace baton::contract {

using namespace std::chrono_literals;
using namespace baton::test;

/// What a Probe has been told.
struct Journal {
  Events<std::string> life;  ///< "start", "stop", and whatever the test adds.
  Events<Error> errors;
  Events<RpcAddress> connected;
  Events<RpcAddress> disconnected;
  Events<Error> networkErrors;
};

/// An endpoint whose handlers a test declares, and which notes its events.
class Probe : public RpcEndpoint {
 public:
  using Script = Function<void(Probe&)>;

  Probe(Journal& journal, const Script& declare, EndpointOptions options = {});

  using RpcEndpoint::receive;
  using RpcEndpoint::receiveAndReply;
  using RpcEndpoint::receiveChannels;

  void onStart() override;
  void onStop() override;
  void onError(const Error& error) override { journal_.errors.push(error); }
  void onConnected(const RpcAddress& peer) override { journal_.connected.push(peer); }
  void onDisconnected(const RpcAddress& peer) override { journal_.disconnected.push(peer); }
  void onNetworkError(const Error& error, const RpcAddress& /*peer*/) override { journal_.networkErrors.push(error); }

  Function<void()> atStart;
  Function<void()> atStop;

 private:
  Journal& journal_;
};

/// Runs `script` as the `onStart` of a new Probe.
RpcEndpointRef startProbe(RpcEnv& env, const std::string& name, Journal& journal, Probe::Script script);

/// Keeps a handler busy.
class Hold {
 public:
  /// For the handler.
  void enter() {
    entries_.push(0);
    released_.wait();
  }
  void waitUntilEntered(std::size_t count = 1) const { entries_.waitFor(count); }
  void release() { released_.open(); }

 private:
  Events<char> entries_;
  Gate released_;
};

using Deferred = Events<RpcCallContext<int>>;

/// A handler that leaves each Number for the test to answer.
inline auto deferTo(Deferred& calls) {
  return [&calls](Number /*number*/, RpcCallContext<int> call) { calls.push(std::move(call)); };
}

/// A server and a client joined by `link`; with Link::local they are one RpcEnv. What their handlers refer to must be
/// declared before it.
class Pair {
 public:
  explicit Pair(Link link, RpcEnvConfig config = {});

  RpcEnv& server() { return *server_; }
  RpcEnv& client() { return client_ ? *client_ : *server_; }
  void destroyServer() { server_.reset(); }
  void destroyClient() { (client_ ? client_ : server_).reset(); }
  /// Destroys the server and starts an empty one on the same port.
  void restartServer();
  /// One more RpcEnv that can reach both.
  [[nodiscard]] RpcEnvConfig config(std::optional<int> port = std::nullopt);

  /// The client's ref to an endpoint of the server.
  RpcEndpointRef ref(const std::string& name) { return client().endpointRef(address_, name); }
  /// Sets up an endpoint on the server, and returns the client's ref to it.
  template <class... Handlers>
  RpcEndpointRef serve(const std::string& name, Handlers... handlers) {
    server().setupEndpoint(name, std::move(handlers)...);
    return ref(name);
  }
  /// The same for a Probe.
  RpcEndpointRef probe(const std::string& name, Journal& journal, const Probe::Script& declare,
                       EndpointOptions options = {});
  /// Returns once the server has read what has left the client.
  void flush() { client().ping(address_).get(); }

  Events<std::string> log;

 private:
  Link link_;
  RpcEnvConfig config_;
  std::shared_ptr<void> reservation_;
  RpcAddress address_;
  std::unique_ptr<RpcEnv> server_;
  std::unique_ptr<RpcEnv> client_;
};

/// The sum of one figure over an RpcEnv's peers.
std::uint64_t total(const RpcEnv& env, std::uint64_t PeerStats::* figure);
/// The statistics of one endpoint.
EndpointStats statsOfEndpoint(const RpcEnv& env, const std::string& name);
/// Connects, and with Link::sharedMemory keeps the connection busy until it has moved there.
void establish(Link link, RpcEnv& client, const RpcAddress& server);
/// The command that runs peer.cpp in a `role`.
std::vector<std::string> peerCommand(const std::string& role, Link link, int port = 0);
/// 0, 1, 2 and so on.
std::vector<int> firstNumbers(int count);
/// Bytes in which every position is told from its neighbours.
std::string pattern(std::size_t size);

inline RpcAddress loopback(int port) { return {"127.0.0.1", port}; }

}  // namespace baton::contract
