#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace baton {

/// `text` made safe for a terminal or a log line: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);

/// `printable(text)` in double quotes, with quotes and backslashes escaped.
std::string inQuotes(std::string_view text);

/// A size as people write it: "512 B", "1.5 GiB".
std::string formatBytes(std::uint64_t bytes);

}  // namespace baton
