#include <baton/base/text.hpp>
#include <baton/transport/network.hpp>

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <uv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

namespace baton::transport {
namespace {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

std::optional<SocketAddress> toSocketAddress(const std::string& host, int port = 0) {
  SocketAddress address{.v6 = {}};
  if (uv_ip4_addr(host.c_str(), port, &address.v4) == 0) return address;
  if (uv_ip6_addr(host.c_str(), port, &address.v6) == 0) return address;
  return std::nullopt;
}

RpcAddress toRpcAddress(const sockaddr& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  uv_ip_name(&address, text.data(), text.size());
  std::string_view host = text.data();
  // A dual-stack listener sees its IPv4 peers in this form.
  if (host.starts_with("::ffff:") && host.find('.') != std::string_view::npos) host.remove_prefix(7);
  return {std::string(host), ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port)};
}

RpcAddress boundAddress(int fd) {
  SocketAddress address{.v6 = {}};
  socklen_t size = sizeof address;
  getsockname(fd, &address.any, &size);
  return toRpcAddress(address.any);
}

void setOption(const UniqueFd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Error socketError(ErrorCode code, int number) { return {code, std::generic_category().message(number)}; }

class TcpStream final : public Stream {
 public:
  TcpStream(UniqueFd socket, RpcAddress remote) : socket_(std::move(socket)), remote_(std::move(remote)) {
    setOption(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    // Spark's peers send no heartbeats, so only the kernel can find them gone.
    setOption(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
    setOption(socket_, IPPROTO_TCP, TCP_KEEPIDLE, 120);
  }

  [[nodiscard]] int fd() const override { return socket_.get(); }
  [[nodiscard]] RpcAddress localAddress() const override { return boundAddress(fd()); }
  [[nodiscard]] RpcAddress remoteAddress() const override { return remote_; }

  Result<bool> connected() override {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(fd(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return failure(socketError(ErrorCode::unreachable, error));
    SocketAddress peer{};
    size = sizeof peer;
    if (getpeername(fd(), &peer.any, &size) != 0) return false;
    // With nobody listening on a port of the ephemeral range, TCP can connect a socket to itself.
    if (toRpcAddress(peer.any) == localAddress()) return failure(socketError(ErrorCode::unreachable, ECONNREFUSED));
    return true;
  }

  Result<std::size_t> read(std::span<char> into) override {
    const ssize_t got = recv(fd(), into.data(), into.size(), 0);
    if (got == 0) return failure(peerClosed());
    return transferred(got);
  }

  Result<std::size_t> write(std::span<const std::string_view> pieces, bool more) override {
    const int flags = MSG_NOSIGNAL | (more ? MSG_MORE : 0);
    if (pieces.size() == 1) return transferred(send(fd(), pieces[0].data(), pieces[0].size(), flags));
    std::array<iovec, 256> vectors;  // NOLINT(*-member-init): only the filled ones are passed.
    msghdr message{};
    message.msg_iov = vectors.data();
    for (const std::string_view piece : pieces.first(std::min(pieces.size(), vectors.size()))) {
      vectors[message.msg_iovlen++] = {const_cast<char*>(piece.data()), piece.size()};
    }
    return transferred(sendmsg(fd(), &message, flags));
  }

  Result<std::size_t> writeFile(const File& file, std::uint64_t offset, std::size_t size) override {
    // sendfile fills the socket faster than anything drains it, and what waits there is then sent by whichever core
    // takes the acknowledgements. A reader on this host went a quarter slower for it.
    if (!std::exchange(sendsFiles_, true)) setOption(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 64 << 10);
    auto at = static_cast<off_t>(offset);
    const ssize_t sent = sendfile(fd(), file.fd(), &at, size);
    // Reading tells whether the file or the socket is at fault, and serves files that sendfile cannot.
    if (sent == 0 || (sent < 0 && errno != EAGAIN)) return Stream::writeFile(file, offset, size);
    return transferred(sent);
  }

  void endWrites() override { shutdown(fd(), SHUT_WR); }

 private:
  static Result<std::size_t> transferred(ssize_t count) {
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN || errno == EINTR) return 0;
    return failure(socketError(ErrorCode::disconnected, errno));
  }

  UniqueFd socket_;
  RpcAddress remote_;
  bool sendsFiles_ = false;
};

class TcpAcceptor final : public Acceptor {
 public:
  explicit TcpAcceptor(UniqueFd socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const override { return socket_.get(); }
  [[nodiscard]] RpcAddress address() const override { return boundAddress(fd()); }

  Result<std::unique_ptr<Stream>> accept() override {
    SocketAddress peer{};
    socklen_t size = sizeof peer;
    UniqueFd socket(accept4(fd(), &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) return std::make_unique<TcpStream>(std::move(socket), toRpcAddress(peer.any));
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return nullptr;
    return failure(systemError("accept a connection", errno));
  }

 private:
  UniqueFd socket_;
};

UniqueFd openSocket(const SocketAddress& address) {
  return UniqueFd(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

Result<std::vector<std::string>> Network::resolve(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return failure(ErrorCode::unreachable, "resolve " + inQuotes(host) + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, &freeaddrinfo);
  std::vector<std::string> hosts;
  for (; found != nullptr; found = found->ai_next) hosts.push_back(toRpcAddress(*found->ai_addr).host);
  return hosts;
}

Result<std::unique_ptr<Acceptor>> Network::listen(const RpcAddress& address) {
  const auto local = toSocketAddress(address.host, address.port);
  if (!local) return failure(ErrorCode::invalidArgument, "not a numeric address");
  UniqueFd socket = openSocket(*local);
  if (socket) setOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || bind(socket.get(), &local->any, sizeof *local) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return failure(socketError(errno == EADDRINUSE ? ErrorCode::alreadyExists : ErrorCode::io, errno));
  }
  return std::make_unique<TcpAcceptor>(std::move(socket));
}

Result<std::unique_ptr<Stream>> Network::connect(const RpcAddress& address) {
  const auto remote = toSocketAddress(address.host, address.port);
  if (!remote) return failure(ErrorCode::invalidArgument, "not a numeric address");
  UniqueFd socket = openSocket(*remote);
  if (!socket || (::connect(socket.get(), &remote->any, sizeof *remote) != 0 && errno != EINPROGRESS)) {
    return failure(socketError(ErrorCode::unreachable, errno));
  }
  return std::make_unique<TcpStream>(std::move(socket), toRpcAddress(remote->any));
}

bool isNumeric(const std::string& host) { return toSocketAddress(host).has_value(); }

bool isLoopback(const std::string& host) {
  const auto address = toSocketAddress(host);
  if (!address) return false;
  const std::string plain = toRpcAddress(address->any).host;
  return plain.starts_with("127.") || plain == "::1";
}

bool isWildcard(const std::string& host) {
  const auto address = toSocketAddress(host);
  if (!address) return false;
  const std::string plain = toRpcAddress(address->any).host;
  return plain == "0.0.0.0" || plain == "::";
}

}  // namespace baton::transport
