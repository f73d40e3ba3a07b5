#include "spark/shuffle/executor.hpp"

#include <baton/base/text.hpp>

#include <fmt/compile.h>
#include <fmt/format.h>
#include <linux/limits.h>

#include <algorithm>

namespace baton::spark {
namespace {

constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kMostLocalDirs = 1024;

/// All of Spark's names are. In ASCII, a byte is also the UTF-16 unit that Java hashes.
bool isPlainName(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name.front() != '.' &&
         std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != '/'; });
}

/// The absolute value of Java's `String.hashCode`, and 0 for the number that has none.
std::uint32_t nonNegativeHash(std::string_view name) {
  constexpr std::uint32_t kSign = 1U << 31;
  std::uint32_t hash = 0;
  for (const char c : name) hash = (31 * hash) + static_cast<unsigned char>(c);
  return hash < kSign ? hash : (0 - hash) & ~kSign;
}

}  // namespace

std::string RegisteredExecutor::pathOf(std::string_view name) const {
  if (!isPlainName(name)) {
    throw Error(ErrorCode::invalidArgument, inQuotes(name.substr(0, NAME_MAX)) + " is not the name of a block's file");
  }
  const std::size_t hash = nonNegativeHash(name);
  const std::size_t subdirectory =
      hash / directories.size() % static_cast<std::size_t>(registration.subDirsPerLocalDir);
  return fmt::format(FMT_COMPILE("{}/{:02x}/{}"), directories[hash % directories.size()], subdirectory, name);
}

std::string RegisteredExecutor::pathOf(std::int32_t shuffleId, std::int64_t mapId, std::string_view suffix) const {
  return pathOf(fmt::format(FMT_COMPILE("shuffle_{}_{}_0.{}"), shuffleId, mapId, suffix));
}

void checkRegistration(const RegisterExecutor& registration) {
  if (std::max({registration.appId.size(), registration.execId.size(), registration.shuffleManager.size()}) >
      kLongestName) {
    throw Error(ErrorCode::tooLarge, fmt::format("an id or class name has at most {} bytes", kLongestName));
  }
  if (registration.localDirs.empty() || registration.localDirs.size() > kMostLocalDirs) {
    throw Error(ErrorCode::invalidArgument, fmt::format("an executor has 1 to {} local directories, not {}",
                                                        kMostLocalDirs, registration.localDirs.size()));
  }
  if (registration.subDirsPerLocalDir < 1) {
    throw Error(ErrorCode::invalidArgument, fmt::format("spark.diskStore.subDirectories must be positive, not {}",
                                                        registration.subDirsPerLocalDir));
  }
}

std::string nameOfExecutor(std::string_view appId, std::string_view execId) {
  return "executor " + inQuotes(execId.substr(0, kLongestName)) + " of application " +
         inQuotes(appId.substr(0, kLongestName));
}

}  // namespace baton::spark
