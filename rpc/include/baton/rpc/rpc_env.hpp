#pragma once

#include <baton/rpc/rpc_endpoint.hpp>
#include <baton/rpc/rpc_env_config.hpp>
#include <baton/rpc/stats.hpp>

namespace baton {

namespace detail {
class EnvCore;
}  // namespace detail

/// A process's place in the network: it owns endpoints, connections and threads. Thread-safe. Several in one process
/// are independent.
class RpcEnv {
 public:
  /// Starts listening if `config.port` is set. Throws Error if it cannot, or if a setting is wrong.
  explicit RpcEnv(RpcEnvConfig config = {});
  RpcEnv(const RpcEnv&) = delete;
  RpcEnv& operator=(const RpcEnv&) = delete;
  /// Fails pending asks with `stopped`, lets queued messages run and sent ones leave, and stops every endpoint.
  /// From one of its own handlers it returns at once, and the rest follows.
  ~RpcEnv();

  /// Creates an `Endpoint` from `args` under `name`. Throws Error with `alreadyExists` if the name is taken.
  template <class Endpoint, class... Args>
  RpcEndpointRef setupEndpoint(const std::string& name, Args&&... args) {
    static_assert(std::is_base_of_v<RpcEndpoint, Endpoint>, "an endpoint derives from baton::RpcEndpoint");
    if constexpr (std::is_base_of_v<RpcEndpoint, Endpoint>) {
      return adopt(name, std::make_unique<Endpoint>(std::forward<Args>(args)...), !detail::IgnoresPeers<Endpoint>);
    }
    return {};
  }
  /// Creates an endpoint from one or more handlers.
  template <int&... NoExplicitArguments, class... Handlers>
    requires(sizeof...(Handlers) > 0)
  RpcEndpointRef setupEndpoint(const std::string& name, Handlers... handlers) {
    return adopt(name, std::make_unique<detail::LambdaEndpoint>(std::move(handlers)...), false);
  }
  /// Tells an endpoint of this RpcEnv to stop, and returns at once. Its name is free from now on.
  void stop(const RpcEndpointRef& ref);

  /// A ref to an endpoint, once its RpcEnv has confirmed that it exists. Throws Error.
  RpcEndpointRef setupEndpointRef(const RpcAddress& address, const std::string& name);
  /// The same for `baton://name@host:port`.
  RpcEndpointRef setupEndpointRefByURI(std::string_view uri);
  /// `setupEndpointRef` without waiting.
  Future<RpcEndpointRef> asyncSetupEndpointRef(const RpcAddress& address, const std::string& name);
  /// `setupEndpointRefByURI` without waiting.
  Future<RpcEndpointRef> asyncSetupEndpointRefByURI(std::string_view uri);
  /// A ref that nobody has confirmed, at no cost. An ask to an endpoint that does not exist gives `notFound`.
  RpcEndpointRef endpointRef(const RpcAddress& address, const std::string& name);

  /// One round trip to the RpcEnv at `address`.
  Future<void> ping(const RpcAddress& address, const AskOptions& options = {});
  /// Whether the peer is Baton, or else plain Spark, to which asks fail with `badMessage`. Connects if need be.
  Future<bool> speaksBaton(const RpcAddress& address, const AskOptions& options = {});
  /// Opens a connection of its own for Spark's frames, which may be written at once. `handler` runs as the current
  /// endpoint's code, or else on this RpcEnv's threads.
  Channel openChannel(const RpcAddress& address, std::unique_ptr<ChannelHandler> handler);

  /// Completes after `delay`, or with `stopped` at shutdown. Cancellable.
  Future<void> sleep(Duration delay);
  /// Runs `work`, which may block, on a thread of the pool. The Future has what it returns or throws.
  template <class F>
  Future<std::invoke_result_t<F&>> offload(F work) {
    Promise<std::invoke_result_t<F&>> promise(*this);
    auto future = promise.future();
    runOnPool(
        [promise = std::move(promise), work = std::move(work)]() mutable { detail::completeFrom(promise, work); });
    return future;
  }
  /// Runs a Task, or a lambda that returns one, on this RpcEnv's threads.
  template <class Work>
  auto spawn(Work work) {
    const auto executor = detail::executorOf(*this);
    return detail::spawnOn(*executor, std::make_shared<detail::PromiseSource>(executor),
                           detail::toTask(std::move(work)), nullptr);
  }
  /// Where a callback registered now would run: in the current endpoint, or else on this RpcEnv's threads.
  std::shared_ptr<Executor> currentExecutor();

  /// Where peers reach it. In client mode the port is 0.
  [[nodiscard]] const RpcAddress& address() const;
  [[nodiscard]] const RpcEnvConfig& config() const;
  /// The time by which its deadlines and timers go.
  [[nodiscard]] TimePoint now() const;
  /// Its recycled memory, for large Buffers.
  [[nodiscard]] const BufferPool& buffers() const;
  /// A handle that stays valid after this RpcEnv is destroyed, when all that is asked of it fails with `stopped`.
  [[nodiscard]] std::shared_ptr<RpcEnv> share() const;

  [[nodiscard]] RpcStats stats() const;
  /// The `stats()` of the RpcEnv at `address`.
  Future<RpcStats> statsOf(const RpcAddress& address, const AskOptions& options = {});
  /// The counter `name` of `stats().metrics`, made on first use. Valid for as long as this RpcEnv or a `share()` is.
  std::atomic<std::int64_t>& counter(const std::string& name, const std::string& help);
  /// Publishes `read()` in `stats().metrics` while the returned token lives. Any thread may call `read`, even just
  /// after the token has gone, so it owns what it reads. Gauges of one name are summed.
  [[nodiscard]] std::shared_ptr<void> gauge(const std::string& name, const std::string& help,
                                            Function<std::int64_t()> read);

  /// Takes no more work from peers, lets accepted work finish within `drainTimeout`, then ends. Returns at once.
  void shutdown();
  /// Has SIGINT and SIGTERM call `shutdown`. A second one ends the process as usual.
  void shutdownOnSignal();
  /// Waits until it has ended. Throws Error with `deadlock` on one of its own threads.
  void awaitTermination();

 private:
  friend class detail::EnvCore;
  friend std::shared_ptr<Executor> detail::executorOf(RpcEnv& env);
  RpcEnv(detail::EnvCore* core, std::shared_ptr<detail::EnvCore> owned) : core_(core), owned_(std::move(owned)) {}

  RpcEndpointRef adopt(const std::string& name, std::unique_ptr<RpcEndpoint> endpoint, bool hearsPeers);
  void runOnPool(Function<void()> work);

  detail::EnvCore* core_;
  std::shared_ptr<detail::EnvCore> owned_;  // Null in a handle from share().
};

}  // namespace baton
