#pragma once

#include <baton/base/time.hpp>

#include "job_list.hpp"

#include <memory>

namespace baton::detail {

/// One element of an actor's mailbox: all that one read brought for it.
struct Batch {
  JobList jobs;
  TimePoint queuedAt{};
  bool isStart = false;
};

class Actor;

/// The code of an Actor.
class Behavior {
 public:
  virtual ~Behavior() = default;

  /// Never called twice at once for one Actor. It must not throw, and may destroy `actor`.
  virtual void handle(Actor& actor, Batch& batch) noexcept = 0;
  /// Finds a thread for an Actor that has become runnable.
  virtual void schedule(JobPtr runnable) = 0;
};

/// CAF's actor system, used for its actors only: none runs on its threads. It has to outlive every Actor and Job of
/// its.
class ActorSystem {
 public:
  ActorSystem();
  ~ActorSystem();

 private:
  friend class Actor;
  struct Caf;
  std::unique_ptr<Caf> caf_;
};

/// A CAF actor: a mailbox, and the knowledge of whether it is running. Thread-safe.
class Actor {
 public:
  Actor(ActorSystem& system, std::shared_ptr<Behavior> behavior);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  ~Actor();

  /// Returns the job that resumes the actor, if this has made it runnable.
  [[nodiscard]] JobPtr enqueue(Batch batch);

 private:
  class Caf;
  Caf* caf_;
};

}  // namespace baton::detail
