#include <baton/base/text.hpp>
#include <baton/rpc/rpc_env.hpp>

#include "channel_state.hpp"
#include "env_core.hpp"
#include "scope.hpp"
#include "verifier.hpp"

namespace baton {
namespace {

using detail::RpcEndpointVerifier;

/// A Future of `convert(outcome)`, which is Baton's own brief code and so needs no endpoint's turn.
template <class U, class T, class Convert>
Future<U> mapOutcome(const Future<T>& upstream, Convert convert) {
  Promise<U> promise(detail::PromiseSource::following(upstream.state().get()));
  Future<U> mapped = promise.future();
  detail::forwardCancel(promise, upstream.state());
  upstream.state()->addInternal(detail::continuation([state = upstream.state(), promise = std::move(promise), convert] {
    promise.complete(convert(state->outcome()));
  }));
  return mapped;
}

/// Turns what `start` throws into a failed Future.
template <class Start>
auto orFailed(RpcEnv& env, Start start) -> Future<typename decltype(start())::Value> {
  try {
    return start();
  } catch (const Error& error) {
    const Promise<typename decltype(start())::Value> promise(env);
    promise.complete(failure(error));
    return promise.future();
  }
}

Result<detail::EndpointId> parseUri(std::string_view uri) {
  constexpr std::string_view kScheme = "baton://";
  const std::string complaint = inQuotes(uri) + " is not baton://NAME@HOST:PORT";
  const std::size_t at = uri.rfind('@');
  if (!uri.starts_with(kScheme) || at == std::string_view::npos || at == kScheme.size()) {
    return failure(ErrorCode::invalidArgument, complaint);
  }
  const Result<RpcAddress> address = RpcAddress::parse(uri.substr(at + 1));
  if (!address) return failure(address.error().within(complaint));
  return detail::EndpointId{std::string(uri.substr(kScheme.size(), at - kScheme.size())), *address};
}

}  // namespace

std::shared_ptr<Executor> detail::executorOf(RpcEnv& env) { return env.core_->dispatcher().shared_from_this(); }

RpcEnv::RpcEnv(RpcEnvConfig config) : core_(nullptr), owned_(detail::EnvCore::start(std::move(config))) {
  core_ = owned_.get();
}

RpcEnv::~RpcEnv() {
  if (owned_) owned_->destroy();
}

RpcEndpointRef RpcEnv::adopt(const std::string& name, std::unique_ptr<RpcEndpoint> endpoint, bool hearsPeers) {
  RpcEndpointRef ref(core_->endpoints().add(name, std::move(endpoint), hearsPeers));
  core_->startAccepting();
  return ref;
}

void RpcEnv::stop(const RpcEndpointRef& ref) {
  if (ref != RpcEndpointRef(core_->endpoints().routeTo(ref.name())) || ref.name() == RpcEndpointVerifier::kName) {
    throw Error(ErrorCode::invalidArgument, "stop " + ref.uri() + ": it is not an endpoint that this RpcEnv set up");
  }
  if (const auto inbox = core_->endpoints().find(ref.name())) core_->endpoints().stop(*inbox);
}

RpcEndpointRef RpcEnv::endpointRef(const RpcAddress& address, const std::string& name) {
  return RpcEndpointRef(core_->routeTo({name, address}));
}

Future<RpcEndpointRef> RpcEnv::asyncSetupEndpointRef(const RpcAddress& address, const std::string& name) {
  return orFailed(*this, [&] {
    const RpcEndpointRef ref = endpointRef(address, name);
    const Duration timeout = config().lookupTimeout;
    const Future<bool> exists =
        RpcEndpointVerifier::beside(ref).ask(detail::CheckExistence{name}, {.timeout = timeout});
    return mapOutcome<RpcEndpointRef>(exists, [ref, timeout](const Result<bool>& outcome) -> Result<RpcEndpointRef> {
      if (outcome.value_or(false)) return ref;
      Error error =
          outcome ? Error(ErrorCode::notFound, "there is no such endpoint") : detail::withoutContext(outcome.error());
      if (error.code() == ErrorCode::timeout) {
        error = Error(error.code(), "no reply within " + toString(timeout) + " (RpcEnvConfig::lookupTimeout)");
      }
      return failure(error.within("look up " + ref.uri()));
    });
  });
}

Future<RpcEndpointRef> RpcEnv::asyncSetupEndpointRefByURI(std::string_view uri) {
  return orFailed(*this, [&] {
    const detail::EndpointId id = orThrow(parseUri(uri));
    return asyncSetupEndpointRef(id.address, id.name);
  });
}

RpcEndpointRef RpcEnv::setupEndpointRef(const RpcAddress& address, const std::string& name) {
  return asyncSetupEndpointRef(address, name).get();
}

RpcEndpointRef RpcEnv::setupEndpointRefByURI(std::string_view uri) { return asyncSetupEndpointRefByURI(uri).get(); }

Future<void> RpcEnv::ping(const RpcAddress& address, const AskOptions& options) {
  return orFailed(*this, [&] {
    const Future<void> pong = endpointRef(address, RpcEndpointVerifier::kName).ask(detail::Ping{}, options);
    return mapOutcome<void>(pong, [address](const Result<void>& outcome) -> Result<void> {
      if (outcome) return {};
      return failure(detail::withoutContext(outcome.error()).within("reach " + address.toString()));
    });
  });
}

Future<bool> RpcEnv::speaksBaton(const RpcAddress& address, const AskOptions& options) {
  return mapOutcome<bool>(ping(address, options), [](const Result<void>& outcome) -> Result<bool> {
    if (outcome || outcome.error().code() == ErrorCode::badMessage) return outcome.has_value();
    return failure(outcome.error());
  });
}

Future<RpcStats> RpcEnv::statsOf(const RpcAddress& address, const AskOptions& options) {
  return orFailed(*this,
                  [&] { return endpointRef(address, RpcEndpointVerifier::kName).ask(detail::GetStats{}, options); });
}

Channel RpcEnv::openChannel(const RpcAddress& address, std::unique_ptr<ChannelHandler> handler) {
  if (!handler) throw Error(ErrorCode::invalidArgument, "openChannel() needs a handler");
  orThrow(RpcAddress::parse(address.toString()));
  return detail::ChannelState::open(*core_, address, std::move(handler));
}

Future<void> RpcEnv::sleep(Duration delay) {
  Future<void> future = core_->sleep(delay);
  future.inheritCancellation();
  return future;
}

void RpcEnv::runOnPool(Function<void()> work) {
  core_->dispatcher().runOnPool(detail::JobList(detail::makeJob([work = std::move(work)] {
    const detail::ScopeGuard mayBlock({});
    work();
  })));
}

std::shared_ptr<Executor> RpcEnv::currentExecutor() { return detail::currentExecutorOr(core_->dispatcher()); }

const RpcAddress& RpcEnv::address() const { return core_->address(); }

const RpcEnvConfig& RpcEnv::config() const { return core_->config(); }

TimePoint RpcEnv::now() const { return core_->dispatcher().now(); }

const BufferPool& RpcEnv::buffers() const { return core_->buffers(); }

std::shared_ptr<RpcEnv> RpcEnv::share() const { return {core_->shared_from_this(), &core_->facade()}; }

RpcStats RpcEnv::stats() const { return core_->stats(); }

std::atomic<std::int64_t>& RpcEnv::counter(const std::string& name, const std::string& help) {
  return core_->metrics().counter(name, help);
}

std::shared_ptr<void> RpcEnv::gauge(const std::string& name, const std::string& help, Function<std::int64_t()> read) {
  return core_->metrics().gauge(name, help, std::move(read));
}

void RpcEnv::shutdown() { core_->shutdown(); }

void RpcEnv::shutdownOnSignal() {
  transport::Loop& loop = core_->dispatcher().firstReactor().loop();
  // Waits, since a signal that came before the handlers were in place would end the process.
  Promise<void> installed(*this);
  const Future<void> done = installed.future();
  loop.post([&loop, core = core_, installed = std::move(installed)] {
    loop.onTerminationSignal([core] { core->shutdown(); });
    installed.complete({});
  });
  done.result();
}

void RpcEnv::awaitTermination() { core_->awaitTermination(); }

}  // namespace baton
