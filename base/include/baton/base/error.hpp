#pragma once

#include <cstdint>
#include <iosfwd>
#include <stdexcept>
#include <string>
#include <string_view>

namespace baton {

/// The kind of a failure. The numbers travel on the wire, so new kinds go last.
enum class ErrorCode : std::uint8_t {
  timeout,          ///< No outcome in time. The work may still happen.
  cancelled,        ///< The caller gave up.
  notFound,         ///< No such endpoint, block or file.
  unreachable,      ///< The message was never sent, so sending it again is safe.
  disconnected,     ///< The link broke after sending. The message may have been handled.
  stopped,          ///< The endpoint or RpcEnv has stopped.
  overloaded,       ///< A queue or quota is full. Try later.
  remote,           ///< The handler failed.
  badMessage,       ///< The receiver does not take, or cannot decode, this message.
  tooLarge,         ///< Past a stated limit.
  corrupt,          ///< Data does not match its checksum.
  alreadyExists,    ///< The name is taken.
  unauthenticated,  ///< One side did not accept the other.
  deadlock,         ///< Waiting would never end.
  io,               ///< The operating system refused.
  invalidArgument,  ///< The call or configuration is wrong.
};

/// The enumerator's name.
std::string_view toString(ErrorCode code);
/// Prints the enumerator's name.
std::ostream& operator<<(std::ostream& out, ErrorCode code);

/// A failure: what failed, where, and what to change. Immutable and cheap to copy.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  /// The same failure, its text led by `context` and a colon.
  [[nodiscard]] Error within(std::string_view context) const;

 private:
  ErrorCode code_;
};

/// The failure of `action` with an `errno` value: `notFound` for ENOENT, otherwise `io`.
Error systemError(std::string_view action, int errorNumber);

/// The exception being handled. One that is not an Error gets the code `otherwise`.
Error currentError(ErrorCode otherwise);

}  // namespace baton
