#include "transfer_support.hpp"

#include <support/process.hpp>

#include <unistd.h>

namespace baton::test::memory_test {

/// Blocks whose id is their size. Like most stores of users, it allocates what it reads.
class GeneratedStore : public BlockDataManager {
 public:
  std::shared_ptr<const Block> openBlock(std::string_view id) override {
    return std::make_shared<Generated>(*this, std::stoull(std::string(id)));
  }

  /// Each chunk is filled with a byte that depends on all the bits of its offset.
  static char byteAt(std::uint64_t offset) { return static_cast<char>(offset / kChunkSize % 251); }

  std::atomic<std::uint64_t> bytesRead{0};

 private:
  struct Generated : Block {
    Generated(GeneratedStore& owner, std::uint64_t total) : store(owner), length(total) {}

    [[nodiscard]] std::uint64_t size() const override { return length; }
    [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size) const override {
      store.bytesRead += size;
      MutableBuffer bytes = store.pool_.allocate(size);
      for (std::uint64_t at = 0; at < size; at += kChunkSize) {
        std::memset(bytes.data() + at, byteAt(offset + at), std::min(kChunkSize, size - at));
      }
      return std::move(bytes).freeze();
    }

    GeneratedStore& store;
    std::uint64_t length;
  };

  BufferPool pool_;
};

struct Generating {
  /// How far this process, which is both client and server, has grown at its peak.
  [[nodiscard]] std::uint64_t growth() const { return memoryOf(getpid(), "VmHWM") - baseline; }

  static std::uint64_t resetPeak() {
    writeFile("/proc/self/clear_refs", "5");
    return memoryOf(getpid(), "VmHWM");
  }

  std::shared_ptr<GeneratedStore> store = std::make_shared<GeneratedStore>();
  Server server{store};
  std::uint64_t baseline = resetPeak();
};

TEST_CASE_FIXTURE(Generating, "a range past 4 GiB reads right") {
  const std::uint64_t offset = (4 * kGiB) - 1;
  const Buffer bytes = Client().blocks.fetchRange(server.address, std::to_string((4 * kGiB) + 1), offset, 2).get();
  CHECK(bytes.view() == std::string{GeneratedStore::byteAt(offset), GeneratedStore::byteAt(offset + 1)});
  CHECK(store->bytesRead <= 2 * kChunkSize);
}

TEST_CASE_FIXTURE(Generating, "a client that stops reading costs the server one window" * doctest::test_suite("slow")) {
  Proxy proxy(server.address.port);
  proxy.stall(Way::toClient, 4 * kMiB);
  const Client stuck;
  const Future<void> fetch = stuck.blocks.fetchToFile(through(proxy), std::to_string(kGiB), "/dev/null");
  proxy.waitUntilPassed(Way::toClient, 4 * kMiB);
  Client().blocks.fetchToFile(server.address, std::to_string(256 * kMiB), "/dev/null").get();
  CHECK_FALSE(fetch.isReady());
  CHECK(store->bytesRead - (256 * kMiB) < 24 * kMiB);
  CHECK(growth() < 96 * kMiB);
}

TEST_CASE_FIXTURE(Generating,
                  "a 1 GiB block and 500 of 8 MiB finish near a 64 MiB budget" * doctest::test_suite("slow")) {
  const TempDir directory;
  const Client client({.maxBytesInFlight = 64 * kMiB});
  client.blocks.fetchToFile(server.address, std::to_string(kGiB), directory / "copy").get();
  const Buffer copy = Buffer::fromFile(directory / "copy");
  CHECK(copy.size() == kGiB);
  CHECK(copy.slice(kGiB - 1, 1).view()[0] == GeneratedStore::byteAt(kGiB - 1));

  Events<bool> right;
  const auto check = [&](const Result<Buffer>& block) {
    right.push(block && block->size() == 8 * kMiB && block->view().back() == GeneratedStore::byteAt((8 * kMiB) - 1));
  };
  const std::vector<std::string> ids(500, std::to_string(8 * kMiB));
  client.blocks.fetchBlocks(server.address, ids, [&](std::string_view, const Result<Buffer>& block) { check(block); })
      .get();
  for (const std::string& id : ids) client.blocks.fetchBlock(server.address, id).onComplete(check);
  CHECK(std::ranges::count(right.waitFor(1000), true) == 1000);
  // The budget once for the client and once for what the server has read, and the pools of recycled memory.
  CHECK(growth() < 192 * kMiB);
}

}  // namespace baton::test::memory_test
