#include "server.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "session.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// So many connections past the limit are let in only to be told of it.
constexpr std::size_t kRefusedPolitely = 16;
/// At the limit, a connection that has not shown what it is in this long makes way for a new one.
constexpr auto kEvictableAfter = 1s;
constexpr int kLastPort = 65535;

/// Descriptors are left for files, outgoing connections and the application.
std::size_t connectionLimit(std::size_t configured) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<std::size_t>(configured, files.rlim_cur - (files.rlim_cur / 8));
}

std::string machineName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), HOST_NAME_MAX) != 0) throw systemError("get this machine's name", errno);
  return name.data();
}

}  // namespace

Server::Server(EnvCore& env) : env_(env), limit_(connectionLimit(env.config().maxConnections)) {
  const RpcEnvConfig& config = env.config();
  std::unique_ptr<transport::Acceptor> acceptor = bind();
  advertised_ = {config.advertisedHost.empty() ? config.host : config.advertisedHost, acceptor->address().port};
  if (transport::isWildcard(advertised_.host)) advertised_.host = machineName();
  listener_ =
      std::make_shared<transport::Listener>(env.dispatcher().share(env.dispatcher().firstReactor()),
                                            std::move(acceptor), [this](auto stream) { onAccept(std::move(stream)); });
}

std::unique_ptr<transport::Acceptor> Server::bind() const {
  const RpcEnvConfig& config = env_.config();
  const transport::TransportContext& context = env_.transportContext();
  const int firstPort = config.port.value_or(0);
  const std::string action = "listen on " + printable(RpcAddress(config.host, firstPort).toString());
  const auto hosts =
      transport::isNumeric(config.host) ? std::vector{config.host} : context.network->resolve(config.host);
  if (!hosts) throw hosts.error().within(action);
  if (!context.security && !config.insecure && !std::ranges::all_of(*hosts, &transport::isLoopback)) {
    throw Error(ErrorCode::invalidArgument,
                action +
                    ": anyone who reaches the port could call every endpoint. Set a secret or tls; or insecure, "
                    "if the network is trusted");
  }

  const int lastPort = firstPort == 0 ? 0 : firstPort + std::min(config.portRetries, kLastPort - firstPort);
  Error error(ErrorCode::unreachable, "the host has no address");
  for (int port = firstPort; port <= lastPort; ++port) {
    for (const std::string& host : *hosts) {
      auto acceptor = context.network->listen({host, port});
      if (acceptor) return std::move(*acceptor);
      error = acceptor.error();
      // Binding the name's next address would leave its peers talking to whoever has this one.
      if (error.code() == ErrorCode::alreadyExists) break;
    }
    if (error.code() != ErrorCode::alreadyExists) break;
  }
  const bool retried = lastPort > firstPort && error.code() == ErrorCode::alreadyExists;
  throw error.within(retried ? action + " to " + std::to_string(lastPort) + " (RpcEnvConfig::portRetries)" : action);
}

void Server::onAccept(Result<std::unique_ptr<transport::Stream>> stream) {
  if (!stream) return noteRefusal(stream.error());
  const std::size_t open = env_.transportContext().acceptedConnections;
  std::optional<Error> refusal;
  if (open >= limit_ && !evictUnknown()) {
    refusal =
        Error(ErrorCode::overloaded, "it has " + std::to_string(limit_) +
                                         " connections (RpcEnvConfig::maxConnections, or the limit on open files)");
    noteRefusal(*refusal);
    if (open - limit_ >= kRefusedPolitely) return;
  }
  const TimePoint now = env_.dispatcher().now();
  while (!unknown_.empty() && now - unknown_.front().first > env_.config().handshakeTimeout.chrono())
    unknown_.pop_front();
  const auto connection = Session::accept(env_, std::move(*stream), refusal);
  if (!refusal) unknown_.emplace_back(now, connection);
}

/// Connections that never authenticate must not keep out those that would.
bool Server::evictUnknown() {
  while (!unknown_.empty() && env_.dispatcher().now() - unknown_.front().first > kEvictableAfter) {
    const auto oldest = unknown_.front().second.lock();
    unknown_.pop_front();
    if (!oldest || !oldest->isUnknown()) continue;
    oldest->abort({ErrorCode::overloaded, "its place was needed (RpcEnvConfig::maxConnections)"});
    return true;
  }
  return false;
}

void Server::noteRefusal(const Error& reason) {
  ++env_.transportContext().refusedConnections;
  const TimePoint now = env_.dispatcher().now();
  if (now < quietUntil_) return;
  quietUntil_ = now + 10s;
  env_.log(LogLevel::warning, reason.within("refuse a connection"));
}

}  // namespace baton::detail
