// The actor model by itself: local asks, and many, busy or blocked endpoints.
#include "baton/env.hpp"

#include <ctime>

namespace bench {

struct Increment {
  using Reply = long;
  long value = 0;
};
struct Compute {
  using Reply = void;
};
struct Sleep {};
struct Hold {
  using Reply = void;
};

namespace {

baton::RpcEndpointRef setupIncrement(baton::RpcEnv& env, const std::string& name) {
  return env.setupEndpoint(name, [](Increment message) { return message.value + 1; });
}

void askOnce(const baton::RpcEndpointRef& ref) { expect(ref.askSync(Increment{1}) == 2, "a reply is wrong"); }

/// Uses a millisecond of this thread's CPU time, however long that takes.
void compute() {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  for (const auto end = used() + std::chrono::milliseconds(1); used() < end;) {
  }
}

// Flow control lets one endpoint hold a little under a million unanswered asks, so two share them.
constexpr std::array kHolders{"first holder", "second holder"};

/// Answers nothing until `count` asks are waiting.
class Holder : public baton::RpcEndpoint {
 public:
  explicit Holder(std::size_t count) {
    receiveAndReply([this, count](Hold, baton::RpcCallContext<void> call) {
      waiting_.push_back(std::move(call));
      if (waiting_.size() < count) return;
      for (const auto& waiting : std::exchange(waiting_, {})) waiting.reply();
    });
  }

 private:
  std::vector<baton::RpcCallContext<void>> waiting_;
};

class Asker : public baton::RpcEndpoint {
 public:
  Asker(baton::RpcEndpointRef other, Caller* caller) : other_(std::move(other)), caller_(caller) {}

  void onStart() override { spawn(askInTurn()); }
  void onError(const baton::Error& error) override { fail(error.what()); }

 private:
  baton::Task<> askInTurn() {
    for (long count = 0; caller_->next();) {
      const long reply = co_await other_.ask(Increment{count});
      expect(reply == ++count, "a reply is wrong");
    }
  }

  baton::RpcEndpointRef other_;
  Caller* caller_;
};

void serve(const Settings& settings) {
  baton::RpcEnv env(serverConfig(settings));
  setupIncrement(env, "increment");
  for (const char* name : kHolders) env.setupEndpoint<Holder>(name, settings.count("asks") / kHolders.size());
  for (std::size_t i = 0; i < settings.count("endpoints"); ++i) {
    env.setupEndpoint(
        std::to_string(i), [](Compute) { compute(); },
        [](Sleep) { std::this_thread::sleep_for(std::chrono::hours(1)); });
  }
  serveForever(env);
}

std::vector<baton::RpcEndpointRef> numberedEndpoints(baton::RpcEnv& env, const Settings& settings) {
  std::vector<baton::RpcEndpointRef> refs;
  while (refs.size() < settings.count("endpoints")) {
    refs.push_back(env.setupEndpointRef(serverAddress(settings), std::to_string(refs.size())));
  }
  return refs;
}

void local(const Settings& settings) {
  baton::RpcEnv env;
  const auto other = setupIncrement(env, "increment");
  Run run(settings, 1);
  Caller& caller = run.callers()[0];
  if (settings.flag("from_main")) {
    while (caller.next()) askOnce(other);
  } else {
    env.setupEndpoint<Asker>("asker", other, &caller);
  }
  print(run.finish());
}

/// Sets up `endpoints`, asks each once and stops them all.
void endpoints(const Settings& settings) {
  const auto count = static_cast<double>(settings.count("endpoints"));
  std::optional<baton::RpcEnv> env(std::in_place);
  const double before = residentBytes();
  const auto start = Clock::now();
  for (std::size_t i = 0; i < settings.count("endpoints"); ++i) askOnce(setupIncrement(*env, std::to_string(i)));
  env.reset();
  print({{"each_us", secondsSince(start) / count * 1e6}, {"each_bytes", (peakResidentBytes() - before) / count}});
}

/// Has `asks` pending at once. The memory is that of both processes.
void pending(const Settings& settings) {
  const auto count = static_cast<double>(settings.count("asks"));
  const auto server = static_cast<pid_t>(settings.count("server_pid"));
  baton::RpcEnv env(clientConfig(settings));
  std::vector<baton::RpcEndpointRef> holders;
  holders.reserve(kHolders.size());
  for (const char* name : kHolders) holders.push_back(env.setupEndpointRef(serverAddress(settings), name));
  const double before = residentBytes() + residentBytes(server);
  const auto start = Clock::now();
  std::vector<baton::Future<void>> replies(settings.count("asks"));
  for (std::size_t i = 0; i < replies.size(); ++i) replies[i] = holders[i % holders.size()].ask(Hold{});
  for (const auto& reply : replies) reply.get();
  print({{"each_us", secondsSince(start) / count * 1e6},
         {"each_bytes", (peakResidentBytes() + peakResidentBytes(server) - before) / count}});
}

void keepComputing(const baton::RpcEndpointRef& ref, Caller& caller) {
  if (!caller.next()) return;
  ref.ask(Compute{}).onComplete([&](const baton::Result<void>& done) {
    if (!done) fail(done.error().what());
    keepComputing(ref, caller);
  });
}

void heavy(const Settings& settings) {
  constexpr std::size_t kOutstandingEach = 4;
  baton::RpcEnv env(clientConfig(settings));
  const auto refs = numberedEndpoints(env, settings);
  Run run(settings, refs.size() * kOutstandingEach);
  for (std::size_t i = 0; i < run.callers().size(); ++i) keepComputing(refs[i % refs.size()], run.callers()[i]);
  print(run.finish());
}

/// The wait of an ask that comes right behind the messages that block `endpoints`.
void blocked(const Settings& settings) {
  baton::RpcEnv env(clientConfig(settings));
  const auto other = env.setupEndpointRef(serverAddress(settings), "increment");
  for (const auto& ref : numberedEndpoints(env, settings)) ref.send(Sleep{});
  const auto start = Clock::now();
  askOnce(other);
  print({{"each_us", secondsSince(start) * 1e6}});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::runMode(argc, argv,
                        {{"serve", bench::serve},
                         {"local", bench::local},
                         {"endpoints", bench::endpoints},
                         {"pending", bench::pending},
                         {"heavy", bench::heavy},
                         {"blocked", bench::blocked}});
}
