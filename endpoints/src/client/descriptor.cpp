#include "client/descriptor.hpp"

#include <baton/base/text.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

namespace baton::blocks {
namespace {

constexpr std::chrono::milliseconds kLookUpEvery(20);

UniqueFd openWithoutWaiting(const std::filesystem::path& path, int access) {
  return UniqueFd(open(path.c_str(), access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

}  // namespace

Result<UniqueFd> Descriptor::duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (const int error = errno; !copy) return failure(systemError("use the descriptor " + std::to_string(fd), error));
  return copy;
}

Descriptor::Descriptor(UniqueFd fd, std::string name, Future<void> alive)
    : fd_(std::move(fd)), name_(std::move(name)), alive_(std::move(alive)) {}

Descriptor::Descriptor(const std::filesystem::path& path, Future<void> alive)
    : Descriptor(UniqueFd(), inQuotes(path.native()), std::move(alive)) {
  while (!(fd_ = openWithoutWaiting(path, O_WRONLY))) {
    const int error = errno;
    if (std::error_code unknown; error != ENXIO || !is_fifo(path, unknown))
      throw systemError("write to " + name_, error);
    requireAlive();
    std::this_thread::sleep_for(kLookUpEvery);
  }
}

void Descriptor::requireAlive() const {
  if (alive_.isReady()) throw Error(alive_.result().error().code(), "the wait for " + name_ + " was ended");
}

void Descriptor::await(short event) const {
  pollfd wanted{fd_.get(), event, 0};
  do {
    requireAlive();
  } while (poll(&wanted, 1, kLookUpEvery.count()) <= 0);  // A signal ends a poll, but brings nothing to read.
}

Buffer Descriptor::read(std::uint64_t size, const BufferPool& pool) const {
  MutableBuffer bytes = pool.allocate(size);
  std::size_t filled = 0;
  while (filled < size) {
    await(POLLIN);
    const ssize_t count = ::read(fd_.get(), bytes.data() + filled, size - filled);
    if (count == 0) break;
    if (count > 0) filled += static_cast<std::size_t>(count);
    if (const int error = errno; count < 0 && error != EINTR && error != EAGAIN)
      throw systemError("read " + name_, error);
  }
  return std::move(bytes).freeze(filled);
}

void Descriptor::prepareWrites() {
  struct stat status{};
  fstat(fd_.get(), &status);
  isSocket_ = S_ISSOCK(status.st_mode);
  const int access = fcntl(fd_.get(), F_GETFL) & O_ACCMODE;
  if (!S_ISFIFO(status.st_mode) || access == O_RDONLY) return;
  // Opened anew, because O_NONBLOCK on a duplicate would also reach the user's descriptor.
  if (UniqueFd own = openWithoutWaiting("/proc/self/fd/" + std::to_string(fd_.get()), access)) fd_ = std::move(own);
}

void Descriptor::write(std::string_view bytes) {
  if (!isSocket_) prepareWrites();
  while (!bytes.empty()) {
    const ssize_t count = isSocket_ == true ? send(fd_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                                            : ::write(fd_.get(), bytes.data(), bytes.size());
    if (const int error = errno; count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (error == EAGAIN) {
      await(POLLOUT);
    } else if (error != EINTR) {
      throw systemError("write to " + name_, error);
    }
  }
}

}  // namespace baton::blocks
