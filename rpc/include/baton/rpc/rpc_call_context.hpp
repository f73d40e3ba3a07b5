#pragma once

#include <baton/rpc/detail/route.hpp>

namespace baton {
namespace detail {

/// A reply with its type erased.
struct ReplyValue {
  void* value;
  Encode encode;
  void (*moveInto)(FutureCore& future, void* value);
};

/// An incoming message, from its arrival until it is answered. Thread-safe; the first answer wins.
class Call : public Job {
 public:
  /// The message itself if it never left this process, or else null.
  virtual void* localMessage() = 0;
  /// Decodes the message, or fails the call and returns false.
  virtual bool decode(void (*read)(InputArchive& archive, void* into), void* into) = 0;
  virtual void reply(const ReplyValue& reply) = 0;
  virtual void fail(const Error& error) = 0;
  /// Fails it with the exception being handled, which goes to `onError` too.
  virtual void failWithException() = 0;
  /// Fails it if it is still unanswered, because nobody can answer any more.
  virtual void abandon() = 0;
  virtual std::shared_ptr<Call> share() = 0;

  [[nodiscard]] virtual const Caller& caller() const = 0;
  [[nodiscard]] virtual bool cancelled() const = 0;
  [[nodiscard]] virtual Duration timeLeft() const = 0;
  [[nodiscard]] virtual std::optional<TraceContext> trace() const = 0;
  virtual void onCancel(Function<void()> callback) = 0;

  template <class R>
  void replyWith(R& value) {
    reply({&value, &encodeValue<R>, [](FutureCore& future, void* moved) {
             static_cast<FutureState<R>&>(future).complete(tl::in_place, std::move(*static_cast<R*>(moved)));
           }});
  }
  void acknowledge();
};

/// Shares `call` among those who may answer it. When the last has gone, it is abandoned.
std::shared_ptr<Call> holdForAnswer(Call& call);

}  // namespace detail

/// What a handler may know about the message that it handles. Copyable and thread-safe.
class CallInfo {
 public:
  /// For Baton's own use.
  explicit CallInfo(std::shared_ptr<detail::Call> call) : call_(std::move(call)) {}

  [[nodiscard]] const Caller& caller() const { return call().caller(); }
  /// Whether the caller has given up: it cancelled, timed out or disconnected.
  [[nodiscard]] bool cancelled() const { return call().cancelled(); }
  /// Until the caller's deadline.
  [[nodiscard]] Duration timeLeft() const { return call().timeLeft(); }
  [[nodiscard]] std::optional<TraceContext> trace() const { return call().trace(); }
  /// Runs `callback` as the endpoint's code if the caller gives up before it is answered.
  void onCancel(Function<void()> callback) const { call().onCancel(std::move(callback)); }

 protected:
  /// Throws Error if this was moved from.
  [[nodiscard]] detail::Call& call() const;

 private:
  std::shared_ptr<detail::Call> call_;
};

/// The message that this thread is handling, also in its coroutine and callbacks. Throws Error if there is none.
CallInfo currentCall();

/// The means to answer an ask later, from any thread. The first answer wins. If the last copy is destroyed
/// unanswered, the ask fails.
template <class R>
class RpcCallContext : public CallInfo {
 public:
  using CallInfo::CallInfo;

  /// Answers the ask.
  void reply(std::conditional_t<std::is_void_v<R>, std::monostate, R> value) const
    requires(!std::is_void_v<R>)
  {
    call().replyWith(value);
  }
  /// Answers an ask whose Reply is `void`.
  void reply() const
    requires std::is_void_v<R>
  {
    call().acknowledge();
  }
  /// Fails the ask. An Error keeps its code, except `unreachable`, which would be untrue; the rest become `remote`.
  void sendFailure(const std::exception& exception) const {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const bool keepsCode = error != nullptr && error->code() != ErrorCode::unreachable;
    call().fail(keepsCode ? *error : Error(ErrorCode::remote, exception.what()));
  }
  /// The same for an exception that was caught.
  void sendFailure(const std::exception_ptr& exception) const {
    try {
      std::rethrow_exception(exception);
    } catch (...) {
      sendFailure(currentError(ErrorCode::remote));
    }
  }
};

}  // namespace baton
