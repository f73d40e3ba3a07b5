#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/base/time.hpp>
#include <baton/transport/network.hpp>
#include <baton/transport/security.hpp>

#include <atomic>

namespace baton::transport {

/// What all connections of one RpcEnv share. The settings are RpcEnvConfig's, and do not change once it is in use.
struct TransportContext {
  std::shared_ptr<Network> network;
  std::shared_ptr<const Security> security;  ///< Null without protection.
  BufferPool pool;

  Duration heartbeatInterval;
  Duration heartbeatTimeout;
  Duration connectTimeout;
  Duration handshakeTimeout;
  Duration frameTimeout;
  std::size_t maxMessageSize = 0;
  std::size_t maxChannelFrameSize = 0;
  std::size_t maxRings = 0;  ///< 0 keeps every connection on TCP.

  std::atomic<std::size_t> rings{0};
  std::atomic<std::size_t> connections{0};
  std::atomic<std::size_t> acceptedConnections{0};
  std::atomic<std::uint64_t> refusedConnections{0};
  std::atomic<std::uint64_t> lingeringBytes{0};  ///< Counts what finishing connections write, to show progress.
};

}  // namespace baton::transport
