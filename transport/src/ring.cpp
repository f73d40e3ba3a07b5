#include "ring.hpp"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace baton::transport {
namespace {

constexpr std::size_t kHeaderSize = 4096;
constexpr std::size_t kLargestCapacity = 16 << 20;
/// Positions are published this often, so that both sides copy at once.
constexpr std::size_t kStride = 64 << 10;
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

tl::unexpected<Error> damaged() { return failure(ErrorCode::badMessage, "the peer damaged the shared memory"); }

/// ThreadSanitizer cannot tell that two mappings in one process are the same memory, so it is shown the order.
void showOrderToSanitizer() {
#ifdef __SANITIZE_THREAD__
  static std::atomic<unsigned> order;
  ++order;
#endif
}

}  // namespace

/// Each word has cache lines of its own, since the two sides write them at different times.
struct Ring::Queue {
  alignas(128) std::atomic<std::uint64_t> written;
  alignas(128) std::atomic<std::uint64_t> read;
  alignas(128) std::atomic<std::uint32_t> readerWantsBell;
  alignas(128) std::atomic<std::uint32_t> writerWantsBell;
};

struct Ring::Header {
  std::array<char, kTokenSize> token;
  std::array<Queue, 2> queues;  // From the side that made it, and to it.
};

Ring::Ring(std::shared_ptr<TransportContext> context)
    : context_(std::move(context)), withinLimit_(context_->rings++ < context_->maxRings) {}

Ring::~Ring() {
  if (header_ != nullptr) munmap(header_, kHeaderSize + (2 * capacity_));
  --context_->rings;
}

Result<std::unique_ptr<Ring>> Ring::create(std::shared_ptr<TransportContext> context, std::size_t capacity,
                                           std::string_view token) {
  std::unique_ptr<Ring> ring(new Ring(std::move(context)));
  const std::size_t size = kHeaderSize + (2 * capacity);
  // The limit on files holds here too, by a signal that would end the process if a waiter's thread met it.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    return failure(systemError("create shared memory", EFBIG));
  }
  ring->memory_ = UniqueFd(memfd_create("baton-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const int fd = ring->memory_.get();
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(size)) != 0 || fcntl(fd, F_ADD_SEALS, kSeals) != 0) {
    return failure(systemError("create shared memory", errno));
  }
  if (auto mapped = ring->map(size, 0); !mapped) return failure(mapped.error());
  token.copy(ring->header_->token.data(), kTokenSize);
  return ring;
}

