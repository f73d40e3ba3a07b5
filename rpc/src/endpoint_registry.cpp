#include "endpoint_registry.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"
#include "local_route.hpp"
#include "verifier.hpp"

namespace baton::detail {

std::shared_ptr<Route> EndpointRegistry::add(const std::string& name, std::unique_ptr<RpcEndpoint> endpoint,
                                             bool hearsPeers) {
  checkEndpointName(name);
  const auto inbox = std::make_shared<Inbox>(env_.shared_from_this(), name, std::move(endpoint));
  const auto route = LocalRoute::create(env_, name);
  const std::scoped_lock lock(mutex_);
  if (closed_) throw EnvCore::stopped().within("set up the endpoint " + inQuotes(name));
  if (!byName_.try_emplace(name, Entry{inbox, route}).second) {
    throw Error(ErrorCode::alreadyExists, inQuotes(env_.config().name) + " already has an endpoint " + inQuotes(name));
  }
  ages_[inbox.get()] = ++lastAge_;
  if (hearsPeers) hearPeers_.insert(inbox.get());
  if (inbox->takesChannels()) takeChannels_[lastAge_] = inbox.get();
  // Under the lock, so that nothing can be queued before `onStart`.
  inbox->start();
  return route;
}

void EndpointRegistry::stop(Inbox& inbox) {
  decltype(byName_)::node_type removed;
  {
    const std::scoped_lock lock(mutex_);
    const auto entry = byName_.find(inbox.name());
    if (entry == byName_.end() || entry->second.inbox.get() != &inbox) return;
    removed = byName_.extract(entry);
    hearPeers_.erase(&inbox);
    takeChannels_.erase(ages_[&inbox]);
    // Under the lock, so that a route never prefers this one to a successor.
    inbox.stop();
  }
}

void EndpointRegistry::stopAll() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  for (const auto& inbox : unfinished()) stop(*inbox);
}

void EndpointRegistry::finished(Inbox& inbox) {
  const std::scoped_lock lock(mutex_);
  ages_.erase(&inbox);
}

std::shared_ptr<Inbox> EndpointRegistry::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = byName_.find(name);
  return entry != byName_.end() ? entry->second.inbox : nullptr;
}

Error EndpointRegistry::missing() const {
  if (!env_.isRunning()) return {ErrorCode::stopped, "its RpcEnv is shutting down"};
  return {ErrorCode::notFound, "there is no such endpoint: it was never set up, or has stopped"};
}

std::shared_ptr<Route> EndpointRegistry::routeTo(const std::string& name) const {
  std::unique_lock lock(mutex_);
  if (const auto entry = byName_.find(name); entry != byName_.end()) return entry->second.route;
  lock.unlock();
  return LocalRoute::create(env_, name);
}

std::shared_ptr<Inbox> EndpointRegistry::channelTaker() const {
  const std::scoped_lock lock(mutex_);
  return takeChannels_.empty() ? nullptr : takeChannels_.begin()->second->share();
}

std::vector<std::shared_ptr<Inbox>> EndpointRegistry::unfinished() const {
  std::vector<std::pair<std::uint64_t, std::shared_ptr<Inbox>>> aged;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [inbox, age] : ages_) {
      if (inbox->name() != RpcEndpointVerifier::kName) aged.emplace_back(age, inbox->share());
    }
  }
  std::ranges::sort(aged);
  std::vector<std::shared_ptr<Inbox>> inboxes;
  inboxes.reserve(aged.size());
  for (auto& [age, inbox] : aged) inboxes.push_back(std::move(inbox));
  return inboxes;
}

std::size_t EndpointRegistry::countUnfinished() const {
  const std::scoped_lock lock(mutex_);
  return ages_.size();
}

void EndpointRegistry::broadcast(const std::function<void(RpcEndpoint&)>& event) const {
  const std::scoped_lock lock(mutex_);
  for (Inbox* inbox : hearPeers_) inbox->enqueue(makeJob([inbox, event] { event(inbox->endpoint()); }));
}

}  // namespace baton::detail
