#include "store_support.hpp"

#include <support/process.hpp>

#include <unistd.h>

#include <random>
#include <thread>

namespace baton::test::store_test {

constexpr std::array kLevels{StorageLevel::memory, StorageLevel::disk, StorageLevel::memoryAndDisk};

/// Starts a commit and lets `outcomes` hear how it ends.
void commitLater(BlockDataManager& store, const std::string& id, const Buffer& bytes, Events<Result<void>>& outcomes) {
  const auto writer = store.createBlock(id, bytes.size(), {});
  Checksums checksums;
  extendChecksums(checksums, 0, bytes.view());
  writer->append(bytes);
  writer->commitThen(checksums, [&outcomes](const Result<void>& outcome) { outcomes.push(outcome); });
}

TEST_CASE("checksums are standard CRC32C however the bytes are split") {
  CHECK(crc32c("123456789") == 0xe3069283);
  const std::string bytes = randomBytes((3 * kChunkSize) + 5);
  Checksums whole;
  extendChecksums(whole, 0, bytes);
  Checksums pieced;
  for (std::size_t at = 0; at < bytes.size(); at += 50'001) extendChecksums(pieced, at, bytes.substr(at, 50'001));
  CHECK(whole.size() == 4);
  CHECK(whole == pieced);
  CHECK(intactBytes(bytes, whole) == bytes.size());
  whole[2] ^= 1;
  CHECK(intactBytes(bytes, whole) == 2 * kChunkSize);
}

TEST_CASE_FIXTURE(DiskFixture, "each level keeps blocks of any size and only those on disk outlive the store") {
  Contents all;
  Contents durable;
  for (const StorageLevel level : kLevels) {
    for (const std::uint64_t size : {0 * kKiB, kKiB, kChunkSize + 1, 256 * kKiB, (256 * kKiB) + 1, kMiB + 1}) {
      const std::string id = std::string(toString(level)) + "/" + std::to_string(size);
      store->put(id, text(all[id] = randomBytes(size, all.size())), {.level = level, .metadata = "of " + id});
      if (level != StorageLevel::memory) durable[id] = all[id];
    }
  }
  CHECK(contentsOf(*store) == all);
  reopen();
  CHECK(contentsOf(*store) == durable);
  closeWithoutIndex();
  reopen();
  CHECK(contentsOf(*store) == durable);
  for (const BlockInfo& block : store->list()) {
    CHECK(block.metadata == "of " + block.id);
    CHECK(block.id.starts_with(std::string(toString(block.level)) + "/"));
  }
  CHECK(warnings.size() == 0);
}

TEST_CASE_FIXTURE(DiskFixture, "the default level is disk with a directory and memory without") {
  store->put("a", text("x"));
  CHECK(store->list().at(0).level == StorageLevel::disk);
  const auto inMemory = BlockManager::open();
  inMemory->put("a", text("x"));
  CHECK(inMemory->list().at(0).level == StorageLevel::memory);
  CHECK(fails([&] { inMemory->put("b", text("x"), {.level = StorageLevel::disk}); }, ErrorCode::invalidArgument,
              {"directory", "\"b\""}));
}

TEST_CASE_FIXTURE(DiskFixture, "an id is any text within its limit and never a path") {
  Contents expected;
  for (const std::string& id : {std::string("../../escape"), std::string("/etc/passwd"), std::string("a\0b\n\xff", 5),
                                std::string("."), std::string(kMaxBlockIdSize, 'x')}) {
    store->put(id, text(expected[id] = randomBytes(kLarge, id.size())));
  }
  reopen();
  CHECK(contentsOf(*store) == expected);
  CHECK(std::distance(fs::directory_iterator(directory.path()), {}) == 1);
  CHECK(fails([&] { store->put("", text("x")); }, ErrorCode::invalidArgument, {"1 to 1024"}));
  CHECK(fails([&] { store->put(std::string(1025, 'x'), text("x")); }, ErrorCode::invalidArgument, {"1025"}));
  CHECK(fails([&] { store->put("a", text("x"), {.metadata = std::string(65537, 'm')}); }, ErrorCode::tooLarge));
}