Result<std::unique_ptr<Ring>> Ring::claim(std::shared_ptr<TransportContext> context, const RingOffer& offer,
                                          std::string_view token) {
  const auto refuse = [] { return failure(ErrorCode::invalidArgument, "what was offered is not a ring"); };
  // The peer chose the path, so it is looked at before it is opened: opening a device can have effects.
  const std::string offered = "/proc/" + std::to_string(offer.pid) + "/fd/" + std::to_string(offer.fd);
  const UniqueFd place(open(offered.c_str(), O_PATH | O_CLOEXEC));
  const std::string held = "/proc/self/fd/" + std::to_string(place.get());
  std::error_code unreadable;
  if (!std::filesystem::read_symlink(held, unreadable).native().starts_with("/memfd:baton-ring")) return refuse();

  std::unique_ptr<Ring> ring(new Ring(std::move(context)));
  ring->memory_ = UniqueFd(open(held.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  const int seals = fcntl(ring->memory_.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(ring->memory_.get(), &status) != 0) return refuse();
  if (status.st_uid != geteuid() || token.size() != kTokenSize) return refuse();
  if (auto mapped = ring->map(static_cast<std::size_t>(status.st_size), 1); !mapped) return failure(mapped.error());
  if (CRYPTO_memcmp(ring->header_->token.data(), token.data(), kTokenSize) != 0) return refuse();
  return ring;
}

Result<void> Ring::map(std::size_t size, int side) {
  static_assert(sizeof(Header) <= kHeaderSize);
  if (!withinLimit_) return failure(ErrorCode::overloaded, "too many rings (RpcEnvConfig::maxRings)");
  capacity_ = (size - kHeaderSize) / 2;
  if (!std::has_single_bit(capacity_) || capacity_ > kLargestCapacity) return damaged();
  void* memory = mmap(nullptr, kHeaderSize + (2 * capacity_), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (memory == MAP_FAILED) return failure(systemError("map shared memory", errno));
  header_ = static_cast<Header*>(memory);
  madvise(memory, kHeaderSize + (2 * capacity_), MADV_DONTFORK);
  out_ = &header_->queues[side];
  in_ = &header_->queues[1 - side];
  outBytes_ = static_cast<char*>(memory) + kHeaderSize + (side * capacity_);
  inBytes_ = static_cast<char*>(memory) + kHeaderSize + ((1 - side) * capacity_);
  return {};
}

RingOffer Ring::offer() const { return {getpid(), memory_.get()}; }

void Ring::settle(Stream& bell) {
  memory_ = {};
  bell_ = &bell;
}

void Ring::enableBell() {
  bellEnabled_ = true;
  ringIf(in_->writerWantsBell);
}

void Ring::ringIf(std::atomic<std::uint32_t>& asked) {
  if (!bellEnabled_ || asked.load() == 0 || asked.exchange(0) == 0) return;
  // A full socket holds unheard bells already, and a broken one is noticed by reading.
  std::ignore = bell_->write(std::array{std::string_view("\a")}, false);
}

bool Ring::hasBufferedInput() const {
  // Fetching the next bytes while the position is still on its way saves one of two cache misses in a row.
  __builtin_prefetch(inBytes_ + (read_ & (capacity_ - 1)));
  __builtin_prefetch(inBytes_ + ((read_ + 64) & (capacity_ - 1)));
  return in_->written.load() != read_;
}

bool Ring::hasFreshRoom() const { return out_->read.load() != peerRead_.load(std::memory_order_relaxed); }

bool Ring::requestBell(bool forInput, bool forRoom) {
  if (forInput) in_->readerWantsBell.store(1);
  if (forRoom) out_->writerWantsBell.store(1);
  return !(forInput && hasBufferedInput()) && !(forRoom && hasFreshRoom());
}

Result<std::size_t> Ring::read(std::span<char> into) {
  const std::uint64_t available = in_->written.load(std::memory_order_acquire) - read_;
  if (available > capacity_) return damaged();
  showOrderToSanitizer();
  const std::size_t total = std::min<std::size_t>(available, into.size());
  for (std::size_t done = 0; done < total;) {
    const std::size_t at = read_ & (capacity_ - 1);
    const std::size_t count = std::min({total - done, capacity_ - at, kStride});
    std::memcpy(into.data() + done, inBytes_ + at, count);
    done += count;
    read_ += count;
    in_->read.store(read_);
    ringIf(in_->writerWantsBell);
  }
  return total;
}

Result<std::span<char>> Ring::freeRun() {
  std::uint64_t used = written_ - peerRead_.load(std::memory_order_relaxed);
  if (used == capacity_) {
    peerRead_.store(out_->read.load(std::memory_order_acquire), std::memory_order_relaxed);
    used = written_ - peerRead_.load(std::memory_order_relaxed);
  }
  if (used > capacity_) return damaged();
  const std::size_t at = written_ & (capacity_ - 1);
  return std::span(outBytes_ + at, std::min({capacity_ - used, capacity_ - at, kStride}));
}

void Ring::publish() {
  if (std::exchange(published_, written_) == written_) return;
  showOrderToSanitizer();
  out_->written.store(written_);
  ringIf(out_->readerWantsBell);
}

Result<std::size_t> Ring::write(std::span<const std::string_view> pieces, bool /*more*/) {
  const std::uint64_t start = written_;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const Result<std::span<char>> run = freeRun();
      if (!run) return failure(run.error());
      if (run->empty()) break;
      const std::size_t count = piece.copy(run->data(), run->size());
      piece.remove_prefix(count);
      written_ += count;
      if (written_ - published_ >= kStride) publish();
    }
    if (!piece.empty()) break;
  }
  publish();
  return written_ - start;
}

Result<std::size_t> Ring::writeFile(const File& file, std::uint64_t offset, std::size_t size) {
  const Result<std::span<char>> run = freeRun();
  if (!run) return failure(run.error());
  const std::span<char> part = run->first(std::min(size, run->size()));
  if (auto filled = file.read(offset, part); !filled) return failure(filled.error());
  written_ += part.size();
  publish();
  return part.size();
}

}  // namespace baton::transport
