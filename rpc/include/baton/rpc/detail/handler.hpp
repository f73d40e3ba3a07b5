#pragma once

#include <baton/rpc/rpc_call_context.hpp>
#include <baton/rpc/task.hpp>

namespace baton::detail {

/// An endpoint's code for one type of message.
struct Handler {
  const MessageType* type;
  Function<void(Call&)> invoke;
};

template <class F>
struct Signature {
  static constexpr bool kKnown = false;
};
template <class R, class First, class... Rest>
struct Signature<std::function<R(First, Rest...)>> {
  static constexpr bool kKnown = sizeof...(Rest) <= 1;
  static constexpr bool kTakesContext = sizeof...(Rest) == 1;
  using Returned = R;
  using Parameter = First;
  using Message = std::remove_cvref_t<First>;
};

template <class F>
auto signatureOf() {
  if constexpr (requires(F& callable) { std::function(callable); }) {
    return Signature<decltype(std::function(std::declval<F&>()))>{};
  } else {
    return Signature<void>{};
  }
}
template <class F>
using SignatureOf = decltype(signatureOf<F>());

/// False, after a short error, for what cannot be a handler.
template <class F>
consteval bool checkHandler() {
  using S = SignatureOf<F>;
  static_assert(S::kKnown,
                "a handler names its message's type: [](Message m) {...}, or with a second parameter "
                "baton::RpcCallContext<Reply>. It cannot take auto");
  if constexpr (S::kKnown) {
    static_assert(!kIsTask<typename S::Returned> || !std::is_reference_v<typename S::Parameter>,
                  "a coroutine handler takes its message by value: a reference would dangle at the first co_await");
    return checkMessage<typename S::Message>();
  }
  return false;
}

template <class Returned, class Reply>
consteval bool canAnswer() {
  if constexpr (kIsTask<Returned> || IsFuture<Returned>) {
    return canAnswer<typename Returned::Value, Reply>();
  } else {
    return std::is_convertible_v<Returned, Reply>;
  }
}

/// Answers `call` with what `produce()` yields.
template <class Reply, class Produce>
void answer(Call& call, Produce&& produce) {
  if constexpr (std::is_void_v<Reply>) {
    produce();
    call.acknowledge();
  } else {
    Reply reply = produce();
    call.replyWith(reply);
  }
}

template <class Reply, class Produce>
void answerOrFail(Call& call, Produce&& produce) {
  try {
    answer<Reply>(call, produce);
  } catch (...) {
    call.failWithException();
  }
}

template <class Reply, class F, class S = SignatureOf<F>>
void handle(F& handler, typename S::Message& message, Call& call) {
  using Parameter = typename S::Parameter;
  using Returned = typename S::Returned;
  if constexpr (S::kTakesContext) {
    // Held here too, so that an exception's text wins over the context that it unwinds.
    const RpcCallContext<Reply> held(holdForAnswer(call));
    RpcCallContext<Reply> context = held;
    try {
      if constexpr (std::is_invocable_v<F&, Parameter, RpcCallContext<Reply>>) {
        handler(std::forward<Parameter>(message), std::move(context));
      } else {
        handler(std::forward<Parameter>(message), context);
      }
    } catch (...) {
      call.failWithException();
    }
  } else if constexpr (kIsTask<Returned>) {
    Returned task = handler(std::forward<Parameter>(message));
    std::move(task).start([held = holdForAnswer(call)](auto take) { answerOrFail<Reply>(*held, take); });
  } else if constexpr (IsFuture<Returned>) {
    Returned future = handler(std::forward<Parameter>(message));
    std::move(future).onComplete([held = holdForAnswer(call)](Result<typename Returned::Value> outcome) {
      answerOrFail<Reply>(*held, [&] { return orThrow(std::move(outcome)); });
    });
  } else {
    answer<Reply>(call, [&]() -> decltype(auto) { return handler(std::forward<Parameter>(message)); });
  }
}

template <class Reply, class F>
Handler makeHandler(F handler) {
  using Message = typename SignatureOf<F>::Message;
  return {&messageType<Message>(), [handler = std::move(handler)](Call& call) mutable {
            if (void* local = call.localMessage()) return handle<Reply>(handler, *static_cast<Message*>(local), call);
            Message message{};
            const auto read = [](InputArchive& archive, void* into) { archive(*static_cast<Message*>(into)); };
            if (call.decode(read, &message)) handle<Reply>(handler, message, call);
          }};
}

}  // namespace baton::detail
