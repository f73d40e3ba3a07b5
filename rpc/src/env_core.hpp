#pragma once

#include <baton/rpc/rpc_env.hpp>
#include <baton/transport/link.hpp>

#include "dispatcher.hpp"
#include "endpoint_registry.hpp"
#include "inbox_budget.hpp"
#include "metric_registry.hpp"
#include "peers.hpp"

namespace baton::detail {

class Sender;
class Server;

/// `baton://name@host:port`, or `baton-client://name`.
std::string uriOf(const EndpointId& id);
/// Throws Error unless `name` can be an endpoint's.
void checkEndpointName(const std::string& name);

/// The parts of an RpcEnv. Refs and Futures keep it in memory, but shutdown takes its threads, sockets and endpoints.
class EnvCore : public std::enable_shared_from_this<EnvCore> {
 public:
  /// Throws Error if a setting is wrong or the port cannot be bound.
  static std::shared_ptr<EnvCore> start(RpcEnvConfig config);
  explicit EnvCore(RpcEnvConfig config);
  ~EnvCore();

  [[nodiscard]] const RpcEnvConfig& config() const { return config_; }
  [[nodiscard]] const RpcAddress& address() const { return localCaller_.address; }
  [[nodiscard]] const Caller& localCaller() const { return localCaller_; }
  [[nodiscard]] Dispatcher& dispatcher() const { return *dispatcher_; }
  [[nodiscard]] transport::TransportContext& transportContext() const { return *transport_; }
  [[nodiscard]] const BufferPool& buffers() const { return transport_->pool; }
  /// Only while an endpoint has not finished.
  [[nodiscard]] ActorSystem& actorSystem() const { return *actorSystem_; }
  [[nodiscard]] EndpointRegistry& endpoints() { return endpoints_; }
  [[nodiscard]] Peers& peers() { return peers_; }
  [[nodiscard]] InboxBudget& budget() { return budget_; }
  [[nodiscard]] MetricRegistry& metrics() { return metrics_; }
  /// The handle that `RpcEnv::share` and endpoints get.
  [[nodiscard]] RpcEnv& facade() { return facade_; }

  [[nodiscard]] EndpointId idOf(const std::string& name) const;
  std::shared_ptr<Route> routeTo(const EndpointId& id);
  [[nodiscard]] transport::Hello hello() const;
  Reactor& pickReactor() const { return dispatcher_->pickReactor(transport_->connections); }
  std::shared_ptr<transport::Connection> newConnection(Reactor& reactor);
  Future<void> sleep(Duration delay);
  /// Lets waiting peers in. Until then a lookup could come before the endpoint that it seeks.
  void startAccepting();
  [[nodiscard]] RpcStats stats() const;
  void log(LogLevel level, const Error& error) const;

  /// @name Ending, in shutdown.cpp
  /// @{
  /// Whether it takes work from peers.
  [[nodiscard]] bool isRunning() const { return phase_.load(std::memory_order_relaxed) == Phase::running; }
  /// Whether this thread may still send, or ask.
  [[nodiscard]] bool accepts(bool ask) const { return isRunning() || acceptsWhileEnding(ask); }
  static Error stopped() { return {ErrorCode::stopped, "the RpcEnv has been shut down"}; }
  /// Starts a graceful end, unless one has begun.
  void shutdown();
  /// Ends it, and waits for that unless this is one of its own threads.
  void destroy();
  void awaitTermination();
  /// @}

  WeakSet<Sender> senders;
  std::atomic<std::uint64_t> lastGeneration{0};  ///< Counts the connections that it has dialled.
  std::mutex waitsMutex;                         ///< Guards every Inbox's `waitEdge`.

 private:
  enum class Phase : std::uint8_t { running, draining, sendsOnly, closed };

  [[nodiscard]] bool acceptsWhileEnding(bool ask) const;
  void trimPeriodically();
  bool beginEnding();
  void endOnOwnThread(bool graceful);
  void end(bool graceful);
  void letEndpointsFinish(bool graceful, TimePoint deadline);
  void skipQueuedWork() const;
  void stopPendingCalls();
  void closeConnections(TimePoint deadline);

  const RpcEnvConfig config_;
  const std::uint64_t instance_;
  Caller localCaller_;
  std::shared_ptr<transport::TransportContext> transport_;
  std::shared_ptr<Dispatcher> dispatcher_;
  std::unique_ptr<ActorSystem> actorSystem_;
  std::unique_ptr<Server> server_;
  EndpointRegistry endpoints_{*this};
  Peers peers_{*this};
  InboxBudget budget_;
  MetricRegistry metrics_;
  WeakSet<transport::Connection> connections_;
  RpcEnv facade_{this, nullptr};

  std::atomic<Phase> phase_{Phase::running};
  std::mutex mutex_;
  std::weak_ptr<Sender> sleeps_;
  std::thread closer_;
  const std::shared_ptr<FutureState<void>> terminated_ = std::make_shared<FutureState<void>>();
};

}  // namespace baton::detail