TEST_CASE_FIXTURE(DiskFixture, "the same content again succeeds and other content needs replace") {
  for (const StorageLevel level : kLevels) {
    for (const std::uint64_t size : {kKiB, kLarge}) {
      const std::string id = std::string(toString(level)) + std::to_string(size);
      store->put(id, bytesOf(size, 1), {.level = level});
      const std::uint64_t version = store->openBlock(id)->version();
      store->put(id, bytesOf(size, 1), {.level = level});
      CHECK(store->openBlock(id)->version() == version);
      CHECK(fails([&] { store->put(id, bytesOf(size, 2), {.level = level}); }, ErrorCode::alreadyExists, {id}));
      CHECK(fails([&] { store->put(id, bytesOf(7), {.level = level}); }, ErrorCode::alreadyExists));
      CHECK(fails([&] { store->put(id, bytesOf(size, 1), {.metadata = "new"}); }, ErrorCode::alreadyExists));
      CHECK(store->get(id) == bytesOf(size, 1));
      store->put(id, bytesOf(size, 2), {.level = level, .replace = true});
      CHECK(store->get(id) == bytesOf(size, 2));
      CHECK(store->openBlock(id)->version() != version);
    }
  }
  CHECK(files(".block").size() == 2);
  CHECK(files(".part").empty());
}

TEST_CASE_FIXTURE(DiskFixture, "other content with the same checksums is not taken for the same") {
  const auto withOwnChecksum = [](std::string bytes) {
    const std::uint32_t crc = crc32c(bytes);
    return text(bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc));
  };
  REQUIRE(crc32c(withOwnChecksum("one").view()) == crc32c(withOwnChecksum("two").view()));
  store->put("a", withOwnChecksum("one"));
  CHECK(fails([&] { store->put("a", withOwnChecksum("two")); }, ErrorCode::alreadyExists));
}

TEST_CASE_FIXTURE(DiskFixture, "a change of level never weakens or revives a block on disk") {
  store->put("raised", text("same"), {.level = StorageLevel::memory, .metadata = "kept"});
  store->put("raised", text("same"), {.level = StorageLevel::disk});
  store->put("not lowered", text("same"));
  store->put("not lowered", text("same"), {.level = StorageLevel::memory});
  store->put("replaced", text("old"));
  store->put("replaced", text("new"), {.level = StorageLevel::memory, .replace = true});
  reopen();
  CHECK(contentsOf(*store) == Contents{{"raised", "same"}, {"not lowered", "same"}});
  CHECK(store->list("raised").at(0).metadata == "kept");
}

TEST_CASE("listing goes by prefix in the order of the bytes across pages") {
  const auto store = BlockManager::open();
  for (int number = 0; number < 2500; ++number) store->put("b/" + std::to_string(10000 + number), Buffer());
  for (const char* id : {"a", "b", "b0", "\xc3\xa9"}) store->put(id, text("four"));
  const std::vector<BlockInfo> listed = store->list("b/");
  CHECK(listed.size() == 2500);
  CHECK(std::ranges::is_sorted(listed, {}, &BlockInfo::id));
  CHECK(store->list().back().id == "\xc3\xa9");
  CHECK(store->list("b").front().size == 4);
  CHECK(store->list("c").empty());
  CHECK(store->remove("a"));
  CHECK_FALSE(store->remove("a"));
  CHECK(fails([&] { return store->get("a"); }, ErrorCode::notFound, {"\"a\""}));
}

TEST_CASE("random puts and removals leave exactly the blocks that a map has") {
  const auto store = BlockManager::open();
  Contents expected;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    const std::string id = std::to_string(random() % 250);
    if (random() % 2 == 0) {
      store->put(id, text(expected[id] = std::to_string(step)), {.replace = true});
    } else {
      REQUIRE(store->remove(id) == (expected.erase(id) == 1));
    }
  }
  CHECK(contentsOf(*store) == expected);
  CHECK(store->usage().blocks == expected.size());
}

