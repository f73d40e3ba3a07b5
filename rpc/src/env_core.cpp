#include "env_core.hpp"

#include <baton/base/text.hpp>

#include "outbox.hpp"
#include "server.hpp"
#include "verifier.hpp"

#include <random>

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// An RpcEnv that sets up no endpoint lets peers in after this long.
constexpr auto kAcceptsAnywayAfter = 100ms;
constexpr auto kTrimInterval = 10s;

void require(bool condition, const std::string& complaint) {
  if (!condition) throw Error(ErrorCode::invalidArgument, "RpcEnvConfig::" + complaint);
}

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

std::uint64_t newInstanceId() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace

std::string uriOf(const EndpointId& id) {
  if (id.address.port == 0) return "baton-client://" + id.name;
  return "baton://" + id.name + "@" + id.address.toString();
}

void checkEndpointName(const std::string& name) {
  if (name.empty() || name.size() > kLongestEndpointName) {
    throw Error(ErrorCode::invalidArgument,
                "an endpoint's name has 1 to 1024 bytes, not " + std::to_string(name.size()));
  }
}

EnvCore::EnvCore(RpcEnvConfig config)
    : config_(checked(std::move(config))),
      instance_(newInstanceId()),
      transport_(makeTransport(config_)),
      dispatcher_(std::make_shared<Dispatcher>(config_)),
      budget_(config_.inboxBytes) {
  terminated_->source = std::make_shared<PromiseSource>(dispatcher_);
  if (config_.port) server_ = std::make_unique<Server>(*this);
  localCaller_.address = localCaller_.peer = server_ ? server_->advertised() : RpcAddress(config_.host, 0);
  actorSystem_ = std::make_unique<ActorSystem>();
}

EnvCore::~EnvCore() = default;

std::shared_ptr<EnvCore> EnvCore::start(RpcEnvConfig config) {
  auto env = std::make_shared<EnvCore>(std::move(config));
  Dispatcher& dispatcher = env->dispatcher();
  dispatcher.start();
  env->endpoints_.add(RpcEndpointVerifier::kName, std::make_unique<RpcEndpointVerifier>(*env), false);
  env->trimPeriodically();
  if (env->config_.clock) {
    env->startAccepting();
  } else if (env->server_) {
    dispatcher.startTimer(dispatcher.now() + kAcceptsAnywayAfter, [env] { env->startAccepting(); });
  }
  return env;
}

void EnvCore::startAccepting() {
  if (server_) server_->start();
}

void EnvCore::trimPeriodically() {
  if (config_.clock) return;
  dispatcher_->startTimer(dispatcher_->now() + kTrimInterval, [this] {
    transport_->pool.trim();
    trimPeriodically();
  });
}

EndpointId EnvCore::idOf(const std::string& name) const {
  return server_ ? EndpointId{name, address(), 0} : EndpointId{name, {}, instance_};
}

std::shared_ptr<Route> EnvCore::routeTo(const EndpointId& id) {
  checkEndpointName(id.name);
  if (id.address.port == 0 && id.instance != 0) {
    return id.instance == instance_ ? endpoints_.routeTo(id.name) : peers_.outboxTo(id.instance)->routeTo(id.name);
  }
  if (id.address == address()) return endpoints_.routeTo(id.name);
  orThrow(RpcAddress::parse(id.address.toString()));
  return peers_.outboxTo(id.address, 0)->routeTo(id.name);
}

transport::Hello EnvCore::hello() const {
  return {.advertised = server_ ? address() : RpcAddress(), .instance = instance_};
}

std::shared_ptr<transport::Connection> EnvCore::newConnection(Reactor& reactor) {
  auto connection = std::make_shared<transport::Connection>(transport_, dispatcher_->share(reactor));
  connections_.add(connection);
  return connection;
}

Future<void> EnvCore::sleep(Duration delay) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Sender> sender = sleeps_.lock();
  if (!sender) {
    sender = std::make_shared<Sender>(shared_from_this());
    sleeps_ = sender;
    senders.add(sender);
  }
  lock.unlock();
  return sender->sleep(delay);
}

RpcStats EnvCore::stats() const {
  RpcStats stats{.name = config_.name,
                 .peers = peers_.stats(),
                 .metrics = metrics_.read(),
                 .threads = dispatcher_->pool().load().threads,
                 .connections = transport_->connections,
                 .refusedConnections = transport_->refusedConnections};
  for (const auto& inbox : endpoints_.unfinished()) {
    if (!inbox->isStopping()) stats.endpoints.push_back(inbox->stats());
  }
  return stats;
}

void EnvCore::log(LogLevel level, const Error& error) const {
  if (level >= config_.logger.level) config_.logger.write(level, error.within(config_.name).what());
}

}  // namespace baton::detail
