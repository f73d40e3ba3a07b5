// The only file that knows CAF, in both its 0.17 and its 1.x form.
#include "actor.hpp"

#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/mailbox_element.hpp>

#ifdef CAF_VERSION_MAJOR
#include <caf/init_global_meta_objects.hpp>
#include <caf/scheduler.hpp>
#else
#include <caf/execution_unit.hpp>
#endif

namespace baton::detail {

/// CAF wants messages that can be copied, although it never copies these.
struct Mail {
  Mail() = default;
  explicit Mail(Batch&& moved) : batch(std::move(moved)) {}
  Mail(Mail&&) = default;
  Mail(const Mail& /*other*/) { std::terminate(); }

  Batch batch;
};

}  // namespace baton::detail

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(baton::detail::Mail)

#ifdef CAF_VERSION_MAJOR
// Far from the ids with which an application's own use of CAF begins.
CAF_BEGIN_TYPE_ID_BLOCK(baton, 0x5800)
CAF_ADD_TYPE_ID(baton, (baton::detail::Mail))
CAF_END_TYPE_ID_BLOCK(baton)
#endif

namespace baton::detail {
namespace {

/// An actor that has handled this many batches goes to the back of the queue.
constexpr std::size_t kBatchesPerResume = 8;

/// Stands in for CAF's scheduler, and only notes that the actor has become runnable.
#ifdef CAF_VERSION_MAJOR
struct RunnableNote final : caf::scheduler {
  explicit RunnableNote(caf::actor_system& /*system*/) {}
  void schedule(caf::resumable* /*actor*/) override { runnable = true; }
  void delay(caf::resumable* /*actor*/) override { runnable = true; }
  void start() override {}
  void stop() override {}

  bool runnable = false;
};

caf::actor_system_config& configure(caf::actor_system_config& config) {
  caf::core::init_global_meta_objects();
  caf::init_global_meta_objects<caf::id_block::baton>();
  return config.set("caf.scheduler.policy", "sharing").set("caf.scheduler.max-threads", 1);
}
#else
struct RunnableNote final : caf::execution_unit {
  explicit RunnableNote(caf::actor_system& system) : caf::execution_unit(&system) {}
  void exec_later(caf::resumable* /*actor*/) override { runnable = true; }

  bool runnable = false;
};

caf::actor_system_config& configure(caf::actor_system_config& config) {
  // The default policy polls while it is idle.
  return config.set("scheduler.policy", caf::atom("sharing")).set("scheduler.max-threads", 1);
}
#endif

/// Starting a system or an actor leaves the thread holding the system's logger, and the system's destructor waits for
/// every thread to let go of it.
void releaseLogger() {
#ifndef CAF_VERSION_MAJOR
  caf::logger::set_current_actor_system(nullptr);
#endif
}

}  // namespace

struct ActorSystem::Caf {
  caf::actor_system_config config;
  caf::actor_system system{configure(config)};
};

ActorSystem::ActorSystem() : caf_(std::make_unique<Caf>()) { releaseLogger(); }

ActorSystem::~ActorSystem() = default;

/// As a Job it owns the reference that CAF takes when it makes an actor runnable.
class Actor::Caf final : public caf::event_based_actor, public Job {
 public:
  Caf(caf::actor_config& config, Actor* owner, std::shared_ptr<Behavior> code)
      : caf::event_based_actor(config), owner_(owner), code_(std::move(code)) {}

  JobPtr post(Batch&& batch) {
    RunnableNote note(home_system());
    auto element = caf::make_mailbox_element(nullptr, caf::make_message_id(),
#ifndef CAF_VERSION_MAJOR
                                             {},
#endif
                                             Mail(std::move(batch)));
    showOrder();
    enqueue(std::move(element), &note);
    return JobPtr(note.runnable ? this : nullptr);
  }

  void hold() { caf::intrusive_ptr_add_ref(ctrl()); }

  void release() noexcept override {
    showOrder();
    caf::intrusive_ptr_release(ctrl());
  }

 private:
  caf::behavior make_behavior() override {  // NOLINT(readability-identifier-naming): CAF's name.
    return {[this](Mail& mail) { handle(mail); }};
  }

#ifndef CAF_VERSION_MAJOR
  /// Matching the one type against the behavior, and preparing a response that nobody wants, is a sixth of a local ask.
  caf::invoke_message_result consume(caf::mailbox_element& element) override {
    using Element = caf::mailbox_element_vals<Mail>;
    if (typeid(element) != typeid(Element)) return caf::event_based_actor::consume(element);
    handle(std::get<0>(static_cast<Element&>(element).data()));
    return caf::invoke_message_result::consumed;
  }

  /// CAF would also cancel timeouts, of which there are none. That waits for its clock's thread, and the pool would
  /// take many endpoints that stop together for blocked ones. Mail that is left goes with the mailbox.
  bool cleanup(caf::error&& reason, caf::execution_unit* host) override {
    return caf::monitorable_actor::cleanup(std::move(reason), host);  // NOLINT(bugprone-parent-virtual-call)
  }
#endif

  void handle(Mail& mail) {
    showOrder();
    code_->handle(*owner_, mail.batch);
    showOrder();
  }

  void run() override {
    RunnableNote note(home_system());
    showOrder();
    if (resume(&note, kBatchesPerResume) != resume_later) return;
    hold();
    code_->schedule(JobPtr(this));
  }

  /// The packaged library is not instrumented, so ThreadSanitizer is shown the order that its atomics give.
  void showOrder() {
#ifdef __SANITIZE_THREAD__
    ++order_;
#endif
  }

  Actor* owner_;
  std::shared_ptr<Behavior> code_;
  [[maybe_unused]] std::atomic<unsigned> order_{0};
};

Actor::Actor(ActorSystem& system, std::shared_ptr<Behavior> behavior) {
  // Lazy, so that CAF's scheduler never sees it; hidden, so that the system does not wait for it.
  const auto handle = system.caf_->system.spawn<Caf, caf::lazy_init + caf::hidden>(this, std::move(behavior));
  caf_ = static_cast<Caf*>(caf::actor_cast<caf::abstract_actor*>(handle));
  caf_->hold();
  releaseLogger();
}

Actor::~Actor() { caf_->release(); }

JobPtr Actor::enqueue(Batch batch) { return caf_->post(std::move(batch)); }

}  // namespace baton::detail
