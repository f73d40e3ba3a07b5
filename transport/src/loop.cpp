#include <baton/base/error.hpp>
#include <baton/transport/loop.hpp>

#include <uv.h>

#include <array>
#include <csignal>

namespace baton::transport {
namespace {

using namespace std::chrono_literals;

/// While only rings or one socket are busy, epoll is asked this seldom: asking costs as much as half a call.
constexpr auto kSocketPeriod = 25us;
/// For this long after a socket was ready, they are asked every time.
constexpr auto kSocketsBusyFor = 200us;
/// A socket that was the only one ready this many times in a row is read without asking epoll first.
constexpr unsigned kFavouriteAfter = 16;
constexpr std::size_t kStagingSize = 64 << 10;

void check(int status, const char* action) {
  if (status < 0) throw systemError(action, -status);
}

template <class Handle>
uv_handle_t* asHandle(Handle* handle) {
  return reinterpret_cast<uv_handle_t*>(handle);
}

}  // namespace

struct Watcher::Poll {
  uv_poll_t handle{};
  Watcher* watcher = nullptr;
  int events = 0;
};

/// libuv's callbacks only take notes here, so that nothing of Baton's runs inside `uv_run`.
struct Loop::Native {
  struct Ready {
    std::shared_ptr<Watcher> watcher;
    int events;
  };

  static void onPoll(uv_poll_t* handle, int status, int events) {
    auto* poll = static_cast<Watcher::Poll*>(handle->data);
    if (status < 0) {
      // libuv has stopped the handle. Reading or writing will tell what is wrong.
      poll->events = 0;
      events = UV_READABLE | UV_WRITABLE;
    }
    static_cast<Native*>(handle->loop->data)->ready.push_back({poll->watcher->shared_from_this(), events});
  }

  static void onSignal(uv_signal_t* handle, int /*number*/) {
    auto* native = static_cast<Native*>(handle->loop->data);
    for (uv_signal_t& signal : native->signals) uv_signal_stop(&signal);
    native->signalled = true;
  }

