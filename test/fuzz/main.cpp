// Chooses the target. With no BATON_FUZZ_TARGET it lists them; with BATON_FUZZ_SEEDS it first writes seeds there.
#include <support/temp_dir.hpp>

#include <atomic>
#include <iostream>
#include <map>

#include "target.hpp"

namespace baton::fuzz {
namespace {

struct Entry {
  void (*run)(std::string_view);
  Seeds (*seeds)();
};

std::map<std::string, Entry>& targets() {
  static std::map<std::string, Entry> all;
  return all;
}

Entry chosen{};
std::atomic<bool> checksumsDisabled{false};

}  // namespace

Target::Target(const char* name, void (*run)(std::string_view), Seeds (*seeds)()) { targets()[name] = {run, seeds}; }

void expect(bool holds, std::source_location where) {
  if (holds) return;
  std::cerr << where.file_name() << ':' << where.line() << ": a promise is broken\n";
  std::abort();
}

std::filesystem::path scratchDirectory(const std::string& name) {
  static const test::TempDir root;
  std::filesystem::remove_all(root / name);
  std::filesystem::create_directories(root / name);
  return std::filesystem::canonical(root / name);
}

void disableChecksums(bool disabled) { checksumsDisabled = disabled; }

// NOLINTBEGIN(readability-identifier-naming): the linker dictates these names.
extern "C" unsigned __real_crc32_iscsi(unsigned char* bytes, int size, unsigned previous);
extern "C" unsigned __wrap_crc32_iscsi(unsigned char* bytes, int size, unsigned previous) {
  return checksumsDisabled ? 0 : __real_crc32_iscsi(bytes, size, previous);
}
// NOLINTEND(readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("BATON_FUZZ_TARGET");
  if (name == nullptr || !targets().contains(name)) {
    for (const auto& [known, entry] : targets()) std::cout << known << '\n';
    std::exit(name == nullptr ? 0 : 2);
  }
  chosen = targets()[name];
  if (const char* corpus = std::getenv("BATON_FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& seed : chosen.seeds()) {
      test::writeFile(std::filesystem::path(corpus) / ("seed-" + std::to_string(number++)), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  chosen.run({bytes, size});
  return 0;
}

}  // namespace baton::fuzz
