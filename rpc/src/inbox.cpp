#include "inbox.hpp"

#include <baton/base/text.hpp>

#include "env_core.hpp"

#include <algorithm>

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// An endpoint whose code takes longer on average starts on the pool, not on the thread of a loop.
constexpr auto kSlowAverage = 50us;
/// Long enough for one blocked handler to tip the average, short enough for two quick ones to tip it back.
constexpr std::chrono::nanoseconds kLongestSample = 480us;

}  // namespace

Inbox::Inbox(std::shared_ptr<EnvCore> env, std::string name, std::unique_ptr<RpcEndpoint> endpoint)
    : env_(std::move(env)),
      name_(std::move(name)),
      endpoint_(std::move(endpoint)),
      maxActors_(endpoint_->options_.threading == Threading::serial ? 0
                                                                    : std::max(1U, endpoint_->options_.maxConcurrency)),
      takesChannels_(endpoint_->acceptChannel_) {
  if (!isSerial()) concurrency_ = std::make_unique<Concurrency>();
  endpoint_->inbox_ = this;
  noteMessages();
}

Inbox::~Inbox() = default;

Actor& Inbox::addActor() {
  const std::shared_ptr<Behavior> behavior(shared_from_this(), static_cast<Behavior*>(this));
  return *actors_.emplace_back(std::make_unique<Actor>(env_->actorSystem(), behavior));
}

void Inbox::start() {
  JobList first(makeJob([this] {
    endpoint_->onStart();
    noteMessages();
  }));
  std::unique_lock lock(lock_);
  ++depth_;
  JobPtr runnable = addActor().enqueue({std::move(first), std::chrono::steady_clock::now(), true});
  lock.unlock();
  schedule(std::move(runnable));
}

void Inbox::noteMessages() {
  std::vector<const MessageType*> messages;
  for (const Handler& handler : endpoint_->handlers_) messages.push_back(handler.type);
  const std::scoped_lock lock(lock_);
  messages_.swap(messages);
}

void Inbox::deliver(JobList& jobs) {
  if (jobs.empty()) return;
  JobList runnable;
  {
    const std::scoped_lock lock(lock_);
    if (!isStopping()) accept(jobs, runnable);
  }
  scheduleAll(runnable);
}

void Inbox::enqueue(JobPtr job) {
  JobList jobs(std::move(job));
  deliver(jobs);
}

void Inbox::stop() {
  // One more job, so that there is a last one after which to finish.
  JobList last(makeJob([] {}));
  JobList runnable;
  {
    const std::scoped_lock lock(lock_);
    if (!stopping_.exchange(true)) accept(last, runnable);
  }
  scheduleAll(runnable);
}

void Inbox::accept(JobList& jobs, JobList& runnable) {
  depth_ += jobs.size();
  Batch batch{std::move(jobs), std::chrono::steady_clock::now()};
  if (!isSerial()) {
    concurrency_->backlog.push_back(std::move(batch));
    return assignBacklog(runnable);
  }
  if (JobPtr actor = actors_.front()->enqueue(std::move(batch))) runnable.push(std::move(actor));
}

/// Each job of a concurrent endpoint gets an actor to itself, so that none waits behind one that blocks.
void Inbox::assignBacklog(JobList& runnable) {
  auto& [idle, backlog] = *concurrency_;
  while (handled_ > 0 && !backlog.empty() && (!idle.empty() || actors_.size() < maxActors_)) {
    if (idle.empty()) idle.push_back(&addActor());
    JobPtr actor = idle.back()->enqueue({JobList(backlog.front().jobs.pop()), backlog.front().queuedAt});
    if (actor) runnable.push(std::move(actor));
    idle.pop_back();
    if (backlog.front().jobs.empty()) backlog.pop_front();
  }
}

void Inbox::scheduleAll(JobList& runnable) {
  while (JobPtr actor = runnable.pop()) schedule(std::move(actor));
}

void Inbox::schedule(JobPtr runnable) {
  Dispatcher& dispatcher = env_->dispatcher();
  if (slow_.load(std::memory_order_relaxed)) return dispatcher.runOnPool(JobList(std::move(runnable)));
  dispatcher.enqueue(std::move(runnable));
}

