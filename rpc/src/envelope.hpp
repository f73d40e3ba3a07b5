#pragma once

#include <baton/rpc/trace_context.hpp>
#include <baton/transport/link.hpp>

namespace baton::detail {

/// What a body of Baton's carries, after the kinds that transport keeps for itself. docs/wire.md has the layouts.
enum class MessageKind : std::uint8_t {
  request = transport::kFirstMessageKind,
  reply,
  failure,
  declareType,
  bind,
  unbind,
  cancel,
  credit,
  want,
  grant,
};

/// The window that a sender has for an endpoint without asking.
inline constexpr std::size_t kInitialWindow = 32 << 10;
inline constexpr std::size_t kLongestEndpointName = 1024;

/// Before the payload of a send or an ask.
struct [[gnu::packed]] RequestHeader {
  static constexpr std::uint8_t kTraced = 1;  ///< A TraceContext follows.
  static constexpr std::uint8_t kOnLoan = 2;  ///< It goes outside the window, by a Grant's leave.

  std::uint8_t flags;
  std::uint32_t route;
  std::uint64_t type;
  std::uint32_t payloadSize;
  std::int64_t timeoutNanos;  ///< What is left; of an ask only.
};

/// Before the payload of a reply, or before a Failure.
struct [[gnu::packed]] ReplyHeader {
  std::uint32_t route;
  std::uint32_t credit;
  std::uint32_t payloadSize;
};

static_assert(sizeof(TraceContext) == 25 && std::is_trivially_copyable_v<TraceContext>);

template <class Header>
std::string_view bytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

/// Takes `size` bytes off the front of `bytes`, or throws Error.
inline std::string_view takeBytes(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) throw Error(ErrorCode::badMessage, "a message is shorter than its header says");
  const std::string_view taken(bytes.data(), size);
  bytes.remove_prefix(size);
  return taken;
}

template <class Header>
Header takeHeader(std::string_view& bytes) {
  Header header;
  std::memcpy(&header, takeBytes(bytes, sizeof header).data(), sizeof header);
  return header;
}

struct Failure {
  ErrorCode code = ErrorCode::remote;
  std::string text;
};

/// Comes once, just before the first message of the type.
struct DeclareType {
  std::string name;
  std::string shape;
  std::string replyShape;  ///< Empty for a message that is sent.
};

/// Gives an endpoint's name a number on this connection, and the initial window.
struct Bind {
  std::uint32_t route = 0;
  std::string name;
};

/// Gives back the number and the window of a route that is idle.
struct Unbind {
  std::uint32_t route = 0;
};

struct Cancel {
  std::uint32_t route = 0;
  std::int64_t requestId = 0;
  bool timedOut = false;
};

/// Returns the cost of sends that have been handled.
struct Credit {
  std::uint32_t route = 0;
  std::uint64_t bytes = 0;
};

/// The next message does not fit the window. Each is answered by one Grant, except one that only returns a loan.
struct Want {
  std::uint32_t route = 0;
  std::uint64_t nextCost = 0;  ///< 0 returns a loan that was not used.
  bool linkIsIdle = false;     ///< The window, not the link, is what holds the sender back.
};

struct Grant {
  std::uint32_t route = 0;
  std::uint64_t window = 0;
  bool loan = false;  ///< One message may go outside the window.
};

}  // namespace baton::detail
