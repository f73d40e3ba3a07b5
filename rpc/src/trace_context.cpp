#include <baton/base/text.hpp>
#include <baton/rpc/trace_context.hpp>

#include <fmt/format.h>

#include <charconv>
#include <span>

namespace baton {
namespace {

/// Reads lower-case hex and the dash, if any, that follows it.
bool takeHex(std::string_view& text, std::span<std::uint8_t> bytes) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789abcdef"));
  if (digits.size() != bytes.size() * 2) return false;
  for (std::size_t i = 0; i < bytes.size(); ++i) std::from_chars(&digits[2 * i], &digits[2 * i] + 2, bytes[i], 16);
  text.remove_prefix(digits.size());
  if (text.empty()) return true;
  if (text.front() != '-') return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

Result<TraceContext> TraceContext::parse(std::string_view traceparent) {
  constexpr std::size_t kVersionZeroSize = 55;
  TraceContext trace;
  std::uint8_t version = 0;
  std::string_view rest = traceparent;
  const bool wellFormed = takeHex(rest, {&version, 1}) && takeHex(rest, trace.traceId) &&
                          takeHex(rest, trace.parentId) && takeHex(rest, {&trace.flags, 1});
  // Later versions may append fields.
  const bool knownVersion = version != 0xff && (version > 0 || traceparent.size() == kVersionZeroSize);
  const TraceContext zero;
  if (wellFormed && knownVersion && trace.traceId != zero.traceId && trace.parentId != zero.parentId) return trace;
  return failure(ErrorCode::invalidArgument, inQuotes(traceparent) + " is not a W3C traceparent");
}

std::string TraceContext::toString() const {
  return fmt::format("00-{:02x}-{:02x}-{:02x}", fmt::join(traceId, ""), fmt::join(parentId, ""), flags);
}

}  // namespace baton
