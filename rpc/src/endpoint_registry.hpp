#pragma once

#include "inbox.hpp"

#include <functional>
#include <map>
#include <mutex>

namespace baton::detail {

class LocalRoute;

/// The endpoints of one RpcEnv by name. Thread-safe.
class EndpointRegistry {
 public:
  explicit EndpointRegistry(EnvCore& env) : env_(env) {}

  /// Starts `endpoint`. Throws Error if the name is taken, or the RpcEnv is ending.
  std::shared_ptr<Route> add(const std::string& name, std::unique_ptr<RpcEndpoint> endpoint, bool hearsPeers);
  /// Frees the endpoint's name and has it stop.
  void stop(Inbox& inbox);
  /// Has all but the verifier stop, and takes no more.
  void stopAll();
  /// `onStop` has run.
  void finished(Inbox& inbox);

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<Inbox> find(const std::string& name) const;
  /// Why a message found no endpoint.
  [[nodiscard]] Error missing() const;
  /// Whether or not there is such an endpoint.
  [[nodiscard]] std::shared_ptr<Route> routeTo(const std::string& name) const;
  /// The oldest that takes Channels, or null.
  [[nodiscard]] std::shared_ptr<Inbox> channelTaker() const;
  /// All but the verifier whose `onStop` has not yet run, by age.
  [[nodiscard]] std::vector<std::shared_ptr<Inbox>> unfinished() const;
  [[nodiscard]] std::size_t countUnfinished() const;

  /// Has each endpoint that listens for peer events run `event`.
  void broadcast(const std::function<void(RpcEndpoint&)>& event) const;

 private:
  struct Entry {
    std::shared_ptr<Inbox> inbox;
    std::shared_ptr<LocalRoute> route;
  };

  EnvCore& env_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Entry> byName_;
  std::unordered_map<Inbox*, std::uint64_t> ages_;  // Until they have finished, which they do before they are freed.
  std::unordered_set<Inbox*> hearPeers_;
  std::map<std::uint64_t, Inbox*> takeChannels_;
  std::uint64_t lastAge_ = 0;
  bool closed_ = false;
};

}  // namespace baton::detail
