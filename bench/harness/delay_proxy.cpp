// A proxy on loopback that holds every byte for `delay` seconds each way: a long link, as wide as the machine allows.
#include "harness/sockets.hpp"
#include "harness/usage.hpp"

#include <poll.h>

#include <deque>
#include <memory>
#include <thread>

namespace bench {
namespace {

constexpr std::size_t kReadBytes = 256 << 10;

struct Segment {
  Clock::time_point due;
  std::string bytes;
};

void forward(int from, int to, Clock::duration delay) {
  std::deque<Segment> inFlight;
  std::string incoming(kReadBytes, '\0');
  for (pollfd source{.fd = from, .events = POLLIN, .revents = 0}; source.fd >= 0 || !inFlight.empty();) {
    const auto wait = inFlight.empty() ? std::chrono::seconds(1) : inFlight.front().due - Clock::now();
    const auto nanos = std::max(std::chrono::nanoseconds(wait).count(), 0L);
    const timespec timeout{.tv_sec = nanos / 1'000'000'000, .tv_nsec = nanos % 1'000'000'000};
    if (ppoll(&source, 1, &timeout, nullptr) > 0) {
      const ssize_t got = recv(from, incoming.data(), incoming.size(), 0);
      if (got > 0) {
        inFlight.push_back({Clock::now() + delay, incoming.substr(0, got)});
      } else {
        source.fd = -1;
      }
    }
    if (!inFlight.empty() && inFlight.front().due <= Clock::now()) {
      const std::string& bytes = inFlight.front().bytes;
      if (send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) return;
      inFlight.pop_front();
    }
  }
  shutdown(to, SHUT_WR);
}

void serve(const Settings& settings) {
  const auto delay =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(settings.number("delay")));
  const Listener listener;
  print({{"port", listener.port}});
  for (;;) {
    const int client = listener.accept();
    const int server = connectTo(settings.port());
    std::thread(forward, client, server, delay).detach();
    std::thread(forward, server, client, delay).detach();
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::runMode(argc, argv, {{"serve", bench::serve}}); }
