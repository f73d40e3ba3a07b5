#include <baton/baton.hpp>

#include "served.hpp"

#include <support/events.hpp>

#include <sys/resource.h>

#include <random>

namespace baton::test::durability_test {

/// What one upload holds: small, large or of several pieces, and like no other.
Buffer contentOf(std::uint64_t number) {
  constexpr std::array<std::uint64_t, 7> kSizes{10, 5000, 0, 200 * kKiB, 300 * kKiB, 700, 1100 * kKiB};
  return Buffer(randomBytes(kSizes[number % kSizes.size()], number));
}

/// Chains of uploads, each of which replaces the blocks of a few ids of its own until the server is killed.
class UploadChains {
 public:
  void runUntilKilled(Served& served, std::size_t acknowledgements) {
    RpcEnv env;
    const BlockTransferService blocks(env, {.maxRetries = 0});
    Events<int> acknowledged;
    std::vector<std::jthread> threads;
    threads.reserve(kChains);
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      threads.emplace_back([&, chain] {
        for (std::size_t step = 0;; ++step) {
          const std::size_t id = (chain * kIdsPerChain) + (step % kIdsPerChain);
          const std::uint64_t number = slots_[id].attempted = ++numbers_;
          const auto upload =
              blocks.uploadBlock({"127.0.0.1", served.port}, std::to_string(id), contentOf(number), {.replace = true});
          if (!upload.result()) return;
          slots_[id].acknowledged = number;
          acknowledged.push(0);
        }
      });
    }
    acknowledged.waitFor(acknowledgements);
    served.server->kill();
  }

  /// Each id has its last acknowledged content or, whole, the one that was on its way.
  void check(const Served& served) {
    RpcEnv env;
    const BlockTransferService blocks(env);
    for (std::size_t id = 0; id < slots_.size(); ++id) {
      Slot& slot = slots_[id];
      const Result<Buffer> block = blocks.fetchBlock({"127.0.0.1", served.port}, std::to_string(id)).result();
      if (slot.attempted != 0 && block && *block == contentOf(slot.attempted)) slot.acknowledged = slot.attempted;
      if (slot.acknowledged == 0) {
        CHECK(fails(block, ErrorCode::notFound));
      } else {
        REQUIRE(succeeds(block));
        CHECK((*block == contentOf(slot.acknowledged)));
      }
    }
  }

 private:
  static constexpr std::size_t kChains = 4;
  static constexpr std::size_t kIdsPerChain = 5;

  struct Slot {
    std::uint64_t attempted = 0;
    std::uint64_t acknowledged = 0;
  };

  std::array<Slot, kChains * kIdsPerChain> slots_{};
  std::atomic<std::uint64_t> numbers_{0};
};

void killAtRandomPoints(Served& served, int rounds) {
  std::mt19937 random(rounds);
  UploadChains chains;
  for (int round = 0; round < rounds; ++round) {
    chains.runUntilKilled(served, 1 + (random() % 40));
    served.start();
    chains.check(served);
    CHECK(served.shell("find store -name '*.part'").out.empty());
    CHECK(served.server->errors().empty());
  }
}

TEST_CASE_FIXTURE(Served, "a server killed amid uploads keeps each acknowledged block and no half one") {
  killAtRandomPoints(*this, 2);
}

TEST_CASE_FIXTURE(Served, "it does so at each of thirty random points" * doctest::test_suite("slow")) {
  killAtRandomPoints(*this, 30);
}

TEST_CASE_FIXTURE(Served, "a server that may not write a file that large refuses it and carries on") {
  const rlimit limit{kMiB, kMiB};
  REQUIRE(prlimit(server->pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  CHECK(ends(run("put", {"kept", "-"}, "small"), 0));
  CHECK(ends(shell(R"(head -c 2M /dev/zero > file && "$0" put $1 large file)"), 1, {"\"large\"", "File too large"}));
  CHECK(shell("find store/data -type f").out.empty());
  CHECK(run("get", {"kept", "-"}).out == "small");
}

TEST_CASE_FIXTURE(Served, "4 GiB + 1 go up and down with each process under 96 MiB" * doctest::test_suite("slow")) {
  // The period of 11 bytes does not divide 2^32, so an offset that wraps shows.
  const std::string content = "<(yes 0123456789 | head -c 4294967297)";
  const auto runLong = [&](const std::string& line) {
    Process process({"bash", "-o", "pipefail", "-c",
                     line + " & while kill -0 $! 2> /dev/null; do echo; sleep 0.2; done; wait $!", BATON_COMMAND,
                     address});
    return process.wait();
  };
  CHECK(ends(runLong(R"("$0" put $1 huge - < )" + content), 0, {"4 GiB"}));
  CHECK(ends(run("ls", {}), 0, {"4294967297"}));
  CHECK(ends(runLong(R"("$0" get $1 huge - | cmp - )" + content), 0));
  rusage children{};
  REQUIRE(getrusage(RUSAGE_CHILDREN, &children) == 0);
  MESSAGE("peak KiB: clients ", children.ru_maxrss, ", server ", memoryOf(server->pid(), "VmHWM") / kKiB);
  CHECK(children.ru_maxrss * kKiB < 96 * kMiB);
  CHECK(memoryOf(server->pid(), "VmHWM") < 96 * kMiB);
}

}  // namespace baton::test::durability_test
