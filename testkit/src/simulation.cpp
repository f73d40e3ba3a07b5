#include <baton/rpc/clock.hpp>
#include <baton/testkit/simulation.hpp>

#include "fabric.hpp"

#include <thread>

namespace baton {
namespace testkit {

/// The clock of a Simulation, which lets one thing happen at a time.
class World final : public Clock {
 public:
  [[nodiscard]] TimePoint now() const override { return fabric->now(); }

  void attach(std::weak_ptr<Clocked> env) override {
    const std::scoped_lock lock(mutex_);
    envs_.push_back(std::move(env));
  }

  bool runUntil(const Function<bool()>& done) override {
    if (std::this_thread::get_id() != owner_) return false;
    for (waitForRest(); !done(); waitForRest()) {
      if (!step(kNever)) nap();  // Only a thread outside the Simulation can end this wait.
    }
    return true;
  }

  void advanceTo(TimePoint end) {
    do {
      waitForRest();
    } while (step(end));
    fabric->setNow(end);
  }

  /// Two equal looks are needed, since one RpcEnv can wake another that the first look has passed.
  void waitForRest() {
    std::vector<std::uint64_t> before;
    for (bool first = true;; first = false) {
      std::vector<std::uint64_t> counts;
      for (const std::shared_ptr<Clocked>& env : liveEnvs()) {
        std::optional<std::uint64_t> count;
        for (int looks = 0; !(count = env->restingAt()); ++looks)
          looks < kLooksBeforeNap ? std::this_thread::yield() : nap();
        counts.push_back(*count);
      }
      if (!first && counts == before) return;
      before = std::move(counts);
    }
  }

  /// Comes after each change to what the descriptors show.
  void announceInput() {
    for (const std::shared_ptr<Clocked>& env : liveEnvs()) env->lookForInput();
  }

  const std::shared_ptr<Fabric> fabric = std::make_shared<Fabric>();

 private:
  static constexpr int kLooksBeforeNap = 20;

  static void nap() { std::this_thread::sleep_for(std::chrono::microseconds(20)); }

  std::vector<std::shared_ptr<Clocked>> liveEnvs() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(envs_, [](const std::weak_ptr<Clocked>& env) { return env.expired(); });
    std::vector<std::shared_ptr<Clocked>> live;
    for (const std::weak_ptr<Clocked>& env : envs_) {
      if (auto locked = env.lock()) live.push_back(std::move(locked));
    }
    return live;
  }

  /// Makes the next thing happen, if it is due by `limit`. At one instant, bytes arrive before timers fire.
  bool step(TimePoint limit) {
    TimePoint due = fabric->nextArrival();
    std::shared_ptr<Clocked> firing;
    for (const std::shared_ptr<Clocked>& env : liveEnvs()) {
      const TimePoint timer = std::max(env->nextTimer(), now());
      if (timer >= due) continue;
      due = timer;
      firing = env;
    }
    if (due == kNever || due > limit) return false;
    fabric->setNow(std::max(due, now()));
    if (firing) {
      firing->fireTimers();
    } else {
      fabric->deliverNext();
      announceInput();
    }
    return true;
  }

  const std::thread::id owner_ = std::this_thread::get_id();
  std::mutex mutex_;
  std::vector<std::weak_ptr<Clocked>> envs_;
};

}  // namespace testkit

Simulation::Simulation() : world_(std::make_shared<testkit::World>()) {}

RpcEnvConfig Simulation::node(RpcEnvConfig config) {
  config.network = networkOf(world_->fabric, world_->fabric->addNode(config.name));
  config.clock = world_;
  config.maxLoops = 1;
  return config;
}

void Simulation::advance(Duration span) {
  const TimePoint end = span.after(world_->now());
  if (end == kNever) throw Error(ErrorCode::invalidArgument, "a Simulation cannot advance for ever");
  world_->advanceTo(end);
}

std::chrono::nanoseconds Simulation::elapsed() const { return world_->now() - testkit::Fabric::kStart; }

void Simulation::delay(const std::string& first, const std::string& second, Duration span) {
  world_->waitForRest();
  world_->fabric->setDelay(first, second, span);
}

void Simulation::cut(const std::string& first, const std::string& second) {
  world_->fabric->setCut(first, second, true);
}

void Simulation::heal(const std::string& first, const std::string& second) {
  world_->fabric->setCut(first, second, false);
}

void Simulation::disconnect(const std::string& first, const std::string& second) {
  world_->waitForRest();
  world_->fabric->disconnect(first, second);
  world_->announceInput();
}

void Simulation::kill(const std::string& name) {
  world_->waitForRest();
  world_->fabric->kill(name);
  world_->announceInput();
}

std::size_t Simulation::dials(const std::string& from, const std::string& to) const {
  world_->waitForRest();
  return world_->fabric->dials(from, to);
}

}  // namespace baton