TEST_CASE_FIXTURE(DiskFixture, "a full store refuses and drops nothing") {
  reopen({.memoryQuota = 1000, .diskQuota = 2000});
  store->put("m", bytesOf(1000), {.level = StorageLevel::memory});
  CHECK(fails([&] { store->put("n", bytesOf(1), {.level = StorageLevel::memory}); }, ErrorCode::overloaded,
              {"memoryQuota", "1000 B"}));
  store->put("both", bytesOf(1500), {.level = StorageLevel::memoryAndDisk});
  CHECK(fails([&] { store->put("d", bytesOf(501)); }, ErrorCode::overloaded, {"diskQuota"}));
  CHECK(store->usage().memoryBytes == 1000);
  CHECK(store->usage().diskBytes == 1500);

  store->put("both", bytesOf(1500));
  store->put("both", bytesOf(2000, 2), {.replace = true});
  CHECK(contentsOf(*store) == Contents{{"m", randomBytes(1000)}, {"both", randomBytes(2000, 2)}});
  reopen({.diskQuota = 10});
  CHECK(store->get("both") == bytesOf(2000, 2));
  store->remove("both");
  store->put("d", bytesOf(10));
  CHECK(store->usage().diskBytes == 10);
}

TEST_CASE_FIXTURE(DiskFixture, "an unfinished block leaves nothing even when it passes a quota on the way") {
  reopen({.diskQuota = 2 * kLarge});
  auto writer = store->createBlock("a", std::nullopt, {});
  writer->append(bytesOf(kLarge));
  CHECK(files(".part").size() == 1);
  CHECK(store->openBlock("a") == nullptr);
  CHECK(fails([&] { writer->append(bytesOf(kLarge + 1)); }, ErrorCode::overloaded));
  writer.reset();
  CHECK(files(".part").empty());
  CHECK(store->usage().diskBytes == 0);
}

TEST_CASE_FIXTURE(DiskFixture, "a block of unknown size that outgrows the memory quota goes on to disk alone") {
  reopen({.memoryQuota = 400 * kKiB});
  const Buffer bytes = bytesOf(kMiB);
  const auto writer = store->createBlock("a", std::nullopt, {.level = StorageLevel::memoryAndDisk});
  Checksums checksums;
  extendChecksums(checksums, 0, bytes.view());
  for (std::uint64_t at = 0; at < kMiB; at += 32 * kKiB) writer->append(bytes.slice(at, 32 * kKiB));
  writer->commit(checksums);
  CHECK(store->get("a") == bytes);
  CHECK(store->usage().memoryBytes == 0);
}

TEST_CASE_FIXTURE(DiskFixture, "a pinned version stays readable and its file goes with the last pin") {
  store->put("a", bytesOf(kLarge, 1));
  auto pinned = store->openBlock("a");
  store->put("a", bytesOf(kLarge, 2), {.replace = true});
  store->remove("a");
  CHECK(pinned->read(0, kLarge) == bytesOf(kLarge, 1));
  CHECK(pinned->read(0, kLarge).file() != nullptr);
  CHECK(files(".block").size() == 1);
  pinned.reset();
  CHECK(files(".block").empty());
}

TEST_CASE_FIXTURE(DiskFixture, "a file is copied into the store and refused if it changes meanwhile") {
  writeFile(directory / "source", randomBytes(2 * kMiB));
  const Buffer source = Buffer::fromFile(directory / "source");
  store->put("memory", source, {.level = StorageLevel::memory});
  system->setHook([&](std::string_view call, const fs::path& path) {
    if (call == "write" && path.extension() == ".part") std::ofstream(directory / "source", std::ios::app) << "more";
    return 0;
  });
  CHECK(fails([&] { store->put("disk", source); }, ErrorCode::io, {"source", "changed"}));
  CHECK(contentsOf(*store) == Contents{{"memory", randomBytes(2 * kMiB)}});
}

