#include "command.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

// CLI11's own parser of units takes no fractions, or else rounds to six digits.
namespace baton::cli {
namespace {

using Units = std::map<std::string, double>;

std::optional<long double> parseQuantity(const std::string& text, const Units& units) {
  const char* end = text.data() + text.size();
  long double amount = 0;
  const auto [rest, problem] = std::from_chars(text.data(), end, amount, std::chars_format::fixed);
  std::string unit(rest + (rest != end && *rest == ' ' ? 1 : 0), end);
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto factor = units.find(unit);
  if (problem != std::errc() || !std::isfinite(amount) || std::signbit(amount) || factor == units.end()) return {};
  return amount * factor->second;
}

}  // namespace

std::uint64_t parseSize(const std::string& text) {
  Units units{{"", 1}, {"b", 1}};
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t", "p"}) {
    units[prefix] = units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024, ++power);
    units[prefix + "b"] = std::pow(1000, power);
  }
  const auto bytes = parseQuantity(text, units);
  if (!bytes || *bytes >= 0x1p63) throw UsageError("it is not a size such as 4096, 512M or 1.5GiB");
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

Duration parseDuration(const std::string& text) {
  const Units units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"", 1},     {"s", 1},
                    {"sec", 1},   {"m", 60},    {"min", 60},  {"h", 3600}, {"d", 86400}};
  const auto seconds = parseQuantity(text, units);
  if (!seconds || *seconds == 0) throw UsageError("it is not a span of time such as 200ms, 5s or 1.5m");
  return std::chrono::duration<long double>(*seconds + 5e-10L);  // Half a nanosecond makes the cast round.
}

std::function<int(const std::string&)> numberFrom(int least, int most) {
  return [least, most](const std::string& text) {
    const char* end = text.data() + text.size();
    int number = 0;
    const auto [rest, problem] = std::from_chars(text.data(), end, number);
    if (problem == std::errc() && rest == end && number >= least && number <= most) return number;
    throw UsageError("it is not a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  };
}

std::string parseDirectory(const std::string& text) {
  // An unset variable in a script must not turn a durable store into one in memory.
  if (text.empty()) throw UsageError("it is empty");
  return text;
}

}  // namespace baton::cli
