#pragma once

#include <baton/rpc/channel.hpp>
#include <baton/rpc/detail/handler.hpp>
#include <baton/rpc/rpc_endpoint_ref.hpp>

namespace baton {

/// How an endpoint's code shares threads.
enum class Threading : std::uint8_t {
  serial,      ///< One piece at a time, and messages in order.
  concurrent,  ///< Several pieces at once, in any order.
};

/// Options of one endpoint.
struct EndpointOptions {
  Threading threading = Threading::serial;
  /// The most pieces that a concurrent endpoint runs at once.
  unsigned maxConcurrency = 256;
};

namespace detail {
class Subscription {
 public:
  virtual ~Subscription() = default;
  virtual void cancel() = 0;
};

/// Hands the exception being handled to the current endpoint's `onError`.
void reportException();
}  // namespace detail

/// A timer or a watch. Copyable and thread-safe. Dropping it does not cancel.
class Cancellable {
 public:
  Cancellable() = default;
  /// For Baton's own use.
  explicit Cancellable(std::weak_ptr<detail::Subscription> subscription) : subscription_(std::move(subscription)) {}

  /// The callback does not start again.
  void cancel() const {
    if (const auto subscription = subscription_.lock()) subscription->cancel();
  }

 private:
  std::weak_ptr<detail::Subscription> subscription_;
};

/// An actor. A subclass declares its handlers in its constructor; an RpcEnv creates and owns it. Its handlers,
/// callbacks, timers and coroutines run between `onStart` and `onStop`, and may block.
class RpcEndpoint {
 public:
  explicit RpcEndpoint(EndpointOptions options = {}) : options_(options) {}
  RpcEndpoint(const RpcEndpoint&) = delete;
  RpcEndpoint& operator=(const RpcEndpoint&) = delete;
  virtual ~RpcEndpoint() = default;

  /// Runs first.
  virtual void onStart() {}
  /// Runs last, after the messages that were queued when it was told to stop.
  virtual void onStop() {}
  /// Its code threw, or a sent message could not be handled. Logs by default.
  virtual void onError(const Error& error);
  /// The first connection with a peer is up.
  virtual void onConnected(const RpcAddress& /*peer*/) {}
  /// The last connection with a peer has ended.
  virtual void onDisconnected(const RpcAddress& /*peer*/) {}
  /// A connection failed, or sent messages were lost with it.
  virtual void onNetworkError(const Error& /*error*/, const RpcAddress& /*peer*/) {}

  /// A ref to this endpoint. This and the members below are valid from `onStart`.
  [[nodiscard]] RpcEndpointRef self() const;
  [[nodiscard]] RpcEnv& rpcEnv() const;
  /// Takes no more messages, handles those that are queued, then runs `onStop`.
  void stop();

  /// Runs `callback`, which may be a coroutine, once after `delay`.
  template <class F>
  Cancellable after(Duration delay, F callback) {
    return startTimer(delay, false, asCallback(std::move(callback)));
  }
  /// Runs `callback`, which may be a coroutine, each `period`. Missed ticks do not pile up.
  template <class F>
  Cancellable every(Duration period, F callback) {
    return startTimer(period, true, asCallback(std::move(callback)));
  }
  /// Runs `callback` once when the endpoint now behind `ref` stops or is lost, or if it is already gone.
  Cancellable watch(const RpcEndpointRef& ref, Function<void(const Error&)> callback);

  /// Runs a Task, or a lambda that returns one, as this endpoint's code. What it throws also reaches `onError`.
  template <class Work>
  auto spawn(Work work) {
    return detail::spawnOn(executor(), taskSource(), detail::toTask(std::move(work)), &detail::reportException);
  }

 protected:
  /// Declares the handler of a sent message: `void(M)` or `Task<void>(M)`.
  template <class F>
  void receive(F handler) {
    if constexpr (detail::checkHandler<F>()) {
      using S = detail::SignatureOf<F>;
      constexpr bool kSent = !Request<typename S::Message>;
      constexpr bool kSilent = !S::kTakesContext && detail::canAnswer<typename S::Returned, void>();
      static_assert(kSent, "this message names a Reply: use receiveAndReply(), not receive()");
      static_assert(!kSent || kSilent, "this message names no Reply, so its handler cannot answer");
      if constexpr (kSent && kSilent) addHandler(detail::makeHandler<void>(std::move(handler)));
    }
  }

