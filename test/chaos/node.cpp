// One node of the chaos test: chaos_node ADDRESS PEER,PEER... DIRECTORY PACE SEED. It takes chaos.py's commands on
// standard input, and until told to rest it calls its peers and moves blocks to and from them.
#include <malloc.h>
#include <unistd.h>

#include <deque>
#include <list>
#include <sstream>
#include <thread>

#include "calls.hpp"

namespace chaos {

using namespace std::chrono_literals;

/// Uploads blocks to one peer, fetches those that it acknowledged, and removes the oldest. For one thread at a time.
class BlockLine {
 public:
  BlockLine(baton::RpcEnv& env, baton::RpcAddress peer, std::uint64_t seed, Report& report)
      : service_(env), peer_(std::move(peer)), dice_(seed), report_(report) {}

  /// Takes over a block that an earlier process uploaded.
  void own(const std::string& id) { owned_.push_back(id); }

  void step() {
    if (owned_.size() > 8) return removeOldest();
    if (owned_.size() < 3 || dice_() % 2 == 0) return upload();
    if (fetch(owned_[dice_() % owned_.size()])) report_.count("fetched");
  }

  /// Once all faults have healed, every acknowledged block has to come back.
  void verify() {
    for (const std::string& id : owned_) {
      bool fetched = false;
      for (int tries = 0; tries < 20 && !fetched; ++tries) fetched = fetch(id);
      report_.expect(fetched, "the acknowledged block " + id + " can be fetched from " + peer_.toString());
      report_.count("verified");
    }
  }

 private:
  /// An id is "KEY-SIZE".
  static std::string contentOf(const std::string& id) {
    return patternOf(std::stoull(id), std::stoull(id.substr(id.find('-') + 1)));
  }

  void upload() {
    const std::string id = std::to_string(dice_()) + '-' + std::to_string(anySize(dice_, 23));
    const auto stored = service_.uploadBlock(peer_, id, baton::Buffer(contentOf(id))).result();
    if (!stored) return report_.failed(stored.error());
    report_.say("stored " + peer_.toString() + ' ' + id);
    report_.count("uploaded");
    owned_.push_back(id);
  }

  bool fetch(const std::string& id) {
    const auto block = service_.fetchBlock(peer_, id).result();
    if (!block) report_.failed(block.error());
    report_.expect(!block || block->view() == contentOf(id), "the block " + id + " has its own bytes");
    return block.has_value();
  }

  void removeOldest() {
    report_.say("removing " + peer_.toString() + ' ' + owned_.front());
    // A retry finds it gone already, so any outcome may be right.
    service_.removeBlock(peer_, owned_.front()).result();
    owned_.pop_front();
  }

  baton::BlockTransferService service_;
  baton::RpcAddress peer_;
  std::mt19937_64 dice_;
  Report& report_;
  std::deque<std::string> owned_;
};

baton::RpcEnvConfig configOf(const baton::RpcAddress& address) {
  baton::RpcEnvConfig config{.host = address.host, .port = address.port, .secret = "the secret of the chaos test"};
  config.askTimeout = 3s;
  config.drainTimeout = 500ms;
  config.heartbeatInterval = 200ms;
  config.heartbeatTimeout = config.connectTimeout = config.handshakeTimeout = 1s;
  config.pollTime = 10us;
  config.logger.level = baton::LogLevel::error;
  return config;
}

class Node {
 public:
  explicit Node(const std::vector<std::string>& arguments)
      : store_(baton::BlockManager::open({.directory = arguments.at(3)})),
        env_(configOf(baton::orThrow(baton::RpcAddress::parse(arguments.at(1))))),
        pace_(std::stod(arguments.at(4))) {
    env_.setupEndpoint<Ledger>(Ledger::kName, report_);
    env_.setupEndpoint<baton::BlockTransferEndpoint>(baton::BlockTransferEndpoint::kName, store_,
                                                     baton::BlockServerLimits{.lease = 5s, .resumeWindow = 2s});
    env_.shutdownOnSignal();
    std::mt19937_64 dice(std::stoull(arguments.at(5)));
    std::istringstream peers(arguments.at(2));
    for (std::string name; std::getline(peers, name, ',');) {
      const baton::RpcAddress peer = baton::orThrow(baton::RpcAddress::parse(name));
      calls_.emplace_back(env_.endpointRef(peer, Ledger::kName), dice(), report_);
      blocks_.try_emplace(name, env_, peer, dice(), report_);
    }
  }

  void obey(std::istream& commands) {
    for (std::string command; commands >> command;) {
      const std::scoped_lock lock(obeying_);
      if (command == "work") work();
      if (command == "rest") rest();
      if (std::string peer, id; command == "own" && commands >> peer >> id) blocks_.at(peer).own(id);
      if (command == "verify") {
        for (auto& [peer, line] : blocks_) line.verify();
      }
      report_.sayCounts();
      report_.say(command == "usage" ? "answer" + usage() : "answer");
    }
  }

  /// After SIGTERM the asks that were under way have to end too.
  void awaitTermination() {
    env_.awaitTermination();
    const std::scoped_lock lock(obeying_);
    rest();
    report_.sayCounts();
  }

 private:
  void work() {
    const auto repeat = [this](std::chrono::duration<double> pause, auto step) {
      workers_.emplace_back([this, pause, step](const std::stop_token& stop) {
        for (unsigned turn = 1; !stop.stop_requested(); ++turn) {
          step();
          if (turn % 20 == 0) report_.sayCounts();
          std::this_thread::sleep_for(pause);
        }
      });
    };
    for (CallLine& line : calls_) repeat(pace_, [calls = &line] { calls->burst(); });
    for (auto& [peer, line] : blocks_) repeat(pace_ * 8, [blocks = &line] { blocks->step(); });
  }

  void rest() {
    for (std::jthread& worker : workers_) worker.request_stop();
    workers_.clear();
    for (CallLine& line : calls_) {
      while (line.pending() > 0) std::this_thread::sleep_for(10ms);
    }
  }

  /// What has to be the same whenever all is at rest. The pool of buffers empties by itself in time.
  std::string usage() {
    env_.buffers().trim();
    env_.buffers().trim();
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    std::uint64_t waiting = 0;
    const baton::RpcStats stats = env_.stats();
    for (const baton::PeerStats& peer : stats.peers) waiting += peer.pendingAsks + peer.outboxBytes;
    return " heap=" + std::to_string(heap.uordblks + heap.hblkhd) + " waiting=" + std::to_string(waiting) +
           " connections=" + std::to_string(stats.connections);
  }

  Report report_;
  std::shared_ptr<baton::BlockManager> store_;
  baton::RpcEnv env_;
  std::chrono::duration<double> pace_;
  std::list<CallLine> calls_;
  std::map<std::string, BlockLine> blocks_;
  std::mutex obeying_;
  std::vector<std::jthread> workers_;
};

}  // namespace chaos

int main(int argc, char** argv) {
  // A fixed threshold has the allocator give large blocks back, so that the resident size says something.
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  chaos::Node node({argv, argv + argc});
  std::thread([&node] { node.obey(std::cin); }).detach();
  node.awaitTermination();
  _exit(0);  // The other thread is still reading.
}
