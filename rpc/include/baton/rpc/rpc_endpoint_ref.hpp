#pragma once

#include <baton/rpc/detail/route.hpp>
#include <baton/rpc/when_all.hpp>

namespace baton {

/// Where messages for one endpoint go. Copyable, thread-safe, and able to travel in messages. It outlives connections,
/// restarts of the peer and its own RpcEnv.
///
/// When there is no room for a message, a user's own thread waits until the timeout. An endpoint or a callback never
/// waits. Either then gets `overloaded`.
class RpcEndpointRef {
 public:
  /// Refers to no endpoint.
  RpcEndpointRef() = default;
  /// For Baton's own use.
  explicit RpcEndpointRef(std::shared_ptr<detail::Route> route) : route_(std::move(route)) {}

  /// Hands over a message that has no `Reply`, to be delivered at most once. Throws Error if it is not accepted.
  template <class M>
  void send(M&& message, const SendOptions& options = {}) const {
    orThrow(trySend(std::forward<M>(message), options));
  }

  /// `send` that does not throw.
  template <class M>
  [[nodiscard]] Result<void> trySend(M&& message, const SendOptions& options = {}) const {
    using Message = std::remove_cvref_t<M>;
    static_assert(!Request<Message>, "this message names a Reply: use ask() or askSync(), not send()");
    if constexpr (detail::checkMessage<Message>()) return route().send(outgoing(std::forward<M>(message)), options);
    return {};
  }

  /// Sends a message and returns a `Future<M::Reply>`.
  template <class M>
  auto ask(M&& message, const AskOptions& options = {}) const {
    using Message = std::remove_cvref_t<M>;
    static_assert(Request<Message>, "this message names no Reply: use send(), or add `using Reply = ...;` to it");
    if constexpr (Request<Message> && detail::checkMessage<Message>()) {
      using Reply = typename Message::Reply;
      std::shared_ptr<detail::FutureCore> core = std::make_shared<detail::ReplyState<Reply>>();
      route().ask(outgoing(std::forward<M>(message)), core, options);
      auto state = std::static_pointer_cast<detail::FutureState<Reply>>(std::move(core));
      using Returned =
          std::conditional_t<detail::kUnsafeInCoAwait<M>, detail::NameBeforeAwaiting<Reply>, Future<Reply>>;
      return Returned(Future<Reply>(std::move(state)));
    } else {
      return Future<void>();
    }
  }

  /// Asks and waits: the reply, or throws Error.
  template <class M>
  auto askSync(M&& message, const AskOptions& options = {}) const {
    const auto reply = ask(std::forward<M>(message), options);
    reply.state()->wait();
    return orThrow(std::move(reply.state()->outcome()));
  }

  /// Completes when there is room for another message, or fails after `RpcEnvConfig::askTimeout`.
  [[nodiscard]] Future<void> ready() const { return route().ready(); }

  /// The same endpoint over a connection of its own for each `number`. Order holds only within a lane.
  [[nodiscard]] RpcEndpointRef lane(unsigned number) const { return RpcEndpointRef(route().sibling(name(), number)); }
  /// Lane 1, for large messages that should not delay the others.
  [[nodiscard]] RpcEndpointRef bulk() const { return lane(1); }

  [[nodiscard]] const std::string& name() const { return route().id.name; }
  /// Where its RpcEnv listens. For one in client mode, the address that `onConnected` reported.
  [[nodiscard]] RpcAddress address() const { return route().address(); }
  /// `baton://name@host:port`, or `baton-client://name` in client mode.
  [[nodiscard]] std::string uri() const;
  explicit operator bool() const { return route_ != nullptr; }

  /// Refs are equal when they have the same name and place, whatever their lane.
  std::strong_ordering operator<=>(const RpcEndpointRef& other) const;
  bool operator==(const RpcEndpointRef& other) const { return std::is_eq(*this <=> other); }

  /// Lets a ref travel in messages.
  template <class Archive>
  void save(Archive& archive) const {
    archive(route_ ? route_->id : detail::EndpointId{});
  }
  /// Lets a ref travel in messages.
  template <class Archive>
  void load(Archive& bridge) {
    detail::EndpointId id;
    bridge(id);
    bind(id, bridge.archive.context());
  }

  /// For Baton's own use.
  [[nodiscard]] detail::Route& route() const {
    if (!route_) throwEmpty();
    return *route_;
  }

 private:
  template <class M>
  detail::Outgoing outgoing(M&& message) const {
    using Message = std::remove_cvref_t<M>;
    if (!route().local) return {messageType<Message>(), &message, nullptr};
    return {messageType<Message>(), nullptr,
            std::make_unique<detail::ParcelOf<Message>>(std::in_place, std::forward<M>(message))};
  }
  void bind(const detail::EndpointId& id, DecodeContext* context);
  [[noreturn]] static void throwEmpty();

  std::shared_ptr<detail::Route> route_;
};

/// Prints `ref.uri()`.
std::ostream& operator<<(std::ostream& out, const RpcEndpointRef& ref);

}  // namespace baton

/// Lets a ref be the key of an unordered container.
template <>
struct std::hash<baton::RpcEndpointRef> {
  std::size_t operator()(const baton::RpcEndpointRef& ref) const;
};
