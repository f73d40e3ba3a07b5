#include "poller.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace baton::detail {
namespace {

using namespace std::chrono_literals;

/// After this many waits in a row that polling would not have ended, the thread sleeps at once.
constexpr unsigned kMissesToGiveUp = 2;
/// With a core to itself, a thread looks for this long before it starts to yield between looks.
constexpr auto kSpinWithoutYield = 4us;
/// A yield that takes longer has let another thread run.
constexpr auto kYieldRanAnother = 1500ns;
/// A yield that takes longer has given a whole time slice to other work. Sleeping wins the core back sooner.
constexpr auto kYieldLostSlice = 700us;
constexpr std::chrono::nanoseconds kShortestRest = 1ms;
constexpr std::chrono::nanoseconds kLongestRest = 1s;

struct Experience {
  unsigned misses = 0;
  bool sharesCore = false;
  TimePoint restUntil{};
  std::chrono::nanoseconds rest{};
};
thread_local constinit Experience experience;

}  // namespace

bool Poller::again() {
  if (experience.misses >= kMissesToGiveUp || now_ - start_ >= limit_ || now_ < experience.restUntil) return false;
  now_ = std::chrono::steady_clock::now();
  if (experience.sharesCore || now_ - start_ > kSpinWithoutYield) yield();
  return true;
}

void Poller::yield() {
  sched_yield();
  const TimePoint before = std::exchange(now_, std::chrono::steady_clock::now());
  experience.sharesCore = now_ - before > kYieldRanAnother;
  if (now_ - before < kYieldLostSlice) return;
  const bool recurs = before - experience.restUntil < 5ms;
  experience.rest = recurs ? std::min(experience.rest * 4, kLongestRest) : kShortestRest;
  experience.restUntil = now_ + experience.rest;
}

void Poller::makeWay() {
  if (now_ >= experience.restUntil) yield();
}

void Poller::hit() const {
  // What is there at the first look says nothing about waiting.
  if (now_ != start_) experience.misses = 0;
}

void Poller::slept() {
  now_ = std::chrono::steady_clock::now();
  experience.misses = now_ - start_ < limit_ ? 0 : std::min(experience.misses + 1, kMissesToGiveUp);
}

}  // namespace baton::detail
