#include "harness/program.hpp"

#include <nlohmann/json.hpp>

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <iostream>

namespace bench {

Settings::Settings(std::string_view json) {
  const auto object = nlohmann::json::parse(json);
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) {
      texts_[name] = value.get<std::string>();
    } else {
      numbers_[name] = value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>();
    }
  }
}

double Settings::number(const std::string& name, double fallback) const {
  return numbers_.contains(name) ? numbers_.at(name) : fallback;
}

std::string Settings::text(const std::string& name, const std::string& fallback) const {
  return texts_.contains(name) ? texts_.at(name) : fallback;
}

int runMode(int argc, char** argv, const std::map<std::string, Mode>& modes) {
  if (argc != 3 || !modes.contains(argv[1])) {
    std::cerr << "usage: " << argv[0] << " MODE JSON; `./dev bench --verbose` shows examples\n";
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  try {
    modes.at(argv[1])(Settings(argv[2]));
  } catch (const std::exception& error) {
    fail(error.what());
  }
  return 0;
}

void print(const Figures& figures) { std::cout << nlohmann::json(figures) << '\n' << std::flush; }

void fail(std::string_view reason) {
  std::cerr << reason << '\n';
  std::_Exit(1);
}

}  // namespace bench
