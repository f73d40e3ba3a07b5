#include "store_support.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>
#include <set>

namespace baton::test::store_faults_test {

/// One change: a put that may replace, or without bytes a removal.
struct Step {
  std::string id;
  std::optional<std::string> bytes;
};

std::vector<Step> script() {
  return {{"a", randomBytes(2000, 1)},   {"b", randomBytes(kLarge, 2)}, {"c", randomBytes(90 * kKiB, 3)},
          {"a", randomBytes(kLarge, 4)}, {"b", randomBytes(3000, 5)},   {"c", std::nullopt},
          {"d", randomBytes(kLarge, 6)}, {"a", std::nullopt},           {"e", ""}};
}

/// What each id may hold: its acknowledged state, and that of any later change whose fate is unknown.
class Expectation {
 public:
  void attempt(const Step& step) {
    states_.try_emplace(step.id, States{std::nullopt}).first->second.insert(step.bytes);
  }
  void acknowledge(const Step& step) { states_[step.id] = {step.bytes}; }

  void check(const Contents& found) const {
    for (const auto& [id, allowed] : states_) {
      const auto block = found.find(id);
      CHECK_MESSAGE(allowed.contains(block != found.end() ? std::optional(block->second) : std::nullopt), id);
    }
  }

 private:
  using States = std::set<std::optional<std::string>>;
  std::map<std::string, States> states_;
};

void apply(BlockDataManager& store, const Step& step) {
  step.bytes ? store.put(step.id, text(*step.bytes), {.replace = true}) : void(store.remove(step.id));
}

/// Runs the script with the disk failing from its `first` call, for `count` calls. False if there were fewer calls.
bool runWithFailures(int first, int count) {
  DiskFixture disk;
  std::atomic<int> calls{0};
  std::atomic<bool> syncFailed{false};
  disk.system->setHook([&](std::string_view call, const fs::path& /*path*/) {
    const int number = calls++;
    if (number < first || number - first >= count) return 0;
    if (call == "sync") syncFailed = true;
    return EIO;
  });
  Expectation expectation;
  Contents acknowledged;
  for (const Step& step : script()) {
    expectation.attempt(step);
    syncFailed = false;
    if (fails([&] { apply(*disk.store, step); }, ErrorCode::io, {"Input/output error"})) continue;
    CHECK_FALSE(syncFailed);
    expectation.acknowledge(step);
    step.bytes ? void(acknowledged[step.id] = *step.bytes) : void(acknowledged.erase(step.id));
  }
  CHECK(contentsOf(*disk.store) == acknowledged);
  const bool reached = calls > first;
  disk.store.reset();
  disk.system->setHook({});
  disk.reopen();
  const Contents found = contentsOf(*disk.store);
  expectation.check(found);
  if (count == 1) CHECK(found == acknowledged);
  CHECK(disk.files(".part").empty());
  CHECK(std::cmp_equal(disk.files(".block").size(),
                       std::ranges::count(found, kLarge, [](const auto& block) { return block.second.size(); })));
  return reached;
}

TEST_CASE("a failed write or sync or rename loses no acknowledged block and leaves no half one") {
  int first = 0;
  while (runWithFailures(first, 1)) first += 5;  // The slow suite has the points in between.
  CHECK(first > 40);
}

TEST_CASE("a disk that fails at any point once or for a while or for good does the same" *
          doctest::test_suite("slow")) {
  for (const int count : {1, 2, 3, 1000}) {
    for (int first = 0; runWithFailures(first, count);) ++first;
  }
}

TEST_CASE_FIXTURE(DiskFixture, "a full disk refuses blocks but still lets them be removed") {
  store->put("small", text("kept"));
  store->put("large", bytesOf(kLarge));
  system->setHook([&](std::string_view call, const fs::path& path) {
    const bool hasRoom = !fs::exists(directory / "store/log/RESERVE") && path.extension() == ".log";
    return call == "write" && !hasRoom ? ENOSPC : 0;
  });
  for (const std::uint64_t size : {kKiB, kLarge}) {
    CHECK(fails([&] { store->put("new", bytesOf(size)); }, ErrorCode::io, {"No space left"}));
  }
  CHECK(store->remove("large"));
  CHECK(files(".block").empty());
  CHECK(fails([&] { store->put("new", text("x")); }, ErrorCode::io, {"No space left"}));
  reopen();
  system->setHook({});
  store->put("new", text("fits"));
  reopen();
  CHECK(contentsOf(*store) == Contents{{"small", "kept"}, {"new", "fits"}});
}

/// What a disk would hold after a power cut: what has been synced, and any sectors and names that have not.
class VolatileDisk {
 public:
  explicit VolatileDisk(fs::path root) : root_(std::move(root)) {
    for (const auto& entry : fs::recursive_directory_iterator(root_)) synced(entry);
    synced(root_);
  }