void Inbox::handle(Actor& actor, Batch& batch) noexcept {
  const ScopeGuard scope({.inbox = this, .mayWaitForRoom = false});
  const auto count = static_cast<long>(batch.jobs.size());
  const TimePoint start = std::chrono::steady_clock::now();
  while (const JobPtr job = batch.jobs.pop()) {
    if (!skipsQueued_.load(std::memory_order_relaxed) || batch.isStart) runJob(*job);
  }
  // The clock is read per batch, not per message, so each message is taken to have had an equal share.
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  const std::chrono::duration<double> waited = ((start - batch.queuedAt) * count) + (took * (count - 1) / 2);

  JobList runnable;
  std::unique_lock lock(lock_);
  depth_ -= count;
  handled_ += count;
  queueSeconds_ += waited.count();
  handlerTime_ += took;
  const long pieces = takesChannels_ ? count + uncounted_.exchange(0, std::memory_order_relaxed) : count;
  averageTime_ += (std::min(took / pieces, kLongestSample) - averageTime_) / 8;
  slow_.store(averageTime_ > kSlowAverage, std::memory_order_relaxed);
  if (!isSerial()) {
    concurrency_->idle.push_back(&actor);
    assignBacklog(runnable);
  }
  const bool last = depth_ == 0 && isStopping();
  lock.unlock();
  scheduleAll(runnable);
  if (last) finish();
}

void Inbox::runJob(Job& job) noexcept {
  try {
    job.run();
  } catch (...) {
    report(currentError(ErrorCode::remote));
  }
}

void Inbox::report(const Error& error) noexcept {
  countError();
  try {
    endpoint_->onError(error);
  } catch (...) {
    env_->log(LogLevel::error, currentError(ErrorCode::remote).within("onError of " + inQuotes(name_)));
  }
}

void Inbox::finish() {
  // Suspended coroutines go first: destroying them runs the endpoint's code.
  std::unique_lock lock(lock_);
  const auto suspended = std::exchange(tasks_, {});
  lock.unlock();
  for (const TaskCore* task : suspended) task->abandon();
  runJob(*makeJob([this] { endpoint_->onStop(); }));

  lock.lock();
  finished_ = true;
  auto hooks = std::exchange(hooks_, {});
  auto actors = std::exchange(actors_, {});
  lock.unlock();
  for (const auto& [key, hook] : hooks) hook();
  hooks.clear();
  endpoint_.reset();
  actors.clear();
  env_->endpoints().finished(*this);
}

const Handler* Inbox::handlerOf(std::uint64_t typeHash) const {
  for (const Handler& handler : endpoint_->handlers_) {
    if (handler.type->hash == typeHash) return &handler;
  }
  return nullptr;
}

std::unique_ptr<ChannelHandler> Inbox::acceptChannel(const Channel& channel) const {
  return endpoint_->acceptChannel_(channel);
}

void Inbox::addTask(TaskCore& task) {
  const std::scoped_lock lock(lock_);
  tasks_.insert(&task);
}

void Inbox::removeTask(TaskCore& task) {
  const std::scoped_lock lock(lock_);
  tasks_.erase(&task);
}

void Inbox::atStop(const void* key, Function<void()> hook) {
  std::unique_lock lock(lock_);
  if (!finished_) return std::swap(hooks_[key], hook);
  lock.unlock();
  hook();
}

void Inbox::removeHook(const void* key) {
  decltype(hooks_)::node_type removed;
  const std::scoped_lock lock(lock_);
  removed = hooks_.extract(key);
}

bool Inbox::hasStarted() const {
  const std::scoped_lock lock(lock_);
  return handled_ > 0;
}

EndpointStats Inbox::stats() const {
  const std::scoped_lock lock(lock_);
  EndpointStats stats{name_, {}, depth_, handled_, errors_, queueSeconds_, Duration(handlerTime_).seconds()};
  for (const MessageType* type : messages_) stats.messages.push_back(type->name);
  return stats;
}

std::optional<std::uint64_t> Inbox::idleAt(bool orUnanswered) const {
  const std::scoped_lock lock(lock_);
  if (depth_ > 0 || (orUnanswered && unanswered_ > 0)) return std::nullopt;
  return handled_;
}

}  // namespace baton::detail
