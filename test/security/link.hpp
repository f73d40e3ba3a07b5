#pragma once

#include <baton/transport/network.hpp>
#include <baton/transport/security.hpp>

#include <poll.h>
#include <support/events.hpp>

#include <array>
#include <optional>
#include <random>

namespace baton::test {

/// Watches and disturbs the bytes below a connection's encryption.
class Tap final : public transport::LayeredStream {
 public:
  using LayeredStream::LayeredStream;

  Result<std::size_t> read(std::span<char> into) override {
    ++reads;
    return lower().read(into.first(std::min(into.size(), allowance())));
  }

  Result<std::size_t> write(std::span<const std::string_view> pieces, bool /*more*/) override {
    ++writes;
    std::string bytes(pieces[0].substr(0, allowance()));
    if (flipAt && *flipAt - written.size() < bytes.size()) bytes[*flipAt - written.size()] ^= 1;
    auto taken = blocked ? 0 : lower().write(std::array{std::string_view(bytes)}, false);
    if (taken) written.append(bytes, 0, *taken);
    return taken;
  }

  std::size_t mostPerCall = 0;  ///< If set, each call moves a random number of bytes up to this.
  bool blocked = false;         ///< Takes no writes, like a full socket.
  std::optional<std::size_t> flipAt;
  std::string written;
  std::size_t reads = 0;
  std::size_t writes = 0;

 private:
  std::size_t allowance() { return mostPerCall == 0 ? std::string::npos : 1 + (random_() % mostPerCall); }

  std::minstd_rand random_;
};

/// One end of a Link.
struct End {
  void open(std::unique_ptr<transport::Stream> socket) {
    stream = std::make_unique<Tap>(std::move(socket));
    tap = static_cast<Tap*>(stream.get());
  }

  /// Advances the bootstrap, and closes the stream if that fails. True when it has ended either way.
  bool advance() {
    if (!bootstrap) return true;
    const auto step = bootstrap->advance(stream, caller);
    if (step && *step != transport::BootstrapStep::done) return false;
    bootstrap.reset();
    if (!step) fail(step.error());
    return true;
  }

  /// What can be read now, in one read of up to `most` bytes.
  std::string read(std::size_t most = 4096) {
    std::string bytes(most, '\0');
    const auto got = stream->read(bytes);
    if (!got) fail(got.error());
    bytes.resize(got.value_or(0));
    return bytes;
  }

  void fail(const Error& error) {
    outcome = failure(error);
    stream.reset();
  }

  std::unique_ptr<transport::Stream> stream;
  std::unique_ptr<transport::Bootstrap> bootstrap;
  Tap* tap = nullptr;
  Caller caller;
  Result<void> outcome;
};

/// Both ends of a loopback connection and their bootstraps, driven by the test's thread.
class Link {
 public:
  /// A side whose settings ask for no protection has no bootstrap.
  Link(const transport::SecuritySettings& clientSettings, const transport::SecuritySettings& serverSettings,
       const std::string& dialled = "localhost") {
    transport::Network network;
    const auto acceptor = orThrow(network.listen({"127.0.0.1", 0}));
    client.open(orThrow(network.connect(acceptor->address())));
    pollfd waiting{acceptor->fd(), POLLIN, 0};
    poll(&waiting, 1, -1);
    server.open(orThrow(acceptor->accept()));
    if (const auto security = orThrow(transport::Security::create(clientSettings))) {
      client.bootstrap = security->clientBootstrap({dialled, acceptor->address().port});
    }
    if (const auto security = orThrow(transport::Security::create(serverSettings))) {
      server.bootstrap = security->serverBootstrap();
    }
  }

  /// Repeats `step` until it gives true. Throws after kPatience.
  template <class Step>
  static void drive(Step step) {
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    while (!step()) {
      if (std::chrono::steady_clock::now() > limit) throw std::runtime_error("the link has stalled");
    }
  }

  /// Runs both bootstraps to their ends. A client that has finished first reads, as a connection would.
  Link& shakeHands() {
    drive([&] {
      const bool clientEnded = client.advance();
      const bool serverEnded = server.advance();
      if (clientEnded && !serverEnded && client.stream) early += client.read();
      return clientEnded && serverEnded;
    });
    return *this;
  }

  /// Writes `bytes` at one end, and gives what the other has read when all has come or its stream has failed.
  static std::string carry(End& from, End& to, std::string_view bytes, std::size_t readSize = 4096) {
    const std::size_t total = bytes.size();
    std::string received;
    drive([&] {
      if (!bytes.empty()) bytes.remove_prefix(orThrow(from.stream->write({&bytes, 1}, false)));
      orThrow(from.stream->flush());
      if (to.advance() && to.stream) received += to.read(readSize);
      return !to.stream || received.size() >= total;
    });
    return received;
  }

  End client;
  End server;
  std::string early;  ///< What the client read during `shakeHands`.
};

/// Random bytes that begin as every frame does.
inline std::string frameLike(std::size_t size) {
  std::string bytes(size, '\0');
  std::minstd_rand random(size);
  for (std::size_t i = 4; i < size; ++i) bytes[i] = static_cast<char>(random() >> 8);
  return bytes;
}

}  // namespace baton::test
