#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace baton {

/// How much a line matters.
enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

/// Where log lines go. Thread-safe if its sink is.
struct Logger {
  /// Lines below this level are dropped.
  LogLevel level = LogLevel::warning;
  /// Takes each line, already escaped, on any thread. It must not block or call into Baton. Empty: standard error.
  std::function<void(LogLevel, std::string_view)> sink{};

  /// Writes one line, unless it is below `level`.
  void write(LogLevel severity, std::string_view text) const noexcept;
};

}  // namespace baton
