#include <support/events.hpp>
#include <support/socket.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace baton::test {
namespace {

constexpr std::size_t kLargestRead = 64 << 10;

UniqueFd newSocket() { return UniqueFd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

sockaddr_in loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

void enable(const UniqueFd& fd, int level, int option) {
  const int on = 1;
  setsockopt(fd.get(), level, option, &on, sizeof on);
}

int bindAnyPort(const UniqueFd& fd) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (bind(fd.get(), any, size) != 0 || getsockname(fd.get(), any, &size) != 0) throw systemError("bind", errno);
  return ntohs(address.sin_port);
}

}  // namespace

Socket::Socket(UniqueFd fd) : fd_(std::move(fd)) { enable(fd_, IPPROTO_TCP, TCP_NODELAY); }

Socket Socket::connect(int port) {
  UniqueFd fd = newSocket();
  const sockaddr_in address = loopback(port);
  if (::connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw systemError("connect to port " + std::to_string(port), errno);
  }
  return Socket(std::move(fd));
}

bool Socket::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::string Socket::receive(std::size_t most) const {
  std::string bytes(std::min(most, kLargestRead), '\0');
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, recv(fd_.get(), bytes.data(), bytes.size(), 0))));
  return bytes;
}

std::string Socket::readSome() const { return receive(kLargestRead); }

std::string Socket::read(std::size_t size) const {
  std::string bytes;
  while (bytes.size() < size) {
    pollfd wanted{fd_.get(), POLLIN, 0};
    if (poll(&wanted, 1, std::chrono::milliseconds(kPatience).count()) == 0) {
      throw std::runtime_error("the peer neither writes nor closes");
    }
    const std::string piece = receive(size - bytes.size());
    if (piece.empty()) break;
    bytes += piece;
  }
  return bytes;
}

void Socket::endWrites() const { shutdown(fd_.get(), SHUT_WR); }

void Socket::reset() const {
  // Connecting to no address resets, as closing would, but keeps the descriptor that other threads still use.
  const sockaddr nowhere{AF_UNSPEC, {}};
  // By its number, since ThreadSanitizer takes connect() for the making of a new descriptor.
  const bool aborted = syscall(SYS_connect, fd_.get(), &nowhere, sizeof nowhere) == 0;
  if (!aborted) shutdown(fd_.get(), SHUT_RDWR);  // Some kernels refuse while a thread waits on it.
}

Listener::Listener() : fd_(newSocket()), port_(bindAnyPort(fd_)) {
  if (listen(fd_.get(), SOMAXCONN) != 0) throw systemError("listen", errno);
}

Socket Listener::accept() const {
  UniqueFd fd(accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!fd) throw systemError("accept", errno);
  return Socket(std::move(fd));
}

void Listener::shut() const { shutdown(fd_.get(), SHUT_RDWR); }

ReservedPort::ReservedPort() : fd_(newSocket()), port_(bindAnyPort(fd_)) { enable(fd_, SOL_SOCKET, SO_REUSEADDR); }

}  // namespace baton::test
