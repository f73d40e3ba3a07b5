#pragma once

#include "call_table.hpp"
#include "envelope.hpp"
#include "inbox_budget.hpp"
#include "job_list.hpp"

#include <list>

namespace baton::detail {

struct IncomingRequest;
class Inbox;
class Session;

/// One peer's messages to one endpoint, at the receiver: their window, and those that wait because the peer is not
/// reading its replies. Thread-safe.
class InboundRoute : public std::enable_shared_from_this<InboundRoute> {
 public:
  InboundRoute(std::shared_ptr<Session> session, std::uint32_t number, std::string name)
      : session_(std::move(session)), number_(number), name_(std::move(name)) {}
  ~InboundRoute();

  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint32_t number() const { return number_; }

  /// The endpoint that has the name now, or null. For the holder of the session's loop.
  const std::shared_ptr<Inbox>& findInbox();

  /// Charges a message to the window and makes its call for `inbox`, if there is one. Throws Error if the peer had no
  /// right to send it.
  std::shared_ptr<RemoteCall> arrive(IncomingRequest& request, const std::shared_ptr<Inbox>& inbox);
  /// Its handler is about to run, or never will.
  void begin() { begun_.fetch_add(1, std::memory_order_relaxed); }
  /// It has been answered. The credit of an ask goes with its reply; that of sends is returned from here.
  void finish(std::size_t cost, bool isAsk, RemoteCall* call);
  /// The caller of one ask has given up.
  void cancel(std::int64_t requestId, ErrorCode reason);
  /// The connection has ended.
  void cancelAll();
  /// Returns what is owed, and frees the memory of a burst.
  void tick();

  /// A Want has arrived. Throws Error if another is still unanswered.
  void expectAnswer();
  /// Answers a Want, once the messages before it have begun.
  void answer(const Want& want);
  /// The peer will not use the loan that it has.
  void takeBackLoan();

  /// As the endpoint's code: true if `call` has been put aside until the connection drains.
  bool parkIfCongested(Delivery& call);
  /// Has the parked messages run.
  void unpark();

 private:
  class Resumption;

  [[nodiscard]] bool allHaveBegun() const { return begun_ == arrived_; }
  void payCredit();
  void grant(InboxBudget::Loan loan);
  std::shared_ptr<Delivery> nextParked(const Inbox& inbox);

  const std::shared_ptr<Session> session_;
  const std::uint32_t number_;
  const std::string name_;
  std::shared_ptr<Inbox> inbox_;

  std::atomic<std::size_t> begun_{0};
  std::atomic<bool> parking_{false};
  SpinLock lock_;
  CallTable calls_;
  std::size_t arrived_ = 0;
  std::size_t window_ = kInitialWindow;
  std::size_t charged_ = 0;
  std::size_t owed_ = 0;
  bool senderIsBlocked_ = false;
  bool answering_ = false;
  InboxBudget::Loan loan_;
  std::list<std::shared_ptr<Delivery>> parked_;
};

}  // namespace baton::detail
