#include <baton/base/text.hpp>
#include <baton/base/time.hpp>

#include <fmt/format.h>

#include <array>
#include <locale>

namespace baton {

std::string inQuotes(std::string_view text) {
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::string result = "\"";
  while (true) {
    // fmt sees only whole characters: version 9 reads past the end of one that is cut short.
    std::mbstate_t state{};
    const auto* bytes = reinterpret_cast<const char8_t*>(text.data());
    const auto valid = static_cast<std::size_t>(utf8.length(state, bytes, bytes + text.size(), text.size()));
    const std::string quoted = fmt::format("{:?}", text.substr(0, valid));
    result.append(quoted, 1, quoted.size() - 2);
    if (valid == text.size()) return result += '"';
    result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[valid]));
    text.remove_prefix(valid + 1);
  }
}

std::string printable(std::string_view text) {
  // Quotes and backslashes are harmless here, and leaving them lets escaped text pass through unchanged.
  std::string result;
  while (true) {
    const std::size_t kept = text.find_first_of("\"\\");
    const std::string quoted = inQuotes(text.substr(0, kept));
    result.append(quoted, 1, quoted.size() - 2);
    if (kept == std::string_view::npos) return result;
    result += text[kept];
    text.remove_prefix(kept + 1);
  }
}

std::string formatBytes(std::uint64_t bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits[unit]);
}

std::string toString(Duration span) {
  if (span == Duration::forever()) return "for ever";
  const double seconds = span.seconds();
  if (seconds >= 1000) return fmt::format("{:.0f}s", seconds);
  if (seconds >= 1 || seconds == 0) return fmt::format("{:.4g}s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.4g}ms", seconds * 1e3);
  return fmt::format("{:.4g}us", seconds * 1e6);
}

}  // namespace baton
