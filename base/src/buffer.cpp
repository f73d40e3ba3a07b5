#include <baton/base/buffer.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>

namespace baton {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kPage = 4 << 10;
constexpr std::size_t kHugePage = 2 << 20;

Result<void> checkRange(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  if (offset <= total && size <= total - offset) return {};
  return failure(ErrorCode::invalidArgument, std::to_string(size) + " bytes at offset " + std::to_string(offset) +
                                                 " lie outside a Buffer of " + std::to_string(total));
}

}  // namespace

struct Buffer::FileRange {
  std::shared_ptr<const File> file;
  std::uint64_t offset = 0;
  mutable std::mutex mutex;
  mutable Buffer loaded;
};

Buffer::Buffer(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  data_ = owner->data();
  size_ = owner->size();
  owner_ = std::move(owner);
}

Buffer Buffer::fromFile(const std::filesystem::path& path) {
  std::shared_ptr<const File> file = orThrow(File::open(path));
  const std::uint64_t size = file->size();
  return fromFile(std::move(file), 0, size);
}

Buffer Buffer::fromFile(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size) {
  auto range = std::make_shared<FileRange>();
  range->file = std::move(file);
  range->offset = offset;
  Buffer buffer;
  buffer.owner_ = std::move(range);
  buffer.data_ = nullptr;
  buffer.size_ = size;
  return buffer;
}

Buffer Buffer::slice(std::uint64_t offset, std::uint64_t size) const {
  orThrow(checkRange(offset, size, size_));
  if (data_ != nullptr) return {owner_, {data_ + offset, size}};
  return fromFile(range().file, range().offset + offset, size);
}

Result<void> Buffer::copyTo(std::uint64_t offset, std::span<char> into) const {
  if (auto inside = checkRange(offset, into.size(), size_); !inside) return inside;
  if (data_ == nullptr) return range().file->read(range().offset + offset, into);
  std::copy_n(data_ + offset, into.size(), into.data());
  return {};
}

std::uint64_t Buffer::fileOffset() const { return range().offset; }

const Buffer::FileRange& Buffer::range() const { return *static_cast<const FileRange*>(owner_.get()); }

const File* Buffer::rangeFile() const { return range().file.get(); }

std::string_view Buffer::load() const {
  const std::scoped_lock lock(range().mutex);
  if (range().loaded.size() != size_) {
    MutableBuffer bytes(size_);
    orThrow(copyTo(0, bytes.span()));
    range().loaded = std::move(bytes).freeze();
  }
  return {range().loaded.data_, size_};
}

MutableBuffer::MutableBuffer(std::size_t size) : size_(size) {
  if (size < 2 * kHugePage) {
    // malloc puts a large block 16 bytes into a page, where some AMD processors copy from the page cache at a third of
    // their speed.
    const std::size_t alignment = size < kPage ? 1 : kCacheLine;
    std::size_t room = size + alignment - 1;
    const auto bytes = std::make_shared_for_overwrite<char[]>(room);  // NOLINT(*-avoid-c-arrays)
    void* start = bytes.get();
    memory_ = {bytes, static_cast<char*>(std::align(alignment, size, start, room))};
    return;
  }
  // Mapped directly so that freeing returns it at once.
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_ = {static_cast<char*>(memory), [size](char* start) { munmap(start, size); }};
  // The start stays in small pages, so that a size claimed but never sent costs a page.
  detail::preferHugePages(data() + kHugePage, size - kHugePage);
}

void detail::preferHugePages(void* start, std::size_t size) {
  if (std::align(kPage, 1, start, size) != nullptr) madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace baton
