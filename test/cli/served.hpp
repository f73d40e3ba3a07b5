#pragma once

#include <support/checks.hpp>
#include <support/process.hpp>
#include <support/random_bytes.hpp>
#include <support/temp_dir.hpp>

#include <optional>

namespace baton::test {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

inline Outcome runBaton(Arguments arguments, std::string_view input = {}) {
  arguments.insert(arguments.begin(), BATON_COMMAND);
  return runProgram(arguments, input);
}

/// Whether a program ended with `status`, and said all of `words` on the stream that goes with it.
inline Verdict ends(const Outcome& outcome, int status, Words words = {}) {
  return {outcome.status == status && mentions(status == 0 ? outcome.out : outcome.err, words).holds,
          "status " + std::to_string(outcome.status) + ": " + outcome.out.substr(0, 1000) + outcome.err};
}

/// `baton serve` on a directory of its own.
struct Served {
  Served() { start(); }

  void start(const Arguments& flags = {}) {
    Arguments command{BATON_COMMAND, "serve", "--port", "0", "--dir", directory / "store"};
    command.insert(command.end(), flags.begin(), flags.end());
    server.emplace(command);
    port = server->readPort();
    address = "127.0.0.1:" + std::to_string(port);
  }
  /// Runs `baton VERB HOST:PORT ARGUMENTS`.
  Outcome run(const std::string& verb, Arguments arguments, std::string_view input = {}) const {  // NOLINT(*-nodiscard)
    arguments.insert(arguments.begin(), {verb, address});
    return runBaton(arguments, input);
  }
  /// Runs a line of bash in the directory, with the command as $0 and the server's address as $1.
  [[nodiscard]] Outcome shell(const std::string& line) const {
    return runProgram(
        {"bash", "-o", "pipefail", "-c", "cd \"$2\" && " + line, BATON_COMMAND, address, directory.path()});
  }

  TempDir directory;
  std::optional<Process> server;
  int port = 0;
  std::string address;
};

}  // namespace baton::test
