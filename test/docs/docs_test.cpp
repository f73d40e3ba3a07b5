#include <support/checks.hpp>
#include <support/events.hpp>
#include <support/process.hpp>
#include <support/socket.hpp>
#include <support/temp_dir.hpp>

#include <optional>
#include <thread>

namespace baton::test::docs {

/// The manual's servers do not say when they are ready, so the port is all that there is to go by.
void waitForListener(int port) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (fails([&] { return Socket::connect(port); }, ErrorCode::io)) {
    REQUIRE(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

/// Runs `program` in an empty directory, beside `server` if there is one.
void runExample(const std::string& server, const std::string& program, const std::string& argument, Words prints) {
  const TempDir directory;
  const ReservedPort reserved;
  const auto command = [&](const std::string& name) -> std::vector<std::string> {
    return {
        "env",   "-C", directory.path(), "BATON_EXAMPLE_PORT=" + std::to_string(reserved.port()), BATON_EXAMPLES + name,
        argument};
  };
  std::optional<Process> background;
  if (!server.empty()) {
    background.emplace(command(server));
    waitForListener(reserved.port());
  }
  const Outcome outcome = runProgram(command(program));
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(mentions(outcome.out, prints));
}

#include "cases.inc"

}  // namespace baton::test::docs
