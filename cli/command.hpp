#pragma once

#include <baton/base/time.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace baton::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

/// A mistake on the command line.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Takes one word of the command line, or throws UsageError.
using Setter = std::function<void(const std::string&)>;

/// The command or one of its subcommands. It keeps CLI11, which is slow to compile, to one source file.
class Command {
 public:
  /// Declares the subcommands with `declare`, runs the one that is named, and returns the exit status.
  static int main(int argc, char** argv, void (*declare)(Command& baton));

  /// `examples` ends its help.
  Command subcommand(const std::string& name, const std::string& summary, const std::string& examples);
  /// The options declared through the result stand under `heading` in the help.
  [[nodiscard]] Command group(const std::string& heading) const;

  void flag(const std::string& names, const std::string& help, bool& value) const;
  /// An option with a value, which the help calls `value`.
  void option(const std::string& names, const std::string& value, const std::string& help, Setter set) const;
  /// An option that may be given several times.
  void repeatedOption(const std::string& names, const std::string& value, const std::string& help, Setter set) const;
  void argument(const std::string& name, const std::string& help, Setter set, bool required = true) const;
  /// All the remaining arguments, of which there must be at least `fewest`.
  void arguments(const std::string& name, const std::string& help, std::vector<std::string>& values,
                 std::size_t fewest) const;

  /// What it does. It returns the exit status, or throws.
  void action(std::function<int()> run) const;

 private:
  Command(CLI::App& app, std::function<int()>& chosen) : app_(&app), chosen_(&chosen) {}

  CLI::App* app_;
  std::function<int()>* chosen_;
  std::string heading_ = "Options";
};

/// Stores the word as it is.
template <class T>
Setter into(T& target) {
  return [&target](const std::string& text) { target = text; };
}

/// Stores what `parse` makes of the word.
template <class T, class Parse>
Setter into(T& target, Parse parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

/// `4096`, `512M`, `1.5GiB`, `10GB`. K, M, G and T count in 1024s, as KiB does; kB, MB, GB and TB in 1000s.
std::uint64_t parseSize(const std::string& text);
/// `200ms`, `5s`, `1.5m`, `2h`. A bare number is seconds.
Duration parseDuration(const std::string& text);
/// A directory's name, which is not empty.
std::string parseDirectory(const std::string& text);
/// A whole number from `least` to `most`.
std::function<int(const std::string&)> numberFrom(int least, int most);

/// One of the names in `choices`.
template <class T>
auto oneOf(std::map<std::string, T> choices) {
  return [choices = std::move(choices)](const std::string& text) {
    if (const auto found = choices.find(text); found != choices.end()) return found->second;
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : ", ") + choice.first;
    throw UsageError("it is not one of " + names);
  };
}

}  // namespace baton::cli
