#pragma once

#include <baton/base/log.hpp>
#include <baton/base/time.hpp>
#include <baton/transport/security_options.hpp>

#include <memory>
#include <optional>
#include <string>

namespace baton {

class Clock;
namespace transport {
class Network;
}  // namespace transport

// The defaults that are structs use parentheses: with braces, g++ 12 destroys them twice if a later value throws.

/// The settings of an RpcEnv. All have defaults.
struct RpcEnvConfig {
  /// Stands in logs and statistics.
  std::string name = "baton";
  /// Where to listen. Any address but loopback needs `secret`, `tls` or `insecure`.
  std::string host = "127.0.0.1";
  /// 0 takes any free port. Without one, the RpcEnv is in client mode and does not listen.
  std::optional<int> port{};
  /// The host in the refs that peers get. By default `host`, or this machine's name if that is a wildcard.
  std::string advertisedHost{};
  /// A key that all peers share: TLS 1.3 without certificates.
  std::string secret{};
  /// Mutual TLS with certificates.
  TlsOptions tls = TlsOptions();
  /// Listen beyond loopback although anyone who reaches the port can call every endpoint.
  bool insecure = false;
  /// Move busy connections between processes of one user on one host to shared memory.
  bool sameHost = true;
  /// Of an ask that sets none, and of the wait for room to send.
  Duration askTimeout = std::chrono::seconds(120);
  /// Of `setupEndpointRef`.
  Duration lookupTimeout = std::chrono::seconds(120);
  /// How long accepted work may take to finish at shutdown.
  Duration drainTimeout = std::chrono::seconds(10);
  /// How many further ports to try when `port` is in use.
  int portRetries = 0;
  /// Use `secret` with Spark's own handshakes, which are weaker than TLS.
  bool sparkAuth = false;
  /// Details of `sparkAuth`.
  SparkAuthOptions sparkAuthOptions = SparkAuthOptions();

  /// An otherwise silent connection carries a heartbeat this often.
  Duration heartbeatInterval = std::chrono::seconds(5);
  /// A peer that has been silent this long is taken for dead.
  Duration heartbeatTimeout = std::chrono::seconds(30);
  /// For resolving a name, and for connecting to each of its addresses.
  Duration connectTimeout = std::chrono::seconds(10);
  /// For a new connection to authenticate and say hello.
  Duration handshakeTimeout = std::chrono::seconds(10);
  /// For the rest of a frame to arrive once it has begun.
  Duration frameTimeout = std::chrono::minutes(10);

  /// Of one serialized message or reply, with its Buffers. Below 2 GiB.
  std::size_t maxMessageSize = std::size_t{128} << 20;
  /// Of one frame on a Channel. Spark uploads blocks of up to 200 MiB as one frame.
  std::size_t maxChannelFrameSize = std::size_t{256} << 20;
  /// Decoding a message may allocate this many times its size, and 16 MiB more.
  std::size_t decodeAllocationFactor = 64;
  /// Of messages that peers may have here unanswered, beyond a small window each. One endpoint gets at most half.
  std::size_t inboxBytes = std::size_t{512} << 20;
  /// Of messages waiting to go to one endpoint.
  std::size_t outboxBytes = std::size_t{64} << 20;
  /// Of accepted connections. Fewer if the process's limit on open files is lower.
  std::size_t maxConnections = 65536;
  /// Of connections in shared memory.
  std::size_t maxRings = 256;

  /// Of threads that run handlers and loops.
  unsigned maxThreads = 1024;
  /// Of event loops. 0: one for every two cores.
  unsigned maxLoops = 0;
  /// How long a thread polls for more traffic before it sleeps, while polling pays. 0 switches polling off.
  Duration pollTime = std::chrono::microseconds(100);

  /// Where log lines go.
  Logger logger = Logger();
  /// Replaces the operating system's network, for tests.
  std::shared_ptr<transport::Network> network{};
  /// Replaces the monotonic clock, for tests.
  std::shared_ptr<Clock> clock{};
};

}  // namespace baton
