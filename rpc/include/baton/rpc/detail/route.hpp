#pragma once

#include <baton/base/time.hpp>
#include <baton/rpc/future.hpp>
#include <baton/rpc/trace_context.hpp>
#include <baton/serialization/footprint.hpp>
#include <baton/serialization/message_type.hpp>
#include <baton/transport/address.hpp>

namespace baton {

/// Options of one ask. Trivially destructible, so it is safe inside a `co_await` expression.
struct AskOptions {
  /// By default what is left of the deadline of the ask being handled, or else `RpcEnvConfig::askTimeout`.
  std::optional<Duration> timeout{};
  /// Inherit no deadline, cancellation or trace from the message being handled.
  bool detached = false;
  /// By default that of the message being handled.
  std::optional<TraceContext> trace{};
};

/// Options of one send.
struct SendOptions {
  /// How long a user's thread waits for room. By default `RpcEnvConfig::askTimeout`.
  std::optional<Duration> timeout{};
};

namespace detail {

/// Which endpoint a ref means. This is what travels.
struct EndpointId {
  std::string name{};
  RpcAddress address{};        ///< With port 0 if its RpcEnv does not listen.
  std::uint64_t instance = 0;  ///< Of an RpcEnv that does not listen.
};

/// A message that stays in this process, with its type erased.
struct Parcel {
  virtual ~Parcel() = default;
  void* value = nullptr;
  std::size_t bytes = 0;
};

template <class M>
struct ParcelOf final : Parcel {
  template <class From>
  explicit ParcelOf(std::in_place_t /*tag*/, From&& from) : message(std::forward<From>(from)) {
    value = &message;
    bytes = sizeof message + heldBytes(message);
  }
  M message;
};

/// A message about to leave.
struct Outgoing {
  const MessageType& type;
  const void* value;               ///< For a route that serializes.
  std::unique_ptr<Parcel> parcel;  ///< For one that does not.
};

/// The way to one endpoint. Thread-safe, and safe to use after its RpcEnv has gone.
class Route {
 public:
  Route(EndpointId endpoint, bool isLocal) : id(std::move(endpoint)), local(isLocal) {}
  virtual ~Route() = default;

  virtual Result<void> send(Outgoing message, const SendOptions& options) = 0;
  /// Completes `future` whatever happens.
  virtual void ask(Outgoing message, const std::shared_ptr<FutureCore>& future, const AskOptions& options) = 0;
  virtual Future<void> ready() = 0;
  /// The way to the endpoint `name` of the same RpcEnv, on `lane`.
  virtual std::shared_ptr<Route> sibling(const std::string& name, unsigned lane) = 0;
  /// Where its RpcEnv is, or was last seen.
  [[nodiscard]] virtual RpcAddress address() const { return id.address; }

  const EndpointId id;
  const bool local;
};

template <class R>
class ReplyState final : public FutureState<R> {
 public:
  void decodeReply([[maybe_unused]] InputArchive& archive) override {
    if constexpr (std::is_void_v<R>) {
      this->complete();
    } else {
      R reply{};
      archive(reply);
      this->complete(tl::in_place, std::move(reply));
    }
  }
};

template <class M>
consteval bool hasSerializableReply() {
  if constexpr (Request<M>) {
    if constexpr (!std::is_void_v<typename M::Reply>) return Serializable<typename M::Reply>;
  }
  return true;
}

/// False, after a short error, for what cannot be a message.
template <class M>
consteval bool checkMessage() {
  static_assert(Serializable<M>,
                "Baton cannot serialize this message. Make it a plain struct of at most 32 numbers, strings, standard "
                "containers, optionals, variants, Buffers, refs or such structs, or give it cereal's serialize()");
  static_assert(hasSerializableReply<M>(), "Baton cannot serialize this message's Reply");
  return Serializable<M> && hasSerializableReply<M>();
}

#if !defined(__clang__) && __GNUC__ < 13
/// g++ 12 destroys such a temporary, an aggregate or a lambda, twice when it stands inside a `co_await` expression.
template <class M>
inline constexpr bool kUnsafeInCoAwait = !std::is_reference_v<M> && !std::is_trivially_destructible_v<M> &&
                                         (std::is_aggregate_v<M> || !std::is_move_assignable_v<M>);
#else
template <class M>
inline constexpr bool kUnsafeInCoAwait = false;
#endif

/// A Future that can be awaited only once it has a name.
template <class T>
class NameBeforeAwaiting : public Future<T> {
 public:
  NameBeforeAwaiting() = default;
  NameBeforeAwaiting(Future<T> future) : Future<T>(std::move(future)) {}

  template <class F>
  auto then(F next) const& {
    return Future<T>::then(std::move(next));
  }
  template <class F>
  auto then(F next) && {
    auto chained = std::move(*this).Future<T>::then(std::move(next));
    return NameBeforeAwaiting<typename decltype(chained)::Value>(std::move(chained));
  }

  auto operator co_await() const& { return FutureAwaiter<T, false>{this->state().get()}; }
  auto operator co_await() && {
    static_assert(!std::is_same_v<T, T>,
                  "g++ 12 frees a message built inside a co_await expression twice. "
                  "Write: auto reply = ref.ask(Message{...}); co_await reply;");
    return FutureAwaiter<T, true>{this->state().get()};
  }
};

}  // namespace detail

/// The `Future<T>` of a call that took `Args&&`. Where awaiting that call directly would corrupt memory, it is one
/// that must first be given a name.
template <class T, class... Args>
using FutureFor = std::conditional_t<(detail::kUnsafeInCoAwait<Args> || ...), detail::NameBeforeAwaiting<T>, Future<T>>;

}  // namespace baton
