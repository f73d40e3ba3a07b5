#include "spark/shuffle/index_cache.hpp"

#include "spark/shuffle/confinement.hpp"

#include <baton/base/text.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace baton::spark {
namespace {

/// A page holds the start and the end of each of this many partitions.
constexpr std::int64_t kPartitionsPerPage = 512;
constexpr std::int64_t kNumberSize = sizeof(std::int64_t);

std::vector<std::int64_t> readNumbers(const File& file, std::int64_t first, std::int64_t count) {
  std::string bytes(static_cast<std::size_t>(count * kNumberSize), '\0');
  orThrow(file.read(static_cast<std::uint64_t>(first * kNumberSize), bytes));
  SparkReader in(bytes);
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(count));
  for (std::int64_t& number : numbers) number = in.i64();
  return numbers;
}

Error damagedIndex(const std::string& path, std::string_view fault) {
  return {ErrorCode::corrupt, fmt::format("the index file {} {}", inQuotes(path), fault)};
}

}  // namespace

std::int64_t numberAt(const File& file, std::int64_t position) { return readNumbers(file, position, 1).front(); }

Buffer IndexCache::find(const RegisteredExecutor& executor, const ShuffleBlock& block, TimePoint asked) {
  const std::size_t partitions = block.partitions();
  DataFile data = dataFiles_.open(executor, block, asked);
  const auto indexPath = [&] { return executor.pathOf(block.shuffleId, block.mapId, "index"); };

  // The start and end of one partition.
  const auto boundsOf = [&](std::int64_t partition) -> std::optional<std::pair<std::int64_t, std::int64_t>> {
    const Key key{data.version, block.mapId, partition / kPartitionsPerPage};
    std::shared_ptr<const Page> page = cached(key);
    if (!page && asked != kNever) return std::nullopt;
    if (!page) page = remember(readPage(*openConfined(indexPath()), *data.file, key));
    if (partition >= page->partitions) {
      throw Error(ErrorCode::notFound, fmt::format("partition {} is out of range: the index file {} has {} partitions",
                                                   partition, inQuotes(indexPath()), page->partitions));
    }
    const auto at = static_cast<std::size_t>(partition % kPartitionsPerPage);
    return std::pair(page->offsets[at], page->offsets[at + 1]);
  };
  const auto first = boundsOf(block.reduceId);
  const auto last = partitions > 1 ? boundsOf(block.end() - 1) : first;
  // An index is opened by its path, so it fits only the data file that is there now.
  if (!first || !last) return find(executor, block, kNever);
  const std::int64_t begin = first->first;
  const std::int64_t end = last->second;
  if (end < begin) throw damagedIndex(indexPath(), "is inconsistent: its offsets go backwards");
  return Buffer::fromFile(std::move(data.file), static_cast<std::uint64_t>(begin),
                          static_cast<std::uint64_t>(end - begin));
}

IndexCache::Page IndexCache::readPage(const File& index, const File& data, const Key& key) {
  const auto indexSize = static_cast<std::int64_t>(index.size());
  const auto dataSize = static_cast<std::int64_t>(data.size());
  if (indexSize == 0 || indexSize % kNumberSize != 0) {
    throw damagedIndex(index.name(), fmt::format("is truncated: {} bytes are no list of 8-byte offsets", indexSize));
  }
  Page page{.key = key, .partitions = (indexSize / kNumberSize) - 1};
  const std::int64_t first = std::min(key.page * kPartitionsPerPage, page.partitions);
  const std::int64_t last = std::min(first + kPartitionsPerPage, page.partitions);
  page.offsets = readNumbers(index, first, last - first + 1);

  const std::int64_t start = first == 0 ? page.offsets.front() : numberAt(index, 0);
  const std::int64_t end = last == page.partitions ? page.offsets.back() : numberAt(index, page.partitions);
  if (start != 0 || end != dataSize) {
    throw damagedIndex(index.name(),
                       fmt::format("is truncated or inconsistent: it covers bytes {} to {}, but {} has {}", start, end,
                                   inQuotes(data.name()), dataSize));
  }
  if (!std::ranges::is_sorted(page.offsets) || page.offsets.front() < 0 || page.offsets.back() > dataSize) {
    throw damagedIndex(index.name(), "is inconsistent: its offsets go backwards");
  }
  return page;
}

std::uint64_t IndexCache::Page::weight() const {
  constexpr std::uint64_t kNodesAndAllocations = 192;
  return sizeof(Page) + kNodesAndAllocations + (offsets.size() * kNumberSize);
}

std::shared_ptr<const IndexCache::Page> IndexCache::cached(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = byKey_.find(key);
  if (found == byKey_.end()) return nullptr;
  pages_.splice(pages_.begin(), pages_, found->second);
  return pages_.front();
}

std::shared_ptr<const IndexCache::Page> IndexCache::remember(Page page) {
  auto shared = std::make_shared<const Page>(std::move(page));
  const std::scoped_lock lock(mutex_);
  if (byKey_.contains(shared->key)) return shared;
  byKey_.emplace(shared->key, pages_.insert(pages_.begin(), shared));
  size_ += shared->weight();
  while (size_ > capacity_) {
    size_ -= pages_.back()->weight();
    byKey_.erase(pages_.back()->key);
    pages_.pop_back();
  }
  return shared;
}

std::uint64_t IndexCache::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

}  // namespace baton::spark
