#include <support/events.hpp>

#include "shuffle_host.hpp"

namespace baton::test::registration_test {

using namespace spark;
namespace fs = std::filesystem;

struct DurableHost : ShuffleHost {
  DurableHost() {
    options.stateDirectory = base / "var/state";
    options.logger = {.sink = [this](LogLevel, std::string_view line) { warnings.push(std::string(line)); }};
    start();
    executor.writeMap(1, {"kept"});
  }

  [[nodiscard]] Result<std::string> lookUp(const std::string& execId) const {
    return client->ask(GetLocalDirsForExecutors{"app", {execId}});
  }

  fs::path firstFile = base / "var/state/1.executor";
  Events<std::string> warnings;
};

TEST_CASE_FIXTURE(ShuffleHost, "without a state directory a restart forgets the executors") {
  restart();
  CHECK(refused(client->ask(executor.fetch({1}, {{0}})), {"not registered"}));
}

TEST_CASE_FIXTURE(DurableHost, "registrations and their replacements survive restarts") {
  ExecutorFiles odd(root / "odd", "../app\n", "/");
  odd.writeMap(1, {"before"});
  restart();
  orThrow(client->ask(odd.layout.registration));
  odd = ExecutorFiles(root / "moved", "../app\n", "/");
  odd.writeMap(1, {"after"});
  orThrow(client->ask(odd.layout.registration));
  restart();
  CHECK(holds(partition(1, 0), "kept"));
  CHECK(holds(client->fetch(odd.fetch({1}, {{0}})).at(0), "after"));
  CHECK(metricBecomes(*env, "shuffle_executors", 2));
  CHECK(warnings.size() == 0);
}

TEST_CASE_FIXTURE(DurableHost, "an executor is forgotten once all of its directories are gone") {
  fs::remove_all(root / "executor/a");
  restart();
  CHECK(succeeds(lookUp("1")));
  SUBCASE("at a start") {
    fs::remove_all(root / "executor");
    restart();
  }
  SUBCASE("while running") {
    options.sweepInterval = std::chrono::milliseconds(2);
    restart();
    CHECK(succeeds(lookUp("1")));
    fs::remove_all(root / "executor");
    CHECK(metricBecomes(*env, "shuffle_executors", 0));
  }
  CHECK(refused(lookUp("1"), {"not registered"}));
  CHECK_FALSE(fs::exists(firstFile));
}

TEST_CASE_FIXTURE(DurableHost, "a start with another root serves nothing outside it and loses nothing") {
  options.roots = {base / "var"};
  restart();
  CHECK(refused(lookUp("1"), {"not registered"}));
  CHECK(mentions(warnings.next(), {"executor \"1\"", "not below a root"}));
  options.roots = {root};
  restart();
  CHECK(holds(partition(1, 0), "kept"));
}

TEST_CASE_FIXTURE(DurableHost, "a damaged registration is dropped and the others load") {
  orThrow(client->ask(ExecutorFiles(root / "second", "app", "2").layout.registration));
  const std::string whole = readFile(firstFile);
  std::string flipped = whole;
  flipped[30] ^= 1;
  writeFile(base / "var/state/notes.txt", "not ours");
  for (const std::string& damaged : {flipped, whole.substr(0, whole.size() - 1), std::string()}) {
    writeFile(firstFile, damaged);
    restart();
    CHECK(mentions(warnings.next(), {"damaged", "1.executor"}));
    CHECK(refused(lookUp("1"), {"not registered"}));
    CHECK(succeeds(lookUp("2")));
  }
  CHECK(fs::exists(base / "var/state/notes.txt"));
}

TEST_CASE_FIXTURE(DurableHost, "state of a newer format is refused and left alone") {
  std::string newer = readFile(firstFile);
  REQUIRE(newer.starts_with(std::string("BATONREG\0\0\0\1", 12)));
  newer[11] = 2;
  writeFile(firstFile, newer);
  CHECK(fails([&] { restart(); }, ErrorCode::invalidArgument, {"1.executor", "format 2", "upgrade"}));
  CHECK(readFile(firstFile) == newer);
}

TEST_CASE_FIXTURE(DurableHost, "one shuffle service at a time has a state directory") {
  CHECK(
      fails([&] { return ShuffleServiceEndpoint::open(options); }, ErrorCode::alreadyExists, {"var/state", "in use"}));
}

TEST_CASE_FIXTURE(DurableHost, "a registration that cannot be stored is not acknowledged") {
  fs::create_directory(base / "var/state/registration.new");
  CHECK(refused(client->ask(ExecutorFiles(root / "second", "app", "2").layout.registration), {"registration.new"}));
  CHECK(refused(lookUp("2"), {"not registered"}));
}

}  // namespace baton::test::registration_test
