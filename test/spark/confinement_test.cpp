#include "shuffle_host.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <thread>

namespace baton::test::confinement_test {

using namespace spark;
namespace fs = std::filesystem;

struct HostWithNeighbour : ShuffleHost {
  HostWithNeighbour() { outside.write("rdd_1_2", "private"); }

  [[nodiscard]] Result<std::string> fetchRdd() const {
    return client->fetch(OpenBlocks{"app", "1", {"rdd_1_2"}}).at(0);
  }
  [[nodiscard]] Result<std::string> removeRdd() const { return client->ask(RemoveBlocks{"app", "1", {"rdd_1_2"}}); }
  [[nodiscard]] bool outsideIsIntact() const { return readFile(outside.layout.pathOf("rdd_1_2")) == "private"; }

  ExecutorFiles outside{base / "root-of-others"};
};

TEST_CASE_FIXTURE(HostWithNeighbour, "an executor may register only directories below a root") {
  fs::create_directory_symlink(base / "root-of-others", root / "link");
  writeFile(root / "file", "");
  for (const std::string& directory : std::vector<std::string>{
           base / "root-of-others/a", root / "../root-of-others/a", root / "link/a", root / "missing", root / "file",
           base, "executor/a", "", (root / "executor").native() + std::string("\0x", 2), std::string(5000, '/')}) {
    CAPTURE(directory);
    CHECK(
        refused(client->ask(RegisterExecutor{"app", "2", {root, directory}, 64}), {"below its roots", root.native()}));
  }
  CHECK(refused(client->ask(OpenBlocks{"app", "2", {"rdd_1_2"}}), {"not registered"}));
  CHECK(refused(client->ask(RegisterExecutor{"app", "2", {}, 64}), {"local directories"}));
  CHECK(refused(client->ask(RegisterExecutor{"app", "2", {root}, 0}), {"subDirectories"}));
  CHECK(refused(client->ask(RegisterExecutor{std::string(2000, 'a'), "2", {root}, 64}), {"1024 bytes"}));
}

TEST_CASE_FIXTURE(ShuffleHost, "a root and a registered directory may be spelled through links that stay inside") {
  fs::create_directory_symlink(root, base / "alias");
  fs::create_directory(base / "second");
  options.roots = {base / "second", base / "alias/"};
  executor.layout.registration.localDirs = {base / "alias/executor/a/", root / "executor/a/../b"};
  start();
  executor.writeMap(1, {"here"});
  CHECK(holds(partition(1, 0), "here"));
}

TEST_CASE_FIXTURE(HostWithNeighbour, "a link in place of a file or a directory leads nowhere") {
  const fs::path file = executor.place("rdd_1_2");
  const fs::path target = outside.place("rdd_1_2");
  fs::create_symlink(target, file);
  CHECK(refused(fetchRdd(), {"symbolic link"}));
  CHECK(succeeds(removeRdd()));
  CHECK(outsideIsIntact());

  for (const auto& [from, to] :
       {std::pair(file.parent_path(), target.parent_path()), std::pair(root / "executor", base / "root-of-others")}) {
    fs::remove_all(from);
    fs::create_directory_symlink(to, from);
    REQUIRE(readFile(file) == "private");
    CHECK(refused(fetchRdd(), {"symbolic link"}));
    CHECK(refused(removeRdd(), {"symbolic link"}));
    CHECK(outsideIsIntact());
  }
}

TEST_CASE_FIXTURE(HostWithNeighbour, "a directory that keeps turning into a link never gives away a file outside") {
  executor.write("rdd_1_2", "own");
  const fs::path directory = executor.place("rdd_1_2").parent_path();
  const fs::path link = root / "link";
  fs::create_directory_symlink(outside.place("rdd_1_2").parent_path(), link);
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) renameat2(AT_FDCWD, directory.c_str(), AT_FDCWD, link.c_str(), RENAME_EXCHANGE);
  });
  for (const auto& chunk : client->fetch(OpenBlocks{"app", "1", std::vector<std::string>(2000, "rdd_1_2")})) {
    REQUIRE(chunk.value_or("own") == "own");
  }
}

TEST_CASE_FIXTURE(HostWithNeighbour, "RemoveBlocks takes only plain names and then removes nothing") {
  executor.write("rdd_1_2", "own");
  const std::string outsideFile = outside.place("rdd_1_2");
  for (const std::string& name : {outsideFile, "../../../../" + fs::relative(outsideFile, base).native(),
                                  std::string(".."), std::string(), std::string("rdd_1_2\0x", 9)}) {
    CHECK(refused(client->ask(RemoveBlocks{"app", "1", {"rdd_1_2", name}}), {"is not the name of a block's file"}));
  }
  CHECK(outsideIsIntact());
  CHECK(holds(fetchRdd(), "own"));
}

TEST_CASE_FIXTURE(HostWithNeighbour, "a FIFO in place of a block is refused without waiting") {
  REQUIRE(mkfifo(executor.place("rdd_1_2").c_str(), 0600) == 0);
  CHECK(refused(fetchRdd(), {"not a regular file"}));
}

TEST_CASE("a shuffle service needs roots that are directories") {
  const TempDir temp;
  writeFile(temp / "file", "");
  CHECK(fails([] { return ShuffleServiceEndpoint::open({}); }, ErrorCode::invalidArgument, {"root"}));
  CHECK(fails([&] { return ShuffleServiceEndpoint::open({{temp / "missing"}}); }, ErrorCode::notFound, {"missing"}));
  CHECK(fails([&] { return ShuffleServiceEndpoint::open({{temp / "file"}}); }, ErrorCode::io, {"Not a directory"}));
}

}  // namespace baton::test::confinement_test
