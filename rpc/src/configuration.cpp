#include "configuration.hpp"

#include <baton/serialization/output_archive.hpp>

namespace baton::detail {
namespace {

void require(bool condition, const std::string& complaint) {
  if (!condition) throw Error(ErrorCode::invalidArgument, "RpcEnvConfig::" + complaint);
}

}  // namespace

RpcEnvConfig checked(RpcEnvConfig config) {
  const int port = config.port.value_or(0);
  require(port >= 0 && port <= 65535, "port is " + std::to_string(port) + ", not 0 to 65535");
  require(config.portRetries >= 0, "portRetries is negative");
  require(!config.host.empty(), "host is empty; 0.0.0.0 stands for every interface");
  require(!transport::isWildcard(config.advertisedHost), "advertisedHost is a wildcard, which no peer can dial");
  require(config.maxThreads > 0, "maxThreads is 0");
  require(config.maxLoops <= 1024, "maxLoops is above 1024");
  require(config.outboxBytes > 0, "outboxBytes is 0");
  require(config.inboxBytes > 1, "inboxBytes is 0");
  require(config.maxMessageSize > 0 && config.maxMessageSize <= OutputArchive::kLargest,
          "maxMessageSize is 0, or not below 2 GiB; larger data goes as blocks");
  require(config.decodeAllocationFactor <= 1U << 20U, "decodeAllocationFactor is above 2^20");
  for (const auto& [name, span] : {std::pair{"heartbeatInterval", config.heartbeatInterval},
                                   {"heartbeatTimeout", config.heartbeatTimeout},
                                   {"connectTimeout", config.connectTimeout},
                                   {"handshakeTimeout", config.handshakeTimeout},
                                   {"frameTimeout", config.frameTimeout}}) {
    require(span > Duration(), std::string(name) + " is not above zero");
  }
  return config;
}

std::shared_ptr<transport::TransportContext> makeTransport(const RpcEnvConfig& config) {
  auto context = std::make_shared<transport::TransportContext>();
  context->network = config.network ? config.network : std::make_shared<transport::Network>();
  context->security =
      orThrow(transport::Security::create({config.secret, config.tls, config.sparkAuth, config.sparkAuthOptions}));
  context->heartbeatInterval = config.heartbeatInterval;
  context->heartbeatTimeout = config.heartbeatTimeout;
  context->connectTimeout = config.connectTimeout;
  context->handshakeTimeout = config.handshakeTimeout;
  context->frameTimeout = config.frameTimeout;
  context->maxMessageSize = config.maxMessageSize;
  context->maxChannelFrameSize = config.maxChannelFrameSize;
  // A ring would bypass a network that a test has put in place.
  context->maxRings = config.sameHost && !config.network ? config.maxRings : 0;
  return context;
}

}  // namespace baton::detail
