// Counts the words of a file with a master and three worker processes, which shuffle through their block endpoints.
// Each map output is stored on two workers, so the answer is right even if one worker is killed.
//
//   word_count FILE [TASKS]     kills a worker once TASKS of the 8 map and 4 reduce tasks have been handed out
#include <baton/base/text.hpp>
#include <baton/baton.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <map>

#include <sstream>

using namespace std::chrono_literals;
using Counts = std::map<std::string, long>;

constexpr std::size_t kWorkers = 3;
constexpr std::size_t kSplits = 8;
constexpr std::size_t kPartitions = 4;

struct Register {
  baton::RpcEndpointRef worker;
};
/// Counts one split of the input, and stores the counts, by partition, at `holders`.
struct Map {
  std::size_t split = 0;
  std::vector<baton::RpcAddress> holders;
  using Reply = void;
};
/// Adds up one partition's blocks.
struct Reduce {
  std::vector<baton::BlockLocation> blocks;
  using Reply = Counts;
};

std::string splitId(std::size_t split) { return "input-" + std::to_string(split); }
std::string shuffleId(std::size_t split, std::size_t partition) {
  return "shuffle-" + std::to_string(split) + "-" + std::to_string(partition);
}

class Worker : public baton::RpcEndpoint {
 public:
  Worker(baton::BlockTransferService blocks, baton::RpcEndpointRef master)
      : blocks_(std::move(blocks)), master_(std::move(master)) {
    receiveAndReply([this](Map task) { return map(std::move(task)); });
    receiveAndReply([this](Reduce task) { return reduce(std::move(task)); });
  }

  void onStart() override {
    watch(master_, [this](const baton::Error&) { rpcEnv().shutdown(); });
    master_.send(Register{self()});
  }

 private:
  baton::Task<void> map(Map task) {
    const baton::Buffer text = co_await blocks_.fetchBlock(master_.address(), splitId(task.split));
    std::vector<Counts> partitions(kPartitions);
    std::istringstream words{std::string(text.view())};
    for (std::string word; words >> word;) ++partitions[baton::crc32c(word) % kPartitions][word];

    for (std::size_t partition = 0; partition < kPartitions; ++partition) {
      const baton::Buffer bytes(baton::toBytes(partitions[partition]));
      auto upload = blocks_.uploadToPeers(task.holders, shuffleId(task.split, partition), bytes);
      const std::vector<baton::Result<void>> copies = co_await upload;
      // A holder that is dead is the one loss that the job allows for, so the other's copy is enough.
      if (!copies.front()) baton::orThrow(copies.back());
    }
  }

  baton::Task<Counts> reduce(Reduce task) {
    Counts sums;
    auto fetch = blocks_.fetchFromPeers(task.blocks, [&](std::string_view, baton::Result<baton::Buffer> block) {
      const baton::Buffer bytes = baton::orThrow(std::move(block));
      for (const auto& [word, count] : baton::orThrow(baton::fromBytes<Counts>(bytes.view()))) sums[word] += count;
    });
    co_await fetch;
    co_return sums;
  }

  baton::BlockTransferService blocks_;
  baton::RpcEndpointRef master_;
};

void work(int masterPort) {
  baton::RpcEnv env({.name = "worker", .port = 0});
  env.setupEndpoint<baton::BlockTransferEndpoint>(baton::BlockTransferEndpoint::kName, baton::BlockManager::open());
  env.setupEndpoint<Worker>("worker", baton::BlockTransferService(env, {.maxRetries = 1}),
                            env.setupEndpointRef({"127.0.0.1", masterPort}, "master"));
  env.awaitTermination();
}

class Master {
 public:
  explicit Master(long killAfter) : killAfter_(killAfter) {
    env_.setupEndpoint<baton::BlockTransferEndpoint>(baton::BlockTransferEndpoint::kName, store_);
    baton::Promise<std::vector<baton::RpcEndpointRef>> registered(env_);
    auto all = registered.future();
    env_.setupEndpoint("master", [registered = std::move(registered), workers = workers_](Register message) mutable {
      workers.push_back(message.worker);
      if (workers.size() == kWorkers) registered.complete(workers);
    });
    std::string port = std::to_string(env_.address().port);
    std::string name = "word_count";
    std::string role = "--worker";
    const std::array<char*, 4> arguments{name.data(), role.data(), port.data(), nullptr};
    for (pid_t& pid : pids_) {
      const int error = posix_spawn(&pid, "/proc/self/exe", nullptr, nullptr, arguments.data(), environ);
      if (error != 0) throw baton::systemError("start a worker", error);
    }
    env_.sleep(30s).onComplete([all](const baton::Result<void>&) { all.cancel(); });
    workers_ = all.get();
  }

  ~Master() {
    env_.shutdown();  // The workers watch for that.
    for (const pid_t pid : pids_) waitpid(pid, nullptr, 0);
  }

  Counts count(const baton::Buffer& input) {
    const std::string_view text = input.view();
    std::vector<Map> maps;
    std::vector<Reduce> reduces(kPartitions);
    for (std::size_t split = 0, start = 0; split < kSplits; ++split) {
      const std::size_t end = std::min(text.find_first_of(" \n", text.size() * (split + 1) / kSplits), text.size());
      store_->put(splitId(split), baton::Buffer(std::string(text.substr(start, end - start))));
      start = end;
      maps.push_back({split, {workers_[split % kWorkers].address(), workers_[(split + 1) % kWorkers].address()}});
      for (std::size_t partition = 0; partition < kPartitions; ++partition) {
        reduces[partition].blocks.push_back({shuffleId(split, partition), maps.back().holders});
      }
    }
    Counts all;
    runAll(maps);
    for (auto& partition : runAll(reduces)) all.merge(*partition);
    return all;
  }

 private:
  /// Runs each task on a worker, and on the next one if that fails.
  template <class Task>
  std::vector<baton::Result<typename Task::Reply>> runAll(const std::vector<Task>& tasks) {
    std::vector<baton::Future<typename Task::Reply>> replies;
    for (std::size_t index = 0; index < tasks.size(); ++index) {
      replies.push_back(workers_[index % kWorkers].ask(tasks[index]));
      if (--killAfter_ != 0) continue;
      kill(pids_[0], SIGKILL);
      std::cerr << "killed a worker\n";
    }
    auto results = baton::whenAll(std::move(replies)).get();
    for (std::size_t index = 0; index < tasks.size(); ++index) {
      if (!results[index]) results[index] = workers_[(index + 1) % kWorkers].ask(tasks[index]).result();
      if (!results[index]) throw baton::Error(results[index].error());
    }
    return results;
  }

  baton::RpcEnv env_{{.name = "master", .port = 0}};
  std::shared_ptr<baton::BlockManager> store_ = baton::BlockManager::open();
  std::array<pid_t, kWorkers> pids_{};
  std::vector<baton::RpcEndpointRef> workers_;
  long killAfter_;
};

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: word_count FILE [TASKS]\n";
    return 2;
  }
  if (argc == 3 && std::string_view(argv[1]) == "--worker") {
    work(std::stoi(argv[2]));
    return 0;
  }
  const baton::Buffer input = baton::Buffer::fromFile(argv[1]);
  Master master(argc == 3 ? std::stol(argv[2]) : 0);
  for (const auto& [word, count] : master.count(input)) std::cout << count << ' ' << baton::printable(word) << '\n';
} catch (const std::exception& error) {
  std::cerr << "word_count: " << error.what() << '\n';
  return 1;
}
