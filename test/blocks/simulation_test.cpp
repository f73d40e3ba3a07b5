#include <baton/testkit/simulation.hpp>

#include "transfer_support.hpp"

namespace baton::test::simulation_test {

TEST_CASE_FIXTURE(DiskFixture, "the disk takes none of a Simulation's time") {
  system->setHook([](std::string_view call, const fs::path& /*path*/) {
    if (call == "sync") std::this_thread::sleep_for(10ms);
    return 0;
  });
  Simulation sim;
  const Server server(store, {}, sim.node({.name = "server", .port = 0}));
  RpcEnv client(sim.node({.name = "client"}));
  const BlockTransferService blocks(client);

  for (const std::uint64_t size : {kKiB, kLarge}) {
    blocks.uploadBlock(server.address, "block", bytesOf(size)).get();
    blocks.fetchToFile(server.address, "block", directory / "copy").get();
    CHECK(text(readFile(directory / "copy")) == bytesOf(size));
    blocks.removeBlock(server.address, "block").get();
  }
  CHECK(sim.elapsed() == 0s);
}

}  // namespace baton::test::simulation_test