  uv_loop_t loop{};
  uv_async_t wake{};
  std::array<uv_signal_t, 2> signals{};
  Function<void()> signalAction;
  bool signalled = false;
  std::vector<Ready> ready;
  std::unique_ptr<std::array<char, kStagingSize>> staging;
};

Loop::Loop(LoopHost& host) : host_(host), native_(std::make_unique<Native>()) {
  check(uv_loop_init(&native_->loop), "start an event loop");
  native_->loop.data = native_.get();
  uv_async_init(&native_->loop, &native_->wake, nullptr);
  for (uv_signal_t& signal : native_->signals) uv_signal_init(&native_->loop, &signal);
}

Loop::~Loop() { close(); }

bool Loop::post(Function<void()> task) {
  {
    const std::scoped_lock lock(queueLock_);
    if (closed_) return false;
    tasks_.push_back(std::move(task));
  }
  markPending(true);
  return true;
}

void Loop::schedule(Watcher& watcher, bool urgent) {
  if (!watcher.scheduled_.load() && !watcher.scheduled_.exchange(true)) {
    const std::scoped_lock lock(queueLock_);
    if (closed_) return;
    scheduled_.push_back(watcher.shared_from_this());
  } else if (!urgent || urgent_.load()) {
    return;
  }
  markPending(urgent);
}

void Loop::markPending(bool urgent) {
  interrupt();
  if (!urgent) return;
  urgent_.store(true);
  host_.ensureAttended();
}

void Loop::interrupt() {
  if (!pending_.load()) pending_.store(true);
  if (!asleep_.load() || !asleep_.exchange(false)) return;
  const std::scoped_lock lock(wakeMutex_);
  if (native_) uv_async_send(&native_->wake);
}

bool Loop::runQueued() {
  if (!pending_.load() && !urgent_.load()) return false;
  if (urgent_.load()) urgent_.store(false);
  pending_.store(false);
  std::vector<Function<void()>> tasks;
  {
    const std::scoped_lock lock(queueLock_);
    tasks.swap(tasks_);
    running_.swap(scheduled_);
  }
  for (const auto& task : tasks) task();
  for (const auto& watcher : running_) {
    watcher->scheduled_.exchange(false);
    watcher->onScheduled();
  }
  running_.clear();
  return true;
}

bool Loop::poll(TimePoint now) {
  bool found = false;
  // By index, since a probe may add to the list.
  for (std::size_t i = 0; i < probed_.size(); ++i) found |= probed_[i]->probe();  // NOLINT(modernize-loop-convert)
  const bool hasFavourite = streak_ >= kFavouriteAfter;
  if (hasFavourite) found |= lastReady_->probe();
  if (now < socketsDue_ && (hasFavourite || (!probed_.empty() && now > socketsBusyUntil_))) return found;
  socketsDue_ = now + kSocketPeriod;
  if (!pollSockets()) return found;
  socketsBusyUntil_ = now + kSocketsBusyFor;
  return true;
}

bool Loop::pollSockets() {
  uv_run(&native_->loop, UV_RUN_NOWAIT);
  return dispatchReady();
}

void Loop::sleep() {
  while (!probed_.empty()) {
    if (!probed_.back()->stopProbing()) return;
    probed_.back()->probed_ = false;
    probed_.pop_back();
  }
  asleep_.store(true);
  if (!pending_.load()) uv_run(&native_->loop, UV_RUN_ONCE);
  asleep_.store(false);
  dispatchReady();
}

bool Loop::dispatchReady() {
  if (std::exchange(native_->signalled, false)) native_->signalAction();
  if (native_->ready.empty()) return false;
  Watcher* only = native_->ready.size() == 1 ? native_->ready.front().watcher.get() : nullptr;
  streak_ = only != nullptr && only == lastReady_ ? std::min(streak_ + 1, kFavouriteAfter) : 0;
  lastReady_ = only;
  for (const auto& [watcher, events] : native_->ready) {
    if (watcher->poll_ != nullptr) watcher->onReady((events & UV_READABLE) != 0, (events & UV_WRITABLE) != 0);
  }
  native_->ready.clear();
  return true;
}

void Loop::close() {
  if (!native_) return;
  {
    const std::scoped_lock lock(queueLock_);
    closed_ = true;
  }
  pending_.store(true);
  runQueued();
  for (const auto& watcher : std::exchange(watchers_, {})) {
    unwatch(*watcher);
    watcher->onLoopClosed();
  }
  probed_.clear();

  const std::scoped_lock lock(wakeMutex_);
  uv_close(asHandle(&native_->wake), nullptr);
  for (uv_signal_t& signal : native_->signals) uv_close(asHandle(&signal), nullptr);
  uv_run(&native_->loop, UV_RUN_DEFAULT);
  uv_loop_close(&native_->loop);
  native_.reset();
}

bool Loop::adopt(const std::shared_ptr<Watcher>& watcher) {
  // Only the holder sets closed_, so it needs no lock to read it.
  if (closed_) {
    watcher->onLoopClosed();
    return false;
  }
  watchers_.insert(watcher);
  return true;
}

void Loop::forget(Watcher& watcher) {
  unwatch(watcher);
  // Later, since it may be in the middle of a probe.
  post([this, gone = watcher.shared_from_this()] {
    if (std::exchange(gone->probed_, false)) std::erase(probed_, gone);
    lastReady_ = nullptr;
    streak_ = 0;
    watchers_.erase(gone);
  });
}

void Loop::watch(Watcher& watcher, int fd, bool readable, bool writable) {
  if (watcher.poll_ == nullptr) {
    auto poll = std::make_unique<Watcher::Poll>();
    check(uv_poll_init(&native_->loop, &poll->handle, fd), "watch a socket");
    poll->handle.data = poll.get();
    poll->watcher = &watcher;
    watcher.poll_ = poll.release();
  }
  const int events = (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0);
  if (std::exchange(watcher.poll_->events, events) == events) return;
  check(uv_poll_start(&watcher.poll_->handle, events, &Native::onPoll), "watch a socket");
}

void Loop::unwatch(Watcher& watcher) {
  if (Watcher::Poll* poll = std::exchange(watcher.poll_, nullptr)) {
    uv_close(asHandle(&poll->handle), [](uv_handle_t* handle) { delete static_cast<Watcher::Poll*>(handle->data); });
  }
}

void Loop::startProbing(Watcher& watcher) {
  if (!std::exchange(watcher.probed_, true)) probed_.push_back(watcher.shared_from_this());
}

void Loop::onTerminationSignal(Function<void()> action) {
  native_->signalAction = std::move(action);
  uv_signal_start(&native_->signals[0], &Native::onSignal, SIGINT);
  uv_signal_start(&native_->signals[1], &Native::onSignal, SIGTERM);
}

std::span<char> Loop::staging() {
  if (!native_->staging) native_->staging = std::make_unique_for_overwrite<std::array<char, kStagingSize>>();
  return *native_->staging;
}

}  // namespace baton::transport
