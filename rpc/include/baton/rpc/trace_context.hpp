#pragma once

#include <baton/base/result.hpp>

#include <array>
#include <cstdint>
#include <string>

namespace baton {

/// A W3C trace context. Baton carries it to handlers and through their asks, and records no spans itself.
struct TraceContext {
  /// Reads a `traceparent` header.
  static Result<TraceContext> parse(std::string_view traceparent);
  /// As a `traceparent` header.
  [[nodiscard]] std::string toString() const;

  friend bool operator==(const TraceContext&, const TraceContext&) = default;

  std::array<std::uint8_t, 16> traceId{};
  std::array<std::uint8_t, 8> parentId{};
  std::uint8_t flags = 0;
};

}  // namespace baton
