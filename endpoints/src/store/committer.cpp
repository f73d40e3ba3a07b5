#include "store/committer.hpp"

#include <baton/base/text.hpp>

#include <pthread.h>

#include <algorithm>
#include <csignal>

namespace baton::blocks {
namespace {

constexpr std::uint64_t kLargestBatch = 8 << 20;
constexpr std::uint64_t kSmallestCompactionStep = 1 << 20;
/// Compacting costs syncs, so a busy store lets more garbage gather than an idle one.
constexpr std::uint64_t kBusySlack = 32 << 20;
constexpr std::uint64_t kIdleSlack = 64 << 10;
constexpr std::chrono::milliseconds kIdleAfter(200);

bool durable(const BlockIndex::Entry& block) { return block != nullptr && block->durable(); }

std::uint64_t bytesInLog(const Change& change) {
  return durable(change.block) ? change.block->record().totalSize() : change.id.size();
}

void finish(std::unique_ptr<Change> change) {
  const auto done = std::move(change->done);
  done(std::move(change));
}

/// Signals are for the application's threads. This also turns SIGXFSZ into an error from `write`.
std::thread startWithoutSignals(std::function<void()> body) {
  struct AllBlocked {
    AllBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~AllBlocked() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous{};
  } const blocked;
  return std::thread(std::move(body));
}

}  // namespace

std::shared_ptr<Committer> Committer::start(std::shared_ptr<StoreFiles> files, const std::shared_ptr<Quota>& diskQuota,
                                            Logger logger) {
  auto committer = std::make_shared<Committer>();
  committer->logger_ = std::move(logger);
  if (files == nullptr) return committer;
  committer->files_ = std::move(files);
  committer->disk_.emplace(committer->files_, committer->index_, diskQuota, committer->logger_);
  committer->thread_ = startWithoutSignals([committer] { committer->run(); });
  return committer;
}

void Committer::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_one();
  if (!thread_.joinable()) return;
  // A `done` callback may have held the last reference to the store.
  thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
}

void Committer::submit(std::unique_ptr<Change> change) {
  if (!applyInMemory(*change)) {
    std::unique_lock lock(mutex_);
    if (!closed_) {
      queue_.push_back(std::move(change));
      lock.unlock();
      changed_.notify_one();
      return;
    }
    change->error = Error(ErrorCode::stopped, "the store has been closed");
  }
  finish(std::move(change));
}

void Committer::submitAndWait(std::span<std::unique_ptr<Change>> changes) {
  std::mutex mutex;
  std::condition_variable ended;
  std::size_t remaining = changes.size();
  for (auto& slot : changes) {
    slot->done = [&](std::unique_ptr<Change> change) {
      const std::scoped_lock lock(mutex);
      slot = std::move(change);
      if (--remaining == 0) ended.notify_one();
    };
    submit(std::move(slot));
  }
  std::unique_lock lock(mutex);
  ended.wait(lock, [&] { return remaining == 0; });
}

bool Committer::applyInMemory(Change& change) {
  if (durable(change.block)) return false;
  while (true) {
    BlockIndex::Entry current = index_.find(change.id);
    // That an id is free is certain only once the log has no batch in doubt.
    if (durable(current) || (files_ != nullptr && current == nullptr && change.block == nullptr)) return false;
    change.consider(std::move(current));
    const std::scoped_lock lock(mutex_);
    if (closed_ || idsInBatch_.contains(change.id)) return false;
    if (index_.find(change.id) != change.existing) continue;
    if (change.takesEffect()) index_.exchange(change.id, change.block);
    return true;
  }
}

void Committer::run() {
  pthread_setname_np(pthread_self(), "baton-store");
  const auto hasWork = [this] { return closed_ || !queue_.empty(); };
  bool idle = false;
  std::unique_lock lock(mutex_);
  while (!closed_ || !queue_.empty()) {
    Batch batch = takeBatch();
    lock.unlock();
    std::uint64_t written = 0;
    for (const auto& change : batch) written += bytesInLog(*change);
    if (!batch.empty()) {
      commit(batch);
      idle = compactionFailed_ = false;
    }
    // Copying twice what arrives keeps up with any load, and delays no batch for long.
    const bool compacting = !compactionFailed_ && disk_->wantsCompaction(idle ? kIdleSlack : kBusySlack);
    if (compacting) compact(std::max(kSmallestCompactionStep, 2 * written));
    lock.lock();
    if (compacting) continue;
    if (!compactionFailed_ && disk_->wantsCompaction(kIdleSlack)) {
      idle = !changed_.wait_for(lock, kIdleAfter, hasWork);
    } else {
      changed_.wait(lock, hasWork);
    }
  }
  lock.unlock();
  disk_.reset();
  files_->directory.unlock();
}

Committer::Batch Committer::takeBatch() {
  Batch batch;
  std::uint64_t bytes = 0;
  // A second change of one id waits for the next batch, since it depends on how the first ends.
  while (!queue_.empty() && bytes < kLargestBatch && idsInBatch_.insert(queue_.front()->id).second) {
    bytes += bytesInLog(*queue_.front());
    batch.push_back(std::move(queue_.front()));
    queue_.pop_front();
  }
  return batch;
}

void Committer::commit(Batch& batch) {
  std::vector<Change*> pending;
  for (const auto& change : batch) {
    change->consider(index_.find(change->id));
    change->effective = change->takesEffect();
    // Even a change that is already true goes by the log, which refuses while its last batch is in doubt.
    if (!change->error) pending.push_back(change.get());
  }
  if (!log(pending)) {
    // Removals make room, so a full disk must not fail them along with the blocks in their batch.
    const auto refused = std::erase_if(pending, [](const Change* change) { return change->block != nullptr; });
    if (refused != 0) log(pending);
  }
  for (const auto& change : batch) {
    if (change->error || !change->effective) continue;
    if (change->block != nullptr && !change->keepsInMemory) change->block->inMemory.reset();
    index_.exchange(change->id, change->block);
  }
  {
    const std::scoped_lock lock(mutex_);
    idsInBatch_.clear();
  }
  for (auto& change : batch) finish(std::move(change));
}

bool Committer::log(std::span<Change* const> changes) {
  if (changes.empty()) return true;
  std::optional<Error> error;
  try {
    std::vector<DiskChange> steps;
    for (const Change* change : changes) {
      if (!change->effective || (!durable(change->block) && !durable(change->existing))) continue;
      steps.push_back({change->id, change->existing.get(), change->block.get()});
      if (durable(change->block) && !change->block->hasOwnFile) steps.back().data = change->block->inMemory->view();
    }
    disk_->commit(steps);
  } catch (...) {
    error = currentError(ErrorCode::io);
  }
  for (Change* change : changes) change->error = error;
  return !error;
}

void Committer::compact(std::uint64_t bytes) {
  try {
    disk_->compact(bytes);
    warnedOfCompaction_ = false;
  } catch (const std::exception& exception) {
    compactionFailed_ = true;
    if (std::exchange(warnedOfCompaction_, true)) return;
    logger_.write(LogLevel::warning, "cannot reclaim space in the block store " + inQuotes(files_->directory.root()) +
                                         ": " + exception.what());
  }
}

}  // namespace baton::blocks
