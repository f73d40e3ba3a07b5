#include <baton/transport/send_queue.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <mutex>

namespace baton::transport {
namespace {

/// Copying this much costs less than another piece in a gather-write.
constexpr std::size_t kCopiedBelow = 1024;
constexpr std::size_t kMostPieces = 256;
constexpr std::uint64_t kCheckedAtOnce = 1 << 20;
constexpr std::uint64_t kPrefetchedAtOnce = 4 << 20;

}  // namespace

inline void SendQueue::Bytes::append(std::string_view piece) {
  if (piece.empty()) return;
  if (piece.size() > memory_.size() - size_) {
    MutableBuffer larger(2 * (size_ + piece.size()));
    view().copy(larger.data(), size_);
    memory_ = std::move(larger);
  }
  std::memcpy(memory_.data() + size_, piece.data(), piece.size());
  size_ += piece.size();
}

std::uint64_t SendQueue::append(std::initializer_list<std::string_view> pieces, std::span<const Buffer> buffers) {
  const std::scoped_lock lock(lock_);
  std::uint64_t position = appended_.load(std::memory_order_relaxed);
  if (sealed_) return std::numeric_limits<std::uint64_t>::max();
  for (const std::string_view piece : pieces) {
    open_.bytes.append(piece);
    position += piece.size();
  }
  for (const Buffer& buffer : buffers) {
    if (buffer.file() == nullptr && buffer.size() < kCopiedBelow) {
      open_.bytes.append(buffer.view());
    } else if (!buffer.empty()) {
      open_.splices.push_back({open_.bytes.size(), buffer});
    }
    position += buffer.size();
  }
  smallAppends_.store(open_.splices.empty() ? smallAppendsWaiting() + 1 : 0, std::memory_order_relaxed);
  appended_.store(position, std::memory_order_release);
  return position;
}

void SendQueue::seal() {
  const std::scoped_lock lock(lock_);
  sealed_ = true;
}

void SendQueue::discard() {
  Batch dropped;  // Its Buffers may have owners of the user's, which must not be destroyed under the lock.
  {
    const std::scoped_lock lock(lock_);
    sealed_ = true;
    std::swap(dropped, open_);
    appended_.store(written());
  }
  draining_ = {};
  bytesWritten_ = nextSplice_ = 0;
}

std::uint64_t SendQueue::unsent() const {
  const std::uint64_t done = written_.load(std::memory_order_acquire);
  return appended_.load(std::memory_order_acquire) - done;
}

void SendQueue::shrink() {
  if (refill()) return;
  draining_ = {};
  const std::scoped_lock lock(lock_);
  if (unsent() == 0) open_ = {};
}

bool SendQueue::refill() {
  if (bytesWritten_ < draining_.bytes.size() || nextSplice_ < draining_.splices.size()) return true;
  draining_.bytes.clear();
  draining_.splices.clear();
  bytesWritten_ = nextSplice_ = 0;
  const std::scoped_lock lock(lock_);
  std::swap(draining_, open_);
  smallAppends_.store(0, std::memory_order_relaxed);
  return draining_.bytes.size() > 0 || !draining_.splices.empty();
}

const Buffer* SendQueue::fileAtFront() const {
  if (nextSplice_ == draining_.splices.size()) return nullptr;
  const Splice& next = draining_.splices[nextSplice_];
  return next.at == bytesWritten_ && next.buffer.file() != nullptr ? &next.buffer : nullptr;
}

Buffer SendQueue::nextFileRange() const {
  const Buffer& range = draining_.splices[nextSplice_].buffer;
  return range.slice(spliceWritten_, std::min(range.size() - spliceWritten_, kPrefetchedAtOnce));
}

bool SendQueue::isWarm(const Buffer& range) {
  if (spliceWritten_ < warmUntil_) return true;
  const std::uint64_t size = std::min(range.size() - spliceWritten_, kCheckedAtOnce);
  if (!range.file()->cached(range.fileOffset() + spliceWritten_, size)) return false;
  markWarm(size);
  return true;
}

Result<SendQueue::Stop> SendQueue::writeTo(Stream& stream, std::uint64_t budget, bool mayWriteFiles) {
  while (refill()) {
    if (budget == 0) return Stop::budget;
    Result<std::size_t> taken = 0;
    if (const Buffer* range = fileAtFront()) {
      if (!mayWriteFiles || !isWarm(*range)) return Stop::fileNext;
      const std::size_t size = std::min(warmUntil_ - spliceWritten_, budget);
      taken = stream.writeFile(*range->file(), range->fileOffset() + spliceWritten_, size);
    } else {
      taken = writeMemory(stream, budget);
    }
    if (!taken) return failure(taken.error());
    if (*taken == 0) return Stop::noRoom;
    advance(*taken);
    budget -= *taken;
  }
  return Stop::empty;
}

Result<std::size_t> SendQueue::writeMemory(Stream& stream, std::uint64_t budget) {
  const std::string_view bytes = draining_.bytes.view();
  if (nextSplice_ == draining_.splices.size())
    return stream.write(std::array{bytes.substr(bytesWritten_, budget)}, false);

  std::array<std::string_view, kMostPieces> pieces;
  std::size_t count = 0;
  std::size_t offered = 0;
  const auto add = [&](std::string_view piece) {
    piece = piece.substr(0, budget - offered);
    if (!piece.empty()) pieces[count++] = piece;
    offered += piece.size();
  };
  std::size_t from = bytesWritten_;
  std::uint64_t skipped = spliceWritten_;
  for (std::size_t i = nextSplice_; count + 2 <= pieces.size() && offered < budget; ++i) {
    if (i == draining_.splices.size()) {
      add(bytes.substr(from));
      break;
    }
    const Splice& splice = draining_.splices[i];
    add(bytes.substr(from, splice.at - from));
    // No more is promised at the end of the budget, where the connection may change to a ring.
    if (splice.buffer.file() != nullptr) return stream.write(std::span(pieces).first(count), offered < budget);
    add(splice.buffer.view().substr(std::exchange(skipped, 0)));
    from = splice.at;
  }
  return stream.write(std::span(pieces).first(count), false);
}

void SendQueue::advance(std::size_t count) {
  written_.store(written() + count, std::memory_order_release);
  for (; nextSplice_ < draining_.splices.size(); ++nextSplice_) {
    Splice& splice = draining_.splices[nextSplice_];
    const std::size_t before = std::min(count, splice.at - bytesWritten_);
    bytesWritten_ += before;
    const std::size_t within = std::min(count - before, splice.buffer.size() - spliceWritten_);
    spliceWritten_ += within;
    count -= before + within;
    if (spliceWritten_ < splice.buffer.size()) return;
    splice.buffer = {};
    spliceWritten_ = warmUntil_ = 0;
  }
  bytesWritten_ += count;
}

}  // namespace baton::transport