  void synced(const fs::path& path) {
    if (fs::is_directory(path)) {
      names_[path] = namesIn(path);
    } else {
      contents_[inodeOf(path)] = readFile(path);
    }
  }

  /// Files by their paths below the root. Without `random`, only what has been synced.
  Contents afterPowerCut(std::mt19937* random) {
    const auto lucky = [&] { return random != nullptr && (*random)() % 2 == 0; };
    Contents image;
    for (const auto& [directory, syncedNames] : names_) {
      for (const auto& [name, inode] : lucky() ? namesIn(directory) : syncedNames) {
        constexpr std::size_t kSector = 512;
        const std::string latest = readFile("/proc/self/fd/" + std::to_string(held_.at(inode).get()));
        std::string& bytes = image[name.lexically_relative(root_)] = contents_[inode];
        if (lucky()) bytes.resize(latest.size());
        for (std::size_t at = 0; at < std::min(bytes.size(), latest.size()); at += kSector) {
          if (lucky()) latest.copy(&bytes[at], std::min(kSector, bytes.size() - at), at);
        }
      }
    }
    return image;
  }

 private:
  using Names = std::map<fs::path, ino_t>;

  /// Holds the file open, so that its number is never another's.
  ino_t inodeOf(const fs::path& path) {
    UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (fstat(fd.get(), &status) != 0) return 0;
    held_.try_emplace(status.st_ino, std::move(fd));
    return status.st_ino;
  }

  Names namesIn(const fs::path& directory) {
    Names names;
    for (const auto& entry : fs::directory_iterator(directory)) {
      if (entry.is_directory() || entry.path().filename() == "RESERVE") continue;
      if (const ino_t inode = inodeOf(entry); inode != 0) names[entry] = inode;
    }
    return names;
  }

  fs::path root_;
  std::map<ino_t, UniqueFd> held_;
  std::map<ino_t, std::string> contents_;
  std::map<fs::path, Names> names_;
};

TEST_CASE_FIXTURE(DiskFixture,
                  "a power cut at any point keeps every acknowledged block" * doctest::test_suite("slow")) {
  std::mutex mutex;
  VolatileDisk disk(directory / "store");
  Expectation expectation;
  std::mt19937 random(7);
  std::vector<std::pair<Contents, Expectation>> cuts;
  const auto cutPower = [&] {
    for (std::mt19937* luck : {static_cast<std::mt19937*>(nullptr), &random, &random}) {
      cuts.emplace_back(disk.afterPowerCut(luck), expectation);
    }
  };
  system->setHook([&](std::string_view call, const fs::path& path) {
    const std::scoped_lock lock(mutex);
    cutPower();
    if (call == "sync") disk.synced(path);
    return 0;
  });
  for (const Step& step : script()) {
    std::unique_lock lock(mutex);
    expectation.attempt(step);
    lock.unlock();
    apply(*store, step);
    lock.lock();
    expectation.acknowledge(step);
    cutPower();
  }
  system->awaitRemoval(".log");  // So that a compaction is among the points.
  store.reset();
  system->setHook({});
  cutPower();

  CHECK(cuts.size() > 150);
  for (const auto& [image, expected] : cuts) {
    fs::remove_all(directory / "store");
    for (const char* folder : {"store/log", "store/data"}) fs::create_directories(directory / folder);
    for (const auto& [name, bytes] : image) writeFile(directory / "store" / name, bytes);
    reopen();
    expected.check(contentsOf(*store));
    store.reset();
  }
  CHECK(warnings.all() == std::vector<std::string>{});
}

}  // namespace baton::test::store_faults_test
