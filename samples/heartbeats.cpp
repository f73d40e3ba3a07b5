// Workers register with a master and send it heartbeats. The master notices a killed worker at once, through its
// watch, and a stuck one when its heartbeats stop.
//
//   heartbeats master PORT
//   heartbeats worker HOST:PORT NAME
#include <baton/baton.hpp>

#include <iostream>

using namespace std::chrono_literals;

constexpr auto kPeriod = 100ms;
constexpr auto kSilenceLimit = 2s;

struct Register {
  baton::RpcEndpointRef worker;
  using Reply = void;
};
struct Heartbeat {
  baton::RpcEndpointRef worker;
};
struct Dismiss {};

class Master : public baton::RpcEndpoint {
 public:
  Master() {
    receiveAndReply([this](Register message) { enrol(message.worker); });
    receive([this](Heartbeat beat) {
      const auto found = workers_.find(beat.worker);
      if (found == workers_.end()) return beat.worker.send(Dismiss{});
      if (found->second.beats++ == 0) std::cout << beat.worker.name() << " is alive\n";
      found->second.silence.cancel();
      found->second.silence = expectHeartbeat(beat.worker);
    });
  }

 private:
  struct Member {
    baton::Cancellable watch;
    baton::Cancellable silence;
    long beats = 0;
  };

  void enrol(const baton::RpcEndpointRef& worker) {
    if (workers_.contains(worker)) return;
    const auto gone = [this, worker](const baton::Error&) { drop(worker, "is gone"); };
    workers_[worker] = {watch(worker, gone), expectHeartbeat(worker)};
    std::cout << worker.name() << " registered\n";
  }

  baton::Cancellable expectHeartbeat(const baton::RpcEndpointRef& worker) {
    return after(kSilenceLimit, [this, worker] { drop(worker, "fell silent"); });
  }

  void drop(const baton::RpcEndpointRef& worker, std::string_view why) {
    const Member member = workers_.extract(worker).mapped();
    member.watch.cancel();
    member.silence.cancel();
    std::cout << worker.name() << ' ' << why << "; " << workers_.size() << " left\n";
  }

  std::map<baton::RpcEndpointRef, Member> workers_;
};

class Worker : public baton::RpcEndpoint {
 public:
  explicit Worker(baton::RpcEndpointRef master) : master_(std::move(master)) {
    receive([this](Dismiss) { leave("dismissed"); });
  }

  void onStart() override {
    watch(master_, [this](const baton::Error&) { leave("the master is gone"); });
    master_.askSync(Register{self()});  // Blocking stalls only this endpoint.
    every(kPeriod, [this] { master_.send(Heartbeat{self()}); });
  }

 private:
  void leave(std::string_view why) {
    if (!std::exchange(leaving_, true)) std::cout << why << '\n';
    rpcEnv().shutdown();
  }

  baton::RpcEndpointRef master_;
  bool leaving_ = false;
};

int main(int argc, char** argv) try {
  std::cout << std::unitbuf;
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() == 2 && args[0] == "master") {
    baton::RpcEnv env({.name = "master", .port = std::stoi(args[1])});
    env.setupEndpoint<Master>("master");
    env.shutdownOnSignal();
    std::cout << "listening on " << env.address() << '\n';
    env.awaitTermination();
  } else if (args.size() == 3 && args[0] == "worker") {
    baton::RpcEnv env({.name = args[2]});  // It needs no port: the master calls back over the worker's connection.
    env.setupEndpoint<Worker>(args[2], env.setupEndpointRefByURI("baton://master@" + args[1]));
    env.shutdownOnSignal();
    env.awaitTermination();
  } else {
    std::cerr << "usage: heartbeats master PORT\n       heartbeats worker HOST:PORT NAME\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << "heartbeats: " << error.what() << '\n';
  return 1;
}
