#include "served.hpp"

#include <support/proxy.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

namespace baton::test::command_test {

using nlohmann::json;

TEST_CASE_FIXTURE(Served, "a file goes up and comes back also after the server has drained and restarted") {
  const std::string bytes = randomBytes((2 * kMiB) + 3);
  writeFile(directory / "file", bytes);
  CHECK(ends(run("put", {"model", directory / "file"}), 0, {"stored \"model\"", "2 MiB", "/s"}));
  CHECK(ends(run("put", {"brief", "-", "--level", "memory"}, "x"), 0));
  server->signal(SIGTERM);
  CHECK(server->wait().status == 0);
  start();
  const Outcome fetched = run("get", {"model", directory / "copy", "--tcp-only"});
  CHECK(ends(fetched, 0, {"fetched \"model\"", "2 MiB"}));
  CHECK(fetched.err.empty());
  CHECK((readFile(directory / "copy") == bytes));
  CHECK(run("ls", {}).out == "     2097155  disk             model\n");
  CHECK(ends(run("ping", {}), 0, {"reply from", address}));
}

TEST_CASE_FIXTURE(Served, "pipes and files of unknown size work in both directions") {
  CHECK(ends(shell(R"(seq 300000 | "$0" put $1 piped - && "$0" get $1 piped - | cmp - <(seq 300000))"), 0));
  CHECK(ends(shell(R"("$0" put $1 substituted <(echo hi) && "$0" put $1 proc /proc/version)"), 0));
  CHECK(ends(run("put", {"empty", "-"}), 0));
  CHECK(run("get", {"substituted", "-"}).out == "hi\n");
  CHECK(run("get", {"proc", "-", "--json"}).out == readFile("/proc/version"));
  CHECK(run("get", {"empty", "-"}).out.empty());
  CHECK(ends(shell(R"("$0" get $1 piped - > /dev/full)"), 1, {"No space left"}));
  CHECK(ends(shell(R"("$0" ls $1 > /dev/full)"), 1, {"standard output"}));
}

TEST_CASE_FIXTURE(Served, "a directory and many files go in one command") {
  fs::create_directories(directory / "tree/deep/er");
  for (int number = 0; number < 60; ++number) {
    writeFile(directory / "tree/deep" / std::to_string(number), randomBytes(number * 2000, number));
  }
  writeFile(directory / "tree/deep/er/[a,b] \xc3\xa9", "odd");
  writeFile(directory / "tree/top", "top");
  CHECK(ends(run("put", {"run7", directory / "tree"}), 0, {"62 blocks"}));
  CHECK(ends(run("get", {"run7/", directory / "copy"}), 0, {"62 blocks"}));
  CHECK(ends(shell("diff -r tree copy"), 0));

  CHECK(ends(run("put", {"two", directory / "tree/top", directory / "tree/deep/er"}), 0, {"2 blocks"}));
  const Outcome some = run("get", {"two/top", "missing", "two/er/[a,b] \xc3\xa9", directory / "some"});
  CHECK(ends(some, 1, {"\"missing\""}));
  CHECK(mentions(some.out, {"2 of 3 blocks"}));
  CHECK(readFile(directory / "some/two/er/[a,b] \xc3\xa9") == "odd");
  CHECK(ends(run("get", {"-r", "", directory / "all"}), 0, {"64 blocks"}));
  CHECK(ends(run("get", {"nothing/", directory / "none"}), 1, {"no block", "nothing/"}));
}

TEST_CASE_FIXTURE(Served, "no id writes outside the target directory") {
  fs::create_directories(directory / "in/target");
  fs::create_directory(directory / "outside");
  fs::create_directory_symlink(directory / "outside", directory / "in/target/door");
  writeFile(directory / "precious", "mine");
  fs::create_symlink(directory / "precious", directory / "in/target/link");
  const Arguments escapes{"../up", "a/../../up", directory / "absolute", "door/through", "link", "..", "a//b"};
  for (const std::string& id : escapes) REQUIRE(ends(run("put", {id, "-"}, "theirs"), 0));
  REQUIRE(ends(run("put", {"fine", "-"}, "theirs"), 0));

  const Outcome outcome = run("get", {"--recursive", "--json", "", directory / "in/target"});
  CHECK(ends(outcome, 1, {"../up", "symbolic link"}));
  CHECK(json::parse(outcome.out)["failed"] == escapes.size());
  CHECK(ends(run("get", {"../up", directory / "in/target"}), 1, {"plain relative path"}));
  CHECK(shell("grep -rl theirs . --exclude-dir store").out == "./in/target/fine\n");
}

TEST_CASE_FIXTURE(Served, "ids are escaped when printed and exact in JSON") {
  const Arguments ids{"[a,b]", "esc\x1b[2J\nline", "ls", "not\xffutf8"};
  for (const std::string& id : ids) {
    CHECK(run("put", {id, "-", "--metadata", "m"}, "12345").out.find('\x1b') == std::string::npos);
  }
  CHECK(ends(run("ls", {}), 0, {R"(esc\x1b[2J\nline)", R"(not\xffutf8)"}));
  const json listing = json::parse(run("ls", {"--json"}).out);
  REQUIRE(listing.size() == 4);
  CHECK(listing[1] == json{{"id", ids[1]}, {"size", 5}, {"level", "disk"}, {"metadata", "m"}});
  CHECK(listing[3]["idHex"] == "6e6f74ff75746638");
  CHECK(json::parse(run("ls", {"l", "--json"}).out).size() == 1);

  CHECK(ends(run("rm", ids), 0));
  const Outcome again = run("rm", {ids[1], "--json"});
  CHECK(ends(again, 1, {R"("esc\x1b[2J\nline")"}));
  CHECK(json::parse(again.out)[0]["error"]["code"] == "notFound");
  CHECK(run("ls", {}).out.empty());
}

TEST_CASE_FIXTURE(Served, "a failure has status 1 and names the thing") {
  const ReservedPort closed;
  const std::string nobody = "127.0.0.1:" + std::to_string(closed.port());
  CHECK(ends(runBaton({"get", nobody, "a", directory / "copy"}), 1, {nobody, "refused"}));
  CHECK(ends(run("get", {"absent", directory / "copy"}), 1, {"\"absent\""}));
  CHECK(ends(run("put", {"a", directory / "no-file"}), 1, {"no-file"}));
  CHECK(std::distance(fs::directory_iterator(directory.path()), {}) == 1);
  CHECK(ends(runBaton({"serve", "--port", std::to_string(port)}), 1, {std::to_string(port), "in use"}));
  CHECK(ends(runBaton({"serve", "--port", "0", "--dir", directory / "store"}), 1, {"store", "in use"}));

  CHECK(ends(run("put", {"a", "-"}, "one"), 0));
  CHECK(ends(run("put", {"a", "-"}, "two"), 1, {"already exists", "--replace"}));
  CHECK(ends(run("put", {"a", "-", "--replace"}, "two"), 0));
  CHECK(run("get", {"a", "-"}).out == "two");

  const Listener silent;
  CHECK(ends(runBaton({"ping", "127.0.0.1:" + std::to_string(silent.port()), "--timeout", "50ms"}), 1, {"50ms"}));
}

TEST_CASE("bad usage has status 2 and help has examples") {
  CHECK(ends(runBaton({}), 2, {"serve", "keygen"}));
  CHECK(ends(runBaton({"frobnicate"}), 2, {"frobnicate"}));
  CHECK(ends(runBaton({"put", "localhost:1", "id"}), 2, {"FILE", "baton put --help"}));
  CHECK(ends(runBaton({"get", "localhost:1", "id"}), 2, {"FILE"}));
  CHECK(ends(runBaton({"ls", "localhost"}), 2, {"\"localhost\""}));
  CHECK(ends(runBaton({"put", "localhost:1", "id", "-", "--level", "tape"}), 2, {"tape", "memory-and-disk"}));
  CHECK(ends(runBaton({"serve", "--port", "65536"}), 2, {"65535"}));
  CHECK(ends(runBaton({"serve", "--dir", ""}), 2, {"--dir"}));
  for (const char* size : {"-1", "1e3", "12Q", "nan", "99999999999P", ""}) {
    CHECK(ends(runBaton({"serve", "--memory-quota", size}), 2, {"--memory-quota"}));
  }
  CHECK(ends(runBaton({"ping", "localhost:1", "--timeout", "soon"}), 2, {"200ms"}));
  CHECK(ends(runBaton({"--version"}), 0, {"baton 0."}));
  for (const char* verb : {"serve", "put", "get", "ls", "rm", "ping", "keygen"}) {
    CHECK(ends(runBaton({verb, "--help"}), 0, {"Examples:", std::string("baton ") + verb}));
  }
}

TEST_CASE_FIXTURE(Served, "quotas are sizes as people type them") {
  start({"--memory-quota", "1.5KiB", "--disk-quota", "2kB"});
  CHECK(ends(run("put", {"m", "-", "--level", "memory"}, randomBytes(1537)), 1, {"--memory-quota"}));
  CHECK(ends(run("put", {"m", "-", "--level", "memory"}, randomBytes(1536)), 0));
  CHECK(ends(run("put", {"d", "-"}, randomBytes(2001)), 1, {"--disk-quota"}));
  CHECK(ends(run("put", {"d", "-"}, randomBytes(2000)), 0));
}

TEST_CASE_FIXTURE(Served, "a secret from keygen lets in only those who have it") {
  writeFile(directory / "secret", runBaton({"keygen"}).out);
  writeFile(directory / "other", runBaton({"keygen"}).out);
  start({"--secret-file", directory / "secret"});
  CHECK(ends(run("put", {"a", "-", "--secret-file", directory / "secret"}, "x"), 0));
  CHECK(run("get", {"a", "-", "--secret-file", directory / "secret"}).out == "x");
  CHECK(ends(run("ls", {"--secret-file", directory / "other"}), 1));
  CHECK(ends(run("ls", {}), 1));
}

TEST_CASE_FIXTURE(Served, "a terminal gets a progress bar with rate and time left") {
  const UniqueFd terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE(unlockpt(terminal.get()) == 0);
  const std::string device = ptsname(terminal.get());
  writeFile(directory / "file", randomBytes(3 * kMiB));
  CHECK(ends(shell(R"("$0" put $1 a file 2> )" + device), 0, {"stored"}));
  std::string shown(4096, '\0');
  shown.resize(std::max<ssize_t>(read(terminal.get(), shown.data(), shown.size()), 0));
  CHECK(mentions(shown, {"\r[#", "%", "of 3 MiB", "/s", "left"}));
}

TEST_CASE_FIXTURE(Served, "a get that was killed goes on where it was") {
  const std::string bytes = randomBytes(8 * kMiB);
  writeFile(directory / "file", bytes);
  REQUIRE(ends(run("put", {"a", directory / "file"}), 0));
  Proxy proxy(port);
  address = "127.0.0.1:" + std::to_string(proxy.port());
  // With a small budget, the client has written nearly all that has passed.
  proxy.stall(Way::toClient, 6 * kMiB);
  Process first({BATON_COMMAND, "get", address, "a", directory / "copy", "--max-in-flight", "256K"});
  proxy.waitUntilPassed(Way::toClient, 6 * kMiB);
  first.kill();
  CHECK_FALSE(fs::exists(directory / "copy"));
  proxy.cut();
  proxy.resume();
  CHECK(ends(run("get", {"a", directory / "copy"}), 0));
  CHECK((readFile(directory / "copy") == bytes));
  CHECK(proxy.passed(Way::toClient) < 9 * kMiB);
}

TEST_CASE("the block fetch sample copies a file between two processes") {
  const TempDir directory;
  writeFile(directory / "file", randomBytes(kMiB + 1));
  Process server({BATON_BLOCK_FETCH, "serve", "0", directory / "file"});
  CHECK(ends(runProgram({BATON_BLOCK_FETCH, "fetch", std::to_string(server.readPort()), directory / "copy"}), 0,
             {"fetched 1048577 bytes"}));
  CHECK((readFile(directory / "copy") == randomBytes(kMiB + 1)));
}

TEST_CASE("the word count is right whenever a worker is killed") {
  const TempDir directory;
  std::map<std::string, int> counts;
  std::string input;
  for (const unsigned char byte : randomBytes(5000)) {
    const std::string word = "w" + std::to_string(byte);
    ++counts[word];
    input += word + (byte % 9 == 0 ? '\n' : ' ');
  }
  writeFile(directory / "text", input);
  std::string expected;
  for (const auto& [word, count] : counts) expected += std::to_string(count) + " " + word + "\n";
  // Never, before the first map has ended, between the phases, and during the reduces.
  for (const std::string tasks : {"0", "1", "9", "12"}) {
    const Outcome outcome = runProgram({BATON_WORD_COUNT, directory / "text", tasks});
    CHECK(ends(outcome, 0));
    CHECK(outcome.out == expected);
    CHECK(mentions(outcome.err, {"killed a worker"}).holds == (tasks != "0"));
  }
}

}  // namespace baton::test::command_test
