#include "verifier.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"

namespace baton::detail {

Error withoutContext(const Error& error) {
  const std::string_view text = error.what();
  const std::size_t end = text.find(": ");
  return end == std::string_view::npos ? error : Error(error.code(), std::string(text.substr(end + 2)));
}

RpcEndpointVerifier::RpcEndpointVerifier(EnvCore& env) {
  receiveAndReply([&env](const CheckExistence& check) { return env.endpoints().find(check.name) != nullptr; });
  receiveAndReply([](Ping) {});
  receiveAndReply([&env](GetStats) { return env.stats(); });
  receiveAndReply([&env](const WatchEndpoint& watch, const RpcCallContext<void>& call) {
    const std::shared_ptr<Inbox> inbox = env.endpoints().find(watch.name);
    if (!inbox) return call.sendFailure(env.endpoints().missing());
    const auto held = std::make_shared<RpcCallContext<void>>(call);
    inbox->atStop(held.get(), [held] { held->sendFailure(Error(ErrorCode::stopped, "the endpoint has stopped")); });
    call.onCancel([weak = std::weak_ptr(inbox), key = held.get()] {
      if (const auto watched = weak.lock()) watched->removeHook(key);
    });
  });
}

}  // namespace baton::detail
