#include "command.hpp"

#include <baton/base/error.hpp>
#include <baton/base/text.hpp>

#include "output.hpp"

#include <CLI/CLI.hpp>

namespace baton::cli {
namespace {

/// Shows an argument by its type name, since CLI11 allows neither HOST:PORT nor FILE... as a name.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(32); }

  std::string make_option_name(const CLI::Option* option, bool positional) const override {
    return positional ? option->get_type_name() : CLI::Formatter::make_option_name(option, positional);
  }
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_required() ? option->get_type_name() : "[" + option->get_type_name() + "]";
  }
};

std::string plainName(std::string name) {
  std::ranges::replace(name, ':', '_');
  return name.substr(0, name.find('.'));
}

CLI::Option* addValue(CLI::App& app, const std::string& names, const std::string& help, Setter set) {
  auto take = [names, set = std::move(set)](const CLI::results_t& words) {
    for (const std::string& word : words) {
      try {
        set(word);
      } catch (const UsageError& error) {
        throw UsageError(names + " " + inQuotes(word) + ": " + error.what());
      }
    }
    return true;
  };
  return app.add_option(plainName(names), CLI::callback_t(std::move(take)), help);
}

int usageMistake(const CLI::App& app, const std::string& text) {
  const auto chosen = app.get_subcommands();
  printError(text);
  printError("see `baton " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help`");
  return kBadUsage;
}

}  // namespace

int Command::main(int argc, char** argv, void (*declare)(Command& baton)) {
  CLI::App app("Serves, stores and fetches blocks, and looks into Baton processes.", "baton");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", "baton " BATON_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  baton serve --dir blocks --port 7070\n"
      "  baton put localhost:7070 model model.bin\n"
      "  baton get localhost:7070 model copy.bin\n\n"
      "Each subcommand has its own --help. The exit status is 0 on success, 1 on failure and 2 on bad usage.");
  std::function<int()> chosen;
  Command root(app, chosen);
  declare(root);
  try {
    app.parse(argc, argv);
    if (!chosen) {
      std::cerr << app.help();
      return kBadUsage;
    }
    const int status = chosen();
    flushOutput();
    return status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return usageMistake(app, error.what());
  } catch (const UsageError& error) {
    return usageMistake(app, error.what());
  } catch (const std::exception& error) {
    printError(error.what());
    return kFailure;
  }
}

Command Command::subcommand(const std::string& name, const std::string& summary, const std::string& examples) {
  return {*app_->add_subcommand(name, summary)->footer("Examples:\n" + examples), *chosen_};
}

Command Command::group(const std::string& heading) const {
  Command grouped = *this;
  grouped.heading_ = heading;
  return grouped;
}

void Command::flag(const std::string& names, const std::string& help, bool& value) const {
  app_->add_flag(names, value, help)->group(heading_);
}

void Command::option(const std::string& names, const std::string& value, const std::string& help, Setter set) const {
  addValue(*app_, names, help, std::move(set))->option_text(value)->take_last()->group(heading_);
}

void Command::repeatedOption(const std::string& names, const std::string& value, const std::string& help,
                             Setter set) const {
  addValue(*app_, names, help, std::move(set))
      ->option_text(value + "...")
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all()
      ->group(heading_);
}

void Command::argument(const std::string& name, const std::string& help, Setter set, bool required) const {
  addValue(*app_, name, help, std::move(set))->type_name(name)->option_text(" ")->required(required);
}

void Command::arguments(const std::string& name, const std::string& help, std::vector<std::string>& values,
                        std::size_t fewest) const {
  auto take = [&values, name, fewest](const CLI::results_t& words) {
    if (words.size() < fewest) throw UsageError("an argument is missing from " + name);
    values = words;
    return true;
  };
  // Declared with a huge number, because CLI11 splits a word like [a,b] if it is one of an open-ended list.
  constexpr int kMany = 1 << 24;
  app_->add_option(plainName(name), CLI::callback_t(std::move(take)), help)
      ->type_name(name)
      ->option_text(" ")
      ->expected(kMany)
      ->take_all()
      ->required();
}

void Command::action(std::function<int()> run) const {
  app_->callback([chosen = chosen_, run = std::move(run)] { *chosen = run; });
}

}  // namespace baton::cli