  /// Declares the handler of an asked message. It returns the Reply, or a Task or Future of it; or it takes an
  /// `RpcCallContext<Reply>` as well, and answers through that.
  template <class F>
  void receiveAndReply(F handler) {
    if constexpr (detail::checkHandler<F>()) {
      using S = detail::SignatureOf<F>;
      static_assert(Request<typename S::Message>, "this message names no Reply: use receive(), not receiveAndReply()");
      if constexpr (Request<typename S::Message>) {
        if constexpr (answersRightly<F, typename S::Message::Reply>()) {
          addHandler(detail::makeHandler<typename S::Message::Reply>(std::move(handler)));
        }
      }
    }
  }

  /// Takes the RpcEnv's connections whose frames are not Baton's. `accept` makes the handler of each, which runs as
  /// this endpoint's code. Of several endpoints that declare this, the one set up first gets them.
  void receiveChannels(Function<std::unique_ptr<ChannelHandler>(const Channel&)> accept) {
    acceptChannel_ = std::move(accept);
  }

 private:
  friend class detail::Inbox;

  template <class F, class Reply, class S = detail::SignatureOf<F>>
  static consteval bool answersRightly() {
    if constexpr (S::kTakesContext) {
      constexpr bool kRight = std::is_void_v<typename S::Returned> &&
                              (std::is_invocable_v<F&, typename S::Parameter, RpcCallContext<Reply>> ||
                               std::is_invocable_v<F&, typename S::Parameter, RpcCallContext<Reply>&>);
      static_assert(kRight, "a handler with two parameters takes RpcCallContext<Message::Reply> and returns void");
      return kRight;
    } else {
      constexpr bool kRight = detail::canAnswer<typename S::Returned, Reply>();
      static_assert(kRight, "the handler does not return its message's Reply");
      return kRight;
    }
  }

  template <class F>
  Function<void()> asCallback(F callback) {
    if constexpr (detail::kIsTask<std::invoke_result_t<F&>>) {
      return [this, held = std::make_shared<F>(std::move(callback))] { spawn([held] { return (*held)(); }); };
    } else {
      return callback;
    }
  }

  void addHandler(detail::Handler handler);
  Cancellable startTimer(Duration delay, bool repeats, Function<void()> callback);
  [[nodiscard]] detail::Inbox& inbox() const;
  [[nodiscard]] Executor& executor() const;
  [[nodiscard]] std::shared_ptr<detail::PromiseSource> taskSource() const;

  EndpointOptions options_;
  std::vector<detail::Handler> handlers_;
  Function<std::unique_ptr<ChannelHandler>(const Channel&)> acceptChannel_;
  detail::Inbox* inbox_ = nullptr;
};

namespace detail {

/// An endpoint that is only its handlers.
class LambdaEndpoint final : public RpcEndpoint {
 public:
  template <class... Handlers>
  explicit LambdaEndpoint(Handlers... handlers) {
    (add(std::move(handlers)), ...);
  }

 private:
  template <class F>
  void add(F handler) {
    if constexpr (checkHandler<F>()) {
      if constexpr (Request<typename SignatureOf<F>::Message>) {
        receiveAndReply(std::move(handler));
      } else {
        receive(std::move(handler));
      }
    }
  }
};

/// An endpoint that overrides none of the peer events is not woken for them.
template <class E>
concept IgnoresPeers = std::is_same_v<decltype(&E::onConnected), decltype(&RpcEndpoint::onConnected)> &&
                       std::is_same_v<decltype(&E::onDisconnected), decltype(&RpcEndpoint::onDisconnected)> &&
                       std::is_same_v<decltype(&E::onNetworkError), decltype(&RpcEndpoint::onNetworkError)>;

}  // namespace detail
}  // namespace baton
