// Targets for what is read from files and shared memory.
#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/file_system.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <sys/mman.h>
#include <support/temp_dir.hpp>

#include "ring.hpp"
#include "scripted_network.hpp"
#include "spark/shuffle/index_cache.hpp"
#include "target.hpp"

namespace baton::fuzz::files {

/// The input is a range of partitions, then an index file.
void readShuffleIndex(std::string_view input) {
  static const std::string data(200, 'd');
  static const spark::RegisteredExecutor executor = [] {
    const std::filesystem::path directory = scratchDirectory("shuffle");
    std::filesystem::create_directory(directory / "00");
    spark::RegisteredExecutor made{{"app", "1", {directory}, 1}, {directory}};
    test::writeFile(made.pathOf(0, 0, "data"), data);
    return made;
  }();
  spark::ShuffleBlock block{.reduceId = draw<std::int32_t>(input)};
  if (const auto end = draw<std::int32_t>(input); end != 0) block.endReduceId = end;
  test::writeFile(executor.pathOf(0, 0, "index"), input);
  Buffer found;
  spark::IndexCache cache(1 << 20);
  if (!accepts([&] { found = cache.find(executor, block); })) return;
  const auto offsetAt = [&](std::int64_t partition) { return SparkReader(input.substr(partition * 8)).i64(); };
  expect(std::cmp_equal(found.size(), offsetAt(block.end()) - offsetAt(block.reduceId)));
  expect(found.empty() || std::cmp_equal(found.fileOffset(), offsetAt(block.reduceId)));
  expect(found.view() == std::string_view(data).substr(0, found.size()));
}

const Target shuffleIndex("shuffle_index", readShuffleIndex, [] {
  Seeds seeds;
  for (const int partitions : {4, 600}) {
    SparkWriter out;
    out.i32(0x01000000).i32(partitions == 4 ? 0 : 0x08020000);  // Little-endian: 1, and none or 520.
    for (int i = 0; i <= partitions; ++i) out.i64(200 * i / partitions);
    seeds.push_back(out.take());
  }
  return seeds;
});

/// A small store with blocks of each kind, a replacement and a removal.
class SampleStore {
 public:
  explicit SampleStore(bool checksums) : checksums_(checksums) {
    disableChecksums(!checksums);
    const std::filesystem::path directory = scratchDirectory("sample");
    {
      const auto store = open(directory);
      store->put("replaced", Buffer(std::string("old")));
      store->put("removed", Buffer(contentOf("removed")));
      for (const char* id : kIds) store->put(id, Buffer(contentOf(id)), {.replace = true, .metadata = "meta"});
      store->remove("removed");
    }
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
      const auto name = entry.path().lexically_relative(directory);
      if (entry.is_regular_file() && name.filename() != "RESERVE") files_[name] = test::readFile(entry.path());
    }
  }

  /// Each edit in the input names a file and a place, and flips bits there, cuts the file short or deletes it.
  void damageAndRead(std::string_view input) const {
    disableChecksums(!checksums_);
    auto files = files_;
    while (!input.empty() && !files.empty()) {
      const auto edit = draw<std::uint8_t>(input);
      const auto file = std::next(files.begin(), static_cast<long>((edit & 7U) % files.size()));
      const std::size_t at = draw<std::uint16_t>(input) % (file->second.size() + 1);
      if (edit >= 0xF8) {
        files.erase(file);
      } else if (edit >= 0xF0 || at == file->second.size()) {
        file->second.resize(at);
      } else {
        file->second[at] ^= draw<char>(input);
      }
    }
    const std::filesystem::path directory = scratchDirectory("store");
    for (const auto& [name, bytes] : files) {
      std::filesystem::create_directories((directory / name).parent_path());
      test::writeFile(directory / name, bytes);
    }
    std::filesystem::create_directory(directory / "log");
    std::filesystem::create_directory(directory / "data");

    std::shared_ptr<BlockManager> store;
    const bool opened = accepts([&] { store = open(directory); });
    const auto format = files.find("FORMAT");
    expect(opened || !checksums_ || format == files.end() || format->second != files_.at("FORMAT"));
    if (opened) readAll(*store);
  }

