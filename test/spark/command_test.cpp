#include <support/process.hpp>

#include "shuffle_host.hpp"

#include <csignal>

namespace baton::test::command_test {

TEST_CASE("baton shuffle-service serves several roots and outlasts kill -9 with its state") {
  const TempDir temp;
  const std::filesystem::path base = std::filesystem::canonical(temp.path());
  const ExecutorFiles files(base / "executor");
  files.writeMap(1, {"zero", "one"});
  const std::vector<std::string> command{BATON_COMMAND, "shuffle-service",   "--port",
                                         "0",           "--state",           base / "state",
                                         "--root",      base / "executor/a", base / "executor/b"};
  {
    Process killed(command);
    const Wire client(Socket::connect(killed.readPort()));
    REQUIRE(succeeds(client.ask(files.layout.registration)));
    killed.kill();
  }
  Process service(command);
  const int port = service.readPort();
  const Wire idle(Socket::connect(port));
  CHECK(holds(idle.fetch(files.fetch({1}, {{0}})).at(0), "zero"));
  const Outcome got = runProgram({BATON_COMMAND, "get", "127.0.0.1:" + std::to_string(port), "shuffle_3_1_1", "-",
                                  "--spark-app-id", "app", "--spark-executor-id", "1"});
  CHECK_MESSAGE(got.out == "one", got.err);
  const Outcome nameless =
      runProgram({BATON_COMMAND, "get", "127.0.0.1:" + std::to_string(port), "shuffle_3_1_1", "-"});
  CHECK_MESSAGE(nameless.err.find("--spark-executor-id") != std::string::npos, nameless.err);
  service.signal(SIGTERM);
  CHECK(service.wait().status == 0);
}

TEST_CASE("baton shuffle-service says what is wrong with its roots") {
  const TempDir temp;
  const Outcome none = runProgram({BATON_COMMAND, "shuffle-service", "--port", "0"});
  CHECK(none.status == 2);
  CHECK(mentions(none.err, {"--root"}));
  const Outcome missing = runProgram({BATON_COMMAND, "shuffle-service", "--port", "0", "--root", temp / "missing"});
  CHECK(missing.status == 1);
  CHECK(mentions(missing.err, {"missing", "No such file"}));
}

}  // namespace baton::test::command_test
