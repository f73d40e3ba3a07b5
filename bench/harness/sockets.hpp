#pragma once

#include "harness/program.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>

namespace bench {

inline void check(bool ok, const char* call) {
  if (!ok) fail(std::string(call) + ": " + std::strerror(errno));
}

inline sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

inline int withoutDelay(int fd) {
  const int on = 1;
  check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "setsockopt");
  return fd;
}

inline int connectTo(int port) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address = loopback(port);
  check(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connect");
  return withoutDelay(fd);
}

/// Listens on a free loopback port until the process ends.
struct Listener {
  Listener() {
    sockaddr_in address = loopback(0);
    auto* raw = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    check(bind(fd, raw, size) == 0 && listen(fd, SOMAXCONN) == 0 && getsockname(fd, raw, &size) == 0, "listen");
    port = ntohs(address.sin_port);
  }

  [[nodiscard]] int accept() const { return withoutDelay(::accept(fd, nullptr, nullptr)); }

  int fd = socket(AF_INET, SOCK_STREAM, 0);
  int port = 0;
};

}  // namespace bench