 private:
  static constexpr std::array kIds{"replaced", "small", "empty", "large"};

  struct NoSyncs final : FileSystem {
    int sync(int /*fd*/) override { return 0; }
  };

  static std::string contentOf(const std::string& id) {
    return id == "large" ? std::string((256 << 10) + 1, 'L') : id == "empty" ? "" : "content of " + id;
  }

  static std::shared_ptr<BlockManager> open(const std::filesystem::path& directory) {
    return BlockManager::open(
        {.directory = directory, .logger = {.level = LogLevel::off}, .fileSystem = std::make_shared<NoSyncs>()});
  }

  /// Damage may lose a block, or the record that replaced it, but never yields bytes that were not stored.
  void readAll(BlockManager& store) const {
    for (const BlockInfo& block : store.list()) {
      accepts([&] {
        const Buffer bytes = store.get(block.id);
        const bool stored = bytes.view() == contentOf(block.id) || (block.id == "replaced" && bytes.view() == "old");
        expect(stored || !checksums_);
      });
    }
    const Buffer fresh(std::string("written after the damage"));
    store.put("fresh", fresh, {.replace = true});
    expect(store.get("fresh") == fresh);
  }

  bool checksums_;
  std::map<std::filesystem::path, std::string> files_;
};

const Target storedBlocks(
    "stored_blocks",
    [](std::string_view input) {
      static const std::array<SampleStore, 2> samples{SampleStore(true), SampleStore(false)};
      const SampleStore& sample = samples[draw<std::uint8_t>(input) % 2];
      sample.damageAndRead(input);
    },
    [] { return Seeds{{0, 3, 40, 0, 1}, {1, 4, 50, 0, 2}, {0, '\xF3', 99, 0}, {1, '\xFB', 0, 0, 3, 60, 0, 9}}; });

/// The input is a script: one side writes, the other reads, and a hostile peer stores words in the ring's header.
void scribbleOnRing(std::string_view input) {
  constexpr std::size_t kCapacity = 4096;
  constexpr std::size_t kHeader = 4096;
  const auto context = std::make_shared<transport::TransportContext>();
  context->maxRings = 2;
  const std::string token(transport::Ring::kTokenSize, 't');
  const auto writer = orThrow(transport::Ring::create(context, kCapacity, token));
  const auto reader = orThrow(transport::Ring::claim(context, writer->offer(), token));
  auto* header =
      static_cast<std::uint64_t*>(mmap(nullptr, kHeader, PROT_READ | PROT_WRITE, MAP_SHARED, writer->offer().fd, 0));
  ScriptedStream bell(std::make_shared<Script>(""));
  for (const auto* ring : {&writer, &reader}) {
    (*ring)->settle(bell);
    (*ring)->enableBell();
  }

  bool honest = true;
  std::string inFlight;
  while (!input.empty()) {
    const auto step = draw<std::uint8_t>(input);
    std::string bytes(draw<std::uint16_t>(input) % (3 * kCapacity), static_cast<char>(step));
    if (step % 4 == 0) {
      const auto taken = writer->write(std::array{std::string_view(bytes)}, false);
      expect(taken ? *taken <= bytes.size() : !honest);
      if (honest) inFlight.append(bytes, 0, *taken);
    } else if (step % 4 == 1) {
      const auto got = reader->read(bytes);
      expect(got ? *got <= std::min(bytes.size(), kCapacity) : !honest);
      if (honest) expect(bytes.substr(0, *got) == inFlight.substr(0, bytes.size()));
      if (honest) inFlight.erase(0, *got);
    } else if (step % 4 == 2) {
      reader->requestBell(true, false);
      writer->requestBell(false, true);
    } else {
      honest = false;
      header[(step / 4 % 16) * 16] = draw<std::uint64_t>(input);  // Its words lie 128 bytes apart.
    }
  }
  munmap(header, kHeader);
}

const Target rings("rings", scribbleOnRing, [] {
  return Seeds{{0, 0, 20, 2, 0, 0, 1, 0, 9, 4, 0, 20, 1, 0, 40}, {0, 9, 0, 7, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 1, 0, 9}};
});

}  // namespace baton::fuzz::files
