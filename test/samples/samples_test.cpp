#include <support/checks.hpp>
#include <support/process.hpp>
#include <support/socket.hpp>
#include <support/temp_dir.hpp>

#include <algorithm>
#include <csignal>

namespace baton::test::samples {

TEST_CASE("hello world works between two processes in 20 lines") {
  Process server({BATON_SAMPLES "hello_server", "0"});
  const Outcome client = runProgram({BATON_SAMPLES "hello_client", std::to_string(server.readPort())});
  CHECK(client.out == "hi, neo\n");
  CHECK(client.err == "");
  CHECK(client.status == 0);
  CHECK(server.kill().err == "");

  const std::string source =
      readFile(BATON_SAMPLE_SOURCES "hello_server.cpp") + readFile(BATON_SAMPLE_SOURCES "hello_client.cpp");
  CHECK(mentions(source, {"setupEndpoint(", "askSync("}));
  CHECK(std::ranges::count(source, '\n') <= 20);
}

/// A master, and workers that it has heard from.
struct Cluster {
  std::unique_ptr<Process> join(const std::string& name) {
    auto worker =
        std::make_unique<Process>(std::vector<std::string>{BATON_SAMPLES "heartbeats", "worker", address, name});
    CHECK(master.readLine() == name + " registered");
    CHECK(master.readLine() == name + " is alive");
    return worker;
  }

  Process master{{BATON_SAMPLES "heartbeats", "master", "0"}};
  std::string address = "127.0.0.1:" + std::to_string(master.readPort());
};

TEST_CASE("the master notices a killed worker and a worker notices a killed master") {
  Cluster cluster;
  const auto first = cluster.join("first");
  const auto second = cluster.join("second");
  first->kill();
  CHECK(cluster.master.readLine() == "first is gone; 1 left");
  CHECK(cluster.master.kill().out == "");
  const Outcome left = second->wait();
  CHECK(left.out == "the master is gone\n");
  CHECK(left.status == 0);
}

TEST_CASE("the master drops a frozen worker and dismisses it when it wakes" * doctest::test_suite("slow")) {
  Cluster cluster;
  const auto frozen = cluster.join("frozen");
  const auto healthy = cluster.join("healthy");
  frozen->signal(SIGSTOP);
  CHECK(cluster.master.readLine() == "frozen fell silent; 1 left");
  frozen->signal(SIGCONT);
  CHECK(frozen->wait().out == "dismissed\n");
}

TEST_CASE("the key-value service gives typed errors and loses no append") {
  const std::string program = BATON_SAMPLES "key_value";
  Process server({program, "serve", "0"});
  const std::string address = "127.0.0.1:" + std::to_string(server.readPort());

  CHECK(runProgram({program, address, "get", "k"}).err == "no such key\n");
  CHECK(runProgram({program, address, "put", "k", ">", "0"}).out == "stored as version 1\n");
  const Outcome stale = runProgram({program, address, "put", "k", "other", "0"});
  CHECK(stale.err == "conflict: the key is at version 1\n");
  CHECK(stale.status == 1);

  std::vector<std::string> appends{program, address, "append", "k"};
  appends.resize(appends.size() + 20, "x");
  Process other(appends);
  CHECK(runProgram(appends).status == 0);
  CHECK(other.wait().status == 0);
  CHECK(runProgram({program, address, "get", "k"}).out == ">" + std::string(40, 'x') + " (version 41)\n");

  server.signal(SIGTERM);
  CHECK(server.wait().status == 0);
}

TEST_CASE("a sample without its server says whom it could not reach") {
  const ReservedPort nobody;
  const std::string address = "127.0.0.1:" + std::to_string(nobody.port());
  const Outcome outcome = runProgram({BATON_SAMPLES "key_value", address, "get", "k"});
  CHECK(outcome.status == 1);
  CHECK(mentions(outcome.err, {address, "refused"}));
}

}  // namespace baton::test::samples
