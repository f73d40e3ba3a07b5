// What the kernel and the memory allow between two processes with no framework in between. Both ends spin, each on a
// core of its own, and nothing is parsed, checked or kept.
#include "harness/run.hpp"
#include "harness/sockets.hpp"
#include "harness/working_set.hpp"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <span>

namespace bench {
namespace {

constexpr std::size_t kPayload = 64;
constexpr std::size_t kRequest = kPayload + 21;  // With the header of an RpcRequest frame.

/// Keeps this thread to the `index`th of the cores that it may use.
void pin(int index) {
  cpu_set_t cores;
  check(sched_getaffinity(0, sizeof cores, &cores) == 0, "sched_getaffinity");
  expect(CPU_COUNT(&cores) >= 2, "the ceilings need two cores");
  for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && seen++ != index) CPU_CLR(core, &cores);
  }
  check(sched_setaffinity(0, sizeof cores, &cores) == 0, "sched_setaffinity");
}

/// Measures `client` while `server` runs in a child process.
Figures measure(const Settings& settings, std::size_t callers, const std::function<void()>& server,
                const std::function<void(Run&)>& client) {
  const pid_t child = fork();
  check(child >= 0, "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(0);
    server();
    _exit(0);
  }
  Run run(settings, callers, child);
  pin(1);
  client(run);
  Figures figures = run.finish(settings.count("size"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  if (callers < settings.count("callers", 1)) {  // Calls were counted in bulk, not timed.
    figures.erase("p50_us");
    figures.erase("p99_us");
  }
  return figures;
}

struct SocketPair {
  Listener listener;
  int client = connectTo(listener.port);
  int server = listener.accept();
};

std::size_t receive(int fd, std::span<char> into) {
  for (;;) {
    const ssize_t got = recv(fd, into.data(), into.size(), MSG_DONTWAIT);
    if (got > 0) return got;
    check(got < 0 && errno == EAGAIN, "recv");
  }
}

void sendAll(int fd, std::span<const char> bytes) {
  check(send(fd, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "send");
}

template <class T>
T* mapShared(std::size_t size = sizeof(T), int file = -1) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  check(memory != MAP_FAILED, "mmap");
  return static_cast<T*>(memory);
}

/// One connection with `callers` requests outstanding.
void stream(const Settings& settings) {
  const bool blocks = settings.text("op") != "echo";
  const bool useSendfile = settings.flag("sendfile");
  const std::size_t reply = blocks ? settings.count("size") : kRequest;
  const std::size_t window = settings.count("callers", 1);
  const int file = memfd_create("blocks", 0);
  check(file >= 0 && ftruncate(file, kWorkingSetBytes) == 0, "memfd_create");
  auto* data = mapShared<char>(kWorkingSetBytes, file);
  std::vector<char> requests(kRequest * window);
  const SocketPair sockets;

  const auto server = [&] {
    std::memset(data, 'x', kWorkingSetBytes);
    for (std::size_t pending = 0, offset = 0;; pending %= kRequest) {
      pending += receive(sockets.server, requests);
      std::size_t owed = pending / kRequest * reply;
      if (!blocks || offset + owed > kWorkingSetBytes) offset = 0;
      while (owed > 0) {
        auto at = static_cast<off_t>(offset);
        const ssize_t sent =
            useSendfile ? sendfile(sockets.server, file, &at, owed) : send(sockets.server, data + offset, owed, 0);
        check(sent > 0, "send");
        owed -= sent;
        offset += sent;
      }
    }
  };
  print(measure(settings, 1, server, [&](Run& run) {
    std::vector<char> replies(std::min<std::size_t>(reply * window, 1 << 20));
    for (std::size_t wanted = window, partial = 0; run.callers()[0].next(wanted); partial %= reply) {
      // Two writes of half a window let both ends work at once.
      for (std::size_t batch = 0; (batch = std::min(wanted, (window + 1) / 2)) > 0; wanted -= batch) {
        sendAll(sockets.client, std::span(requests).first(batch * kRequest));
      }
      while (partial < reply) partial += receive(sockets.client, replies);
      wanted = partial / reply;
    }
  }));
}

/// Many connections with one request outstanding on each.
void connections(const Settings& settings) {
  const std::vector<SocketPair> pairs(settings.count("connections"));
  std::array<char, kRequest> frame{};
  const auto echoWhile = [&](int SocketPair::* end, const auto& running, const auto& again) {
    const int poller = epoll_create1(0);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      epoll_event event{.events = EPOLLIN, .data = {.u64 = i}};
      check(epoll_ctl(poller, EPOLL_CTL_ADD, pairs[i].*end, &event) == 0, "epoll_ctl");
    }
    for (std::array<epoll_event, 64> events{}; running();) {
      const int ready = epoll_wait(poller, events.data(), events.size(), 0);
      for (int i = 0; i < ready; ++i) {
        const std::size_t index = events[i].data.u64;
        expect(receive(pairs[index].*end, frame) == kRequest, "a frame was split");
        if (again(index)) sendAll(pairs[index].*end, frame);
      }
    }
  };
  const auto always = [](auto...) { return true; };
  const auto server = [&] { echoWhile(&SocketPair::server, always, always); };
  print(measure(settings, pairs.size(), server, [&](Run& run) {
    for (const SocketPair& pair : pairs) sendAll(pair.client, frame);
    echoWhile(&SocketPair::client, [&] { return !run.over(); }, [&](std::size_t i) { return run.callers()[i].next(); });
  }));
}

/// One message each way through shared memory.
void sharedEcho(const Settings& settings) {
  struct alignas(128) Slot {
    void pass(const std::array<char, kPayload>& message, std::uint64_t number) {
      payload = message;
      turn.store(number, std::memory_order_release);
    }
    void await(std::uint64_t number) const {
      while (turn.load(std::memory_order_acquire) != number) {
      }
    }
    std::atomic<std::uint64_t> turn;
    std::array<char, kPayload> payload;
  };
  auto* request = mapShared<Slot>();
  auto* reply = mapShared<Slot>();
  const auto server = [&] {
    for (std::uint64_t turn = 1;; ++turn) {
      request->await(turn);
      reply->pass(request->payload, turn);
    }
  };
  print(measure(settings, 1, server, [&](Run& run) {
    for (std::uint64_t turn = 1; run.callers()[0].next(); ++turn) {
      request->pass(reply->payload, turn);
      reply->await(turn);
    }
  }));
}

/// Blocks copied into a shared ring by the server and out of it by the client.
void sharedBlocks(const Settings& settings) {
  constexpr std::size_t kSlot = 64 << 10;
  constexpr std::size_t kSlots = 32;
  struct Ring {
    alignas(128) std::atomic<std::uint64_t> written;
    alignas(128) std::atomic<std::uint64_t> read;
    alignas(128) std::array<std::array<char, kSlot>, kSlots> slots;
  };
  auto* ring = mapShared<Ring>();
  const auto server = [&] {
    const std::vector<char> data(kWorkingSetBytes, 'x');
    for (std::uint64_t at = 0;; ++at) {
      while (at - ring->read.load(std::memory_order_acquire) == kSlots) {
      }
      std::memcpy(ring->slots[at % kSlots].data(), &data[at * kSlot % kWorkingSetBytes], kSlot);
      ring->written.store(at + 1, std::memory_order_release);
    }
  };
  print(measure(settings, 1, server, [&](Run& run) {
    std::vector<char> block(settings.count("size"));
    for (std::uint64_t at = 0; run.callers()[0].next();) {
      for (std::size_t filled = 0; filled + kSlot <= block.size(); filled += kSlot, ++at) {
        while (ring->written.load(std::memory_order_acquire) == at) {
        }
        std::memcpy(&block[filled], ring->slots[at % kSlots].data(), kSlot);
        ring->read.store(at + 1, std::memory_order_release);
      }
    }
    expect(std::ranges::count(block, 'x') == std::ssize(block), "the block is not whole");
  }));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::runMode(argc, argv,
                        {{"stream", bench::stream},
                         {"connections", bench::connections},
                         {"shared-echo", bench::sharedEcho},
                         {"shared-blocks", bench::sharedBlocks}});
}
