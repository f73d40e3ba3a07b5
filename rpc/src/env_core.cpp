#include "env_core.hpp"

#include <baton/base/text.hpp>

#include "configuration.hpp"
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
