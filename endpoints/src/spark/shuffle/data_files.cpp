#include "spark/shuffle/data_files.hpp"

#include "spark/shuffle/confinement.hpp"

#include <baton/base/text.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace baton::spark {
namespace {

constexpr long kMostDataFiles = 8192;

DataFile::Version versionOf(const File& file) {
  struct stat status{};
  if (fstat(file.fd(), &status) != 0) throw systemError("examine " + inQuotes(file.name()), errno);
  return {static_cast<std::int64_t>(status.st_ino),
          static_cast<std::int64_t>(status.st_dev),
          static_cast<std::int64_t>(status.st_nlink),
          status.st_size,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

}  // namespace

DataFiles::DataFiles() : capacity_(static_cast<std::size_t>(std::min(sysconf(_SC_OPEN_MAX) / 4, kMostDataFiles))) {}

DataFile DataFiles::open(const RegisteredExecutor& executor, const ShuffleBlock& block, TimePoint asked) {
  const Key key{static_cast<std::int64_t>(executor.serial), block.shuffleId, block.mapId};
  std::unique_lock lock(mutex_);
  const auto found = files_.find(key);
  const bool kept = found != files_.end();
  DataFile data = kept ? found->second : DataFile{};
  lock.unlock();
  if (kept && data.confirmed > asked) return data;

  data.confirmed = std::chrono::steady_clock::now();
  if (!kept || versionOf(*data.file) != data.version) {
    data.file = openConfined(executor.pathOf(block.shuffleId, block.mapId, "data"));
    data.version = versionOf(*data.file);
  }
  lock.lock();
  if (files_.empty()) unattended_ = true;
  // Reducers go round all the maps, so evicting one file for another would only close each before its next turn.
  if (kept || files_.size() < capacity_) files_.insert_or_assign(key, data);
  return data;
}

void DataFiles::close() {
  std::unique_lock lock(mutex_);
  const auto closing = std::exchange(files_, {});
  lock.unlock();
}

std::size_t DataFiles::size() {
  const std::scoped_lock lock(mutex_);
  return files_.size();
}

}  // namespace baton::spark
