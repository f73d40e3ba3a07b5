// The other process of the cases that need one: rpc_peer ROLE LINK PORT.
#include <rpc/messages.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

namespace {

using namespace baton;
using namespace baton::contract;
using namespace std::chrono_literals;

std::atomic<long> wallClockStep{0};

/// Counts the Notes that come in order. The Note -1 holds it until "switch" is poked.
class Counter : public RpcEndpoint {
 public:
  explicit Counter(Future<void> released) {
    receive([this, released = std::move(released)](const Note& note) {
      if (note.number == -1) released.get();
      if (note.number == count_) ++count_;
    });
    receiveAndReply([this](Number /*number*/) { return count_; });
    receiveAndReply([](Bytes bytes) { return std::move(bytes.data); });
    receiveAndReply([this](Poke /*poke*/, RpcCallContext<void> call) {
      unanswered_.push_back(std::move(call));
      std::cout << "poked\n";
    });
  }

 private:
  int count_ = 0;
  std::vector<RpcCallContext<void>> unanswered_;
};

void serve(RpcEnvConfig config) {
  RpcEnv env(std::move(config));
  Promise<void> released(env);
  env.setupEndpoint<Counter>("counter", released.future());
  env.setupEndpoint("switch", [released = std::move(released)](Poke /*poke*/) { released.complete({}); });
  env.setupEndpoint("slow", [&env](Poke /*poke*/) {
    std::cout << "working\n";
    return env.sleep(100ms);
  });
  env.shutdownOnSignal();
  std::cout << "listening on " << env.address() << '\n';
  env.awaitTermination();
  std::cout << "ended\n";
}

void sendAndLeave(const RpcEnvConfig& config, const RpcAddress& server) {
  RpcEnv env(config);
  const RpcEndpointRef sink = env.endpointRef(server, "sink");
  for (int number = 0; number < 3000; ++number) sink.send(Note{number});
}

void stepWallClock(RpcEnvConfig config) {
  constexpr long kDay = 24 * 3600;
  RpcEnv server(config);
  server.setupEndpoint("sleeper", [&server](Number milliseconds) {
    return server.sleep(milliseconds.value * 1ms).then([] { return 0; });
  });
  config.port.reset();
  RpcEnv client(config);
  const RpcEndpointRef sleeper = client.setupEndpointRef(server.address(), "sleeper");
  const auto report = [](const Result<int>& outcome) {
    std::cout << (outcome ? "answered" : toString(outcome.error().code())) << '\n';
  };

  const auto before = std::chrono::system_clock::now();
  const auto patient = sleeper.ask(Number{30}, {.timeout = 1h});
  wallClockStep = kDay;
  report(patient.result());
  std::cout << (std::chrono::system_clock::now() - before) / 1h << " hours\n";
  const auto hasty = sleeper.ask(Number{3'600'000}, {.timeout = 30ms});
  wallClockStep = -kDay;
  report(hasty.result());
}

}  // namespace

// Stands in for the C library's, so that this process alone sees the wall clock step.
// NOLINTNEXTLINE(readability-*)
extern "C" __attribute__((no_sanitize("thread", "address"))) int clock_gettime(clockid_t clock, timespec* now) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, now));
  if (clock == CLOCK_REALTIME) now->tv_sec += wallClockStep;
  return result;
}

int main(int /*argc*/, char** argv) {
  std::cout << std::unitbuf;
  const std::string role = argv[1];
  const auto link = static_cast<Link>(std::stoi(argv[2]));
  const int port = std::stoi(argv[3]);
  if (role == "serve") serve(configFor(link, {.port = port, .drainTimeout = 1h, .inboxBytes = 16 << 20}));
  if (role == "send-and-leave") sendAndLeave(configFor(link), {"127.0.0.1", port});
  if (role == "step-wall-clock") stepWallClock(configFor(link, {.port = port}));
}
