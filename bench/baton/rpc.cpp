// Calls between two processes: each form of ask, each shape of message, and send.
#include "baton/env.hpp"
#include "harness/working_set.hpp"

#include <baton/metrics/metrics_server.hpp>

#include <map>

namespace bench {

struct Position {
  double x = 0;
  double y = 0;
};
struct Record {
  std::uint64_t id = 0;
  std::string name;
  Position position;
  std::optional<std::int32_t> rank;
  std::vector<std::int32_t> tags;
};

struct EchoText {
  using Reply = std::string;
  Reply body;
};
struct EchoBuffer {
  using Reply = baton::Buffer;
  Reply body;
};
struct EchoRecords {
  using Reply = std::vector<Record>;
  Reply body;
};
struct EchoMap {
  using Reply = std::map<std::string, std::uint64_t>;
  Reply body;
};
struct EchoNumbers {
  using Reply = std::vector<double>;
  Reply body;
};
struct Note {
  std::string body;
};
struct CountNotes {
  using Reply = std::size_t;
};

namespace {

template <class... Echoes>
void setupEcho(baton::RpcEnv& env, std::size_t& notes) {
  env.setupEndpoint(
      "echo", [](Echoes echo) { return std::move(echo.body); }..., [&notes](const Note&) { ++notes; },
      [&notes](CountNotes) { return std::exchange(notes, 0); });
}

void serve(const Settings& settings) {
  std::size_t notes = 0;
  baton::RpcEnv env(serverConfig(settings));
  setupEcho<EchoText, EchoBuffer, EchoRecords, EchoMap, EchoNumbers>(env, notes);
  if (!settings.flag("scrape_every")) return serveForever(env);
  const baton::MetricsServer metrics(env, {.port = 0});
  serveForever(env, {{"metrics_port", metrics.address().port}});
}

/// A ref for each of the row's `connections`, all of them open.
std::vector<baton::RpcEndpointRef> connect(baton::RpcEnv& env, const Settings& settings) {
  constexpr unsigned kFirstFreeLane = 2;
  const baton::RpcEndpointRef echo = env.setupEndpointRef(serverAddress(settings), "echo");
  const std::size_t connections = settings.count("connections", 1);
  if (connections == 1) return {echo};
  std::vector<baton::RpcEndpointRef> refs;
  while (refs.size() < connections) refs.emplace_back(echo.lane(kFirstFreeLane + refs.size())).askSync(EchoText{});
  return refs;
}

/// One caller's asks, in each of the forms that users write.
template <class Echo>
struct Chain {
  void check(const typename Echo::Reply& reply) const {
    expect(reply.size() == message->body.size(), "a reply has the wrong size");
  }

  void waiting() const {
    while (caller->next()) check(ref->askSync(*message));
  }

  void withCallbacks() const {
    if (!caller->next()) return;
    ref->ask(*message).onComplete([this](const baton::Result<typename Echo::Reply>& reply) {
      check(valueOf(reply));
      withCallbacks();
    });
  }

  baton::Task<> awaiting() const {
    while (caller->next()) {
      const auto reply = co_await ref->ask(*message);
      check(reply);
    }
  }

  const baton::RpcEndpointRef* ref;
  const Echo* message;
  Caller* caller;
};

template <class Echo>
void ask(const Settings& settings, const Echo& message, std::size_t bytes) {
  baton::RpcEnv env(clientConfig(settings));
  const auto refs = connect(env, settings);
  const std::string form = settings.text("form", "askSync");
  Run run(settings, settings.count("callers", 1));
  std::deque<Chain<Echo>> chains;
  std::vector<std::jthread> threads;
  for (Caller& caller : run.callers()) {
    const auto& chain = chains.emplace_back(Chain<Echo>{&refs[chains.size() % refs.size()], &message, &caller});
    if (form == "callback") {
      chain.withCallbacks();
    } else if (form == "coroutine") {
      env.spawn(chain.awaiting()).onComplete([](const baton::Result<void>& end) {
        if (!end) fail(end.error().what());
      });
    } else {
      threads.emplace_back([&chain] { chain.waiting(); });
    }
  }
  print(run.finish(bytes));
}

/// `size` counts the bytes of a text or a buffer, and the elements of the other shapes.
void call(const Settings& settings) {
  const std::string shape = settings.text("shape", "text");
  const std::size_t size = settings.count("size");
  if (shape == "text") {
    ask(settings, EchoText{randomBytes(size)}, size);
  } else if (shape == "buffer") {
    ask(settings, EchoBuffer{baton::Buffer(randomBytes(size))}, size);
  } else if (shape == "numbers") {
    ask(settings, EchoNumbers{std::vector<double>(size, 1.5)}, size * sizeof(double));
  } else if (shape == "records") {
    ask(settings, EchoRecords{std::vector<Record>(size, {7, "a name of 24 characters.", {1, 2}, 3, {4, 5, 6}})}, 0);
  } else {
    EchoMap echo;
    while (echo.body.size() < size) echo.body.emplace("key " + std::to_string(echo.body.size()), 1);
    ask(settings, echo, 0);
  }
}

/// Bursts of sends, each confirmed by one ask, so that only what was handled counts.
void send(const Settings& settings) {
  constexpr std::size_t kBurst = 20'000;
  baton::RpcEnv env(clientConfig(settings));
  const auto echo = connect(env, settings).front();
  const Note note{randomBytes(settings.count("size"))};
  Run run(settings, 1);
  while (run.callers()[0].next(kBurst)) {
    for (std::size_t i = 0; i < kBurst; ++i) echo.send(note);
    expect(echo.askSync(CountNotes{}) == kBurst, "a sent message was lost");
  }
  print(run.finish(note.body.size()));
}

/// What the server uses while its `connections`, if it has any, are silent. An `unused` one was never called.
void idle(const Settings& settings) {
  constexpr auto kSettle = std::chrono::milliseconds(200);
  const auto server = static_cast<pid_t>(settings.count("server_pid"));
  const std::size_t connections = settings.count("connections");
  baton::RpcEnv env(clientConfig(settings));
  if (!settings.flag("unused")) env.ping(serverAddress(settings)).get();
  const double before = residentBytes(server);
  const auto refs = connections > 0 ? connect(env, settings) : std::vector<baton::RpcEndpointRef>();
  std::this_thread::sleep_for(kSettle);

  const auto start = Clock::now();
  const double cpu = cpuSeconds(server);
  std::this_thread::sleep_for(std::chrono::duration<double>(settings.number("seconds")));
  Figures figures{{"idle_cpu", (cpuSeconds(server) - cpu) / secondsSince(start)},
                  {"idle_bytes", residentBytes(server)}};
  if (connections > 0) figures["each_bytes"] = (figures["idle_bytes"] - before) / static_cast<double>(connections);
  print(figures);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::runMode(argc, argv,
                        {{"serve", bench::serve}, {"call", bench::call}, {"send", bench::send}, {"idle", bench::idle}});
}
