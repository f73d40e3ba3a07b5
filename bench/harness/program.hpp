#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace bench {

/// The JSON object that the driver passes to a benchmark program.
class Settings {
 public:
  explicit Settings(std::string_view json);

  [[nodiscard]] double number(const std::string& name, double fallback = 0) const;
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t fallback = 0) const {
    return static_cast<std::size_t>(number(name, static_cast<double>(fallback)));
  }
  [[nodiscard]] bool flag(const std::string& name) const { return number(name) != 0; }
  [[nodiscard]] std::string text(const std::string& name, const std::string& fallback = {}) const;
  [[nodiscard]] int port() const { return static_cast<int>(number("port")); }
  [[nodiscard]] Settings with(const std::string& name, double value) const {
    Settings changed = *this;
    changed.numbers_[name] = value;
    return changed;
  }

 private:
  std::map<std::string, double> numbers_;
  std::map<std::string, std::string> texts_;
};

using Mode = std::function<void(const Settings&)>;
using Figures = std::map<std::string, double>;

/// The `main` of a program that is run as `PROGRAM MODE JSON`. The process dies with its parent.
int runMode(int argc, char** argv, const std::map<std::string, Mode>& modes);

/// Hands figures to the driver, as one line of JSON.
void print(const Figures& figures);

/// Ends the process, and so fails the measurement.
[[noreturn]] void fail(std::string_view reason);

inline void expect(bool holds, std::string_view reason) {
  if (!holds) fail(reason);
}

}  // namespace bench