TEST_CASE_FIXTURE(DiskFixture, "blocks that arrive during a sync share the next one and none is acknowledged before") {
  Events<Result<void>> outcomes;
  Events<int> syncs;
  Gate disk;
  system->setHook([&](std::string_view call, const fs::path& /*path*/) {
    if (call == "sync") syncs.push(0);
    if (call == "sync") disk.wait();
    return 0;
  });
  commitLater(*store, "first", text("x"), outcomes);
  syncs.waitFor(1);
  for (int number = 0; number < 200; ++number) commitLater(*store, std::to_string(number), text("x"), outcomes);
  store->put("in memory", text("x"), {.level = StorageLevel::memory});
  CHECK(store->list().size() == 1);
  CHECK(outcomes.size() == 0);
  disk.open();
  for (const Result<void>& outcome : outcomes.waitFor(201)) CHECK(succeeds(outcome));
  CHECK(syncs.size() == 2);
  store.reset();
}

TEST_CASE_FIXTURE(DiskFixture, "of several contents that race for one id exactly one wins") {
  for (int round = 0; round < 20; ++round) {
    const std::string id = std::to_string(round);
    Events<int> winners;
    {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (int number = 0; number < 4; ++number) {
        threads.emplace_back([&, number] {
          const PutOptions options{.level = kLevels.at((round + number) % kLevels.size())};
          if (!fails([&] { store->put(id, bytesOf(100, number), options); }, ErrorCode::alreadyExists))
            winners.push(number);
        });
      }
    }
    REQUIRE(winners.size() == 1);
    CHECK(store->get(id) == bytesOf(100, winners.next()));
  }
}

TEST_CASE_FIXTURE(DiskFixture, "the space of removed and replaced small blocks comes back") {
  Contents expected;
  std::vector<std::string> doomed;
  for (int number = 0; number < 40; ++number) {
    const std::string id = std::to_string(number);
    store->put(id, bytesOf(20 * kKiB, number));
    if (number % 10 == 0) expected[id] = randomBytes(20 * kKiB, number);
    if (number % 10 == 1) store->put(id, text(expected[id] = "replaced"), {.replace = true});
    if (number % 10 > 1) doomed.push_back(id);
  }
  store->put("large", text(expected["large"] = randomBytes(kLarge)));
  const auto pinned = store->openBlock("0");
  store->removeBlocks(doomed);
  system->awaitRemoval(".log");
  REQUIRE(files(".log").size() == 1);
  CHECK(fs::file_size(files(".log")[0]) < 90 * kKiB);
  CHECK(pinned->read(0, 20 * kKiB) == bytesOf(20 * kKiB, 0));
  CHECK(contentsOf(*store) == expected);
  reopen();
  CHECK(contentsOf(*store) == expected);
}

TEST_CASE_FIXTURE(DiskFixture, "a store that never rests keeps its log bounded" * doctest::test_suite("slow")) {
  const Buffer bytes = bytesOf(250 * kKiB);
  for (int round = 0; round < 600; ++round) store->put(std::to_string(round % 8), bytes, {.replace = true});
  reopen();
  store.reset();
  std::uint64_t size = 0;
  for (const fs::path& segment : files(".log")) size += fs::file_size(segment);
  CHECK(size < 50 * kMiB);
  reopen();
  CHECK(contentsOf(*store).size() == 8);
}

TEST_CASE_FIXTURE(DiskFixture, "reading many large blocks at once keeps few files open" * doctest::test_suite("slow")) {
  const Buffer bytes = bytesOf(kLarge);
  for (int number = 0; number < 400; ++number) store->put(std::to_string(number), bytes);
  const std::size_t baseline = descriptorsOf(getpid());
  std::vector<Buffer> held;
  held.reserve(400);
  for (int number = 0; number < 400; ++number)
    held.push_back(store->openBlock(std::to_string(number))->read(0, kChunkSize));
  CHECK(descriptorsOf(getpid()) <= baseline + 256);
  CHECK(std::ranges::count(held, bytes.slice(0, kChunkSize)) == 400);
  held.clear();
  CHECK(descriptorsOf(getpid()) == baseline);
}

}  // namespace baton::test::store_test
