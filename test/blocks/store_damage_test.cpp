#include "store_support.hpp"

namespace baton::test::store_damage_test {

struct ThreeBlocks : DiskFixture {
  ThreeBlocks() {
    for (const auto& [id, bytes] : expected) store->put(id, text(bytes));
    segment = files(".log").at(0);
  }

  [[nodiscard]] std::uint64_t offsetOf(std::string_view bytes) const { return readFile(segment).find(bytes); }

  Contents expected{{"first", randomBytes(500, 1)}, {"second", randomBytes(500, 2)}, {"third", randomBytes(500, 3)}};
  fs::path segment;
};

TEST_CASE_FIXTURE(DiskFixture, "a directory has one store at a time") {
  const BlockManagerConfig config{.directory = directory / "store"};
  CHECK(fails([&] { return BlockManager::open(config); }, ErrorCode::alreadyExists, {"in use", "store"}));
  store->put("a", bytesOf(kLarge));
  const auto pinned = store->openBlock("a");
  store.reset();
  CHECK(BlockManager::open(config)->get("a") == pinned->read(0, kLarge));
}

TEST_CASE_FIXTURE(DiskFixture, "a store of a newer or unreadable format is refused and left as it is") {
  store->put("a", bytesOf(kLarge));
  store.reset();
  const fs::path format = directory / "store/FORMAT";
  const std::string original = readFile(format);
  writeFile(format, "baton block store, format 2\n");
  CHECK(fails([&] { reopen(); }, ErrorCode::invalidArgument, {"format 2", "newer"}));
  writeFile(format, "something else");
  CHECK(fails([&] { reopen(); }, ErrorCode::corrupt, {"FORMAT"}));
  fs::remove(format);
  CHECK(fails([&] { reopen(); }, ErrorCode::corrupt, {"FORMAT"}));
  writeFile(format, original);
  reopen();
  CHECK(store->get("a") == bytesOf(kLarge));
}

TEST_CASE_FIXTURE(DiskFixture, "a read-only directory is a clear error and loses nothing") {
  store->put("a", text("kept"));
  system->setHook([](std::string_view /*call*/, const fs::path& /*path*/) { return EROFS; });
  for (const std::uint64_t size : {kKiB, kLarge}) {
    CHECK(fails([&] { store->put("b", bytesOf(size)); }, ErrorCode::io, {"Read-only", "store/"}));
  }
  CHECK(store->get("a").view() == "kept");
  CHECK(fails([&] { reopen(); }, ErrorCode::io, {"Read-only", "store"}));
  system->setHook({});
  reopen();
  CHECK(contentsOf(*store) == Contents{{"a", "kept"}});
  writeFile(directory / "file", "");
  CHECK(fails([&] { return BlockManager::open({.directory = directory / "file"}); }, ErrorCode::io, {"file"}));
}

TEST_CASE_FIXTURE(DiskFixture, "opening deletes what a crash left and nothing of the user's") {
  store.reset();
  for (const char* name : {"data/00000000000000ab.part", "data/00000000000000cd.block", "data/mine.part", "notes"}) {
    writeFile(directory / "store" / name, "x");
  }
  reopen();
  CHECK(files(".block").empty());
  CHECK(files(".part") == std::vector{directory / "store/data/mine.part"});
  CHECK(fs::exists(directory / "store/notes"));
}

TEST_CASE_FIXTURE(DiskFixture, "a damaged large block is corrupt until the same content repairs it") {
  store->put("other", text("fine"));
  for (const std::string harm : {"flipped", "cut short", "deleted"}) {
    CAPTURE(harm);
    store->put("a", bytesOf(kLarge));
    const fs::path file = files(".block").at(0);
    if (harm == "flipped") flipBit(file, kLarge - 1);
    if (harm == "cut short") fs::resize_file(file, kLarge - 1);
    if (harm == "deleted") fs::remove(file);
    reopen();
    CHECK(fails([&] { return store->get("a"); }, ErrorCode::corrupt, {"\"a\""}));
    CHECK(store->get("other").view() == "fine");
    store->put("a", bytesOf(kLarge));
    CHECK(store->get("a") == bytesOf(kLarge));
  }
}

TEST_CASE_FIXTURE(ThreeBlocks, "a damaged small block is corrupt and not forgotten even if it was the last") {
  closeWithoutIndex();
  flipBit(segment, offsetOf(expected["third"]) + 100);
  reopen();
  CHECK(fails([&] { return store->get("third"); }, ErrorCode::corrupt));
  CHECK(store->get("second").view() == expected["second"]);
}

TEST_CASE_FIXTURE(ThreeBlocks, "a log that is cut short spoils only the blocks that it has lost") {
  store.reset();
  fs::resize_file(segment, offsetOf(expected["second"]) + 100);
  const std::uintmax_t cutSize = std::filesystem::file_size(segment);
  reopen();
  store->put("fourth", bytesOf(2000));
  CHECK(std::filesystem::file_size(segment) == cutSize);
  reopen();
  CHECK(store->get("first").view() == expected["first"]);
  CHECK(fails([&] { return store->get("second"); }, ErrorCode::corrupt));
  CHECK(fails([&] { return store->get("third"); }, ErrorCode::corrupt));
  CHECK(store->get("fourth") == bytesOf(2000));
}

TEST_CASE_FIXTURE(ThreeBlocks, "the index makes up for a damaged record and the log for a damaged index") {
  store.reset();
  const std::uint64_t header = offsetOf("second");
  flipBit(segment, header);
  reopen();
  CHECK(contentsOf(*store) == expected);
  store.reset();
  flipBit(segment, header);
  flipBit(files(".index").at(0), 50);
  reopen();
  CHECK(contentsOf(*store) == expected);
  CHECK(warnings.size() == 0);
}

TEST_CASE_FIXTURE(ThreeBlocks, "a record that is lost is reported and costs no other block") {
  store->put("large", bytesOf(kLarge));
  store->put("last", text(expected["last"] = "x"));
  closeWithoutIndex();
  flipBit(segment, offsetOf("second"));
  flipBit(segment, offsetOf("large"));
  reopen();
  expected.erase("second");
  CHECK(contentsOf(*store) == expected);
  CHECK(mentions(warnings.next(), {"damaged", ".log"}));
  CHECK(readFile(files(".unclaimed").at(0)) == randomBytes(kLarge));
}

TEST_CASE_FIXTURE(ThreeBlocks, "no flipped byte of the log stops the store from opening or yields wrong bytes") {
  closeWithoutIndex();
  const std::string sound = readFile(segment);
  for (std::size_t offset = 0; offset < sound.size(); offset += offset < 100 ? 1 : 41) {
    CAPTURE(offset);
    writeFile(segment, sound);
    flipBit(segment, offset);
    reopen();
    int right = 0;
    for (const auto& [id, bytes] : expected) {
      const auto get = [&] {
        const Buffer found = store->get(id);
        CHECK(found.view() == bytes);
        ++right;
      };
      if (store->openBlock(id) != nullptr) static_cast<void>(fails(get, ErrorCode::corrupt));
    }
    CHECK(right >= 2);
    closeWithoutIndex();
  }
}

}  // namespace baton::test::store_damage_test
