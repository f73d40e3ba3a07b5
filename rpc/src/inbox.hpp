#pragma once

#include <baton/rpc/rpc_endpoint.hpp>
#include <baton/rpc/stats.hpp>

#include "actor.hpp"
#include "deadlock.hpp"

#include <deque>
#include <unordered_map>
#include <unordered_set>

namespace baton::detail {

class EnvCore;

/// One endpoint and all that waits to run as its code. A serial endpoint is one actor, and a concurrent one as many as
/// it needs. Thread-safe.
class Inbox final : public Executor, private Behavior {
 public:
  Inbox(std::shared_ptr<EnvCore> env, std::string name, std::unique_ptr<RpcEndpoint> endpoint);
  ~Inbox() override;

  std::shared_ptr<Inbox> share() { return std::static_pointer_cast<Inbox>(shared_from_this()); }

  /// Queues `onStart`. Comes before anything else.
  void start();
  /// Takes the jobs, unless it has been stopped.
  void deliver(JobList& jobs);
  void enqueue(JobPtr job) override;
  /// Takes nothing more, and runs `onStop` after what is queued.
  void stop();
  /// Has what is still queued dropped instead of run.
  void skipQueued() { skipsQueued_ = true; }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] EnvCore& env() const { return *env_; }
  [[nodiscard]] bool isSerial() const { return maxActors_ == 0; }
  [[nodiscard]] bool isStopping() const { return stopping_.load(std::memory_order_acquire); }
  [[nodiscard]] bool hasStarted() const;
  [[nodiscard]] bool takesChannels() const { return takesChannels_; }
  [[nodiscard]] EndpointStats stats() const;
  /// Empty while anything is queued or running or, with `orUnanswered`, put aside. Otherwise how much has run.
  [[nodiscard]] std::optional<std::uint64_t> idleAt(bool orUnanswered) const;

  /// Calls `hook` after `onStop`, or at once if that has run. A later hook of the same `key` replaces it.
  void atStop(const void* key, Function<void()> hook);
  void removeHook(const void* key);
  /// Counts the messages whose handlers have returned without answering.
  void countUnanswered(int change) { unanswered_ += change; }
  void countError() { ++errors_; }

  /// @name The endpoint's own code
  /// @{
  [[nodiscard]] RpcEndpoint& endpoint() const { return *endpoint_; }
  [[nodiscard]] const Handler* handlerOf(std::uint64_t typeHash) const;
  [[nodiscard]] std::unique_ptr<ChannelHandler> acceptChannel(const Channel& channel) const;
  /// Has the running job count as `more` further messages where the endpoint's speed is judged.
  void countMore(long more) { uncounted_.fetch_add(more, std::memory_order_relaxed); }
  /// Calls `onError`.
  void report(const Error& error) noexcept;
  void addTask(TaskCore& task);
  void removeTask(TaskCore& task);
  /// @}

  WaitEdge waitEdge;

 private:
  void handle(Actor& actor, Batch& batch) noexcept override;
  void schedule(JobPtr runnable) override;

  Actor& addActor();
  void accept(JobList& jobs, JobList& runnable);
  void assignBacklog(JobList& runnable);
  void scheduleAll(JobList& runnable);
  void runJob(Job& job) noexcept;
  void noteMessages();
  void finish();

  const std::shared_ptr<EnvCore> env_;
  const std::string name_;
  std::unique_ptr<RpcEndpoint> endpoint_;
  const std::size_t maxActors_;  // 0 for a serial endpoint.
  const bool takesChannels_;

  std::atomic<bool> stopping_{false};
  std::atomic<bool> skipsQueued_{false};
  std::atomic<bool> slow_{false};
  std::atomic<long> unanswered_{0};
  std::atomic<long> uncounted_{0};
  std::atomic<std::uint64_t> errors_{0};

  mutable SpinLock lock_;
  std::vector<std::unique_ptr<Actor>> actors_;
  struct Concurrency {
    std::vector<Actor*> idle;
    std::deque<Batch> backlog;
  };
  std::unique_ptr<Concurrency> concurrency_;
  std::uint64_t depth_ = 0;
  std::uint64_t handled_ = 0;
  double queueSeconds_ = 0;
  std::chrono::nanoseconds handlerTime_{};
  std::chrono::nanoseconds averageTime_{};
  std::vector<const MessageType*> messages_;
  std::unordered_set<TaskCore*> tasks_;
  std::unordered_map<const void*, Function<void()>> hooks_;
  bool finished_ = false;
};

}  // namespace baton::detail
