#include "inbound_route.hpp"

#include "delivery.hpp"
#include "env_core.hpp"
#include "session.hpp"

namespace baton::detail {
namespace {

/// A window grows fourfold up to this size, and doubles beyond it.
constexpr std::size_t kGrowsFastBelow = 2 << 20;
/// So many parked messages run before the endpoint's other work gets a turn.
constexpr int kUnparkedAtOnce = 64;

}  // namespace

InboundRoute::~InboundRoute() { session_->env().budget().giveBack(name_, window_ - kInitialWindow); }

const std::shared_ptr<Inbox>& InboundRoute::findInbox() {
  if (!inbox_ || inbox_->isStopping()) inbox_ = session_->env().endpoints().find(name_);
  return inbox_;
}

std::shared_ptr<RemoteCall> InboundRoute::arrive(IncomingRequest& request, const std::shared_ptr<Inbox>& inbox) {
  const std::scoped_lock lock(lock_);
  const bool onLoan = request.cost == 0;
  if (onLoan ? !loan_ : charged_ + request.cost > window_) {
    throw Error(ErrorCode::badMessage, "the peer overran its window");
  }
  if (onLoan) request.loan = std::move(loan_);
  if (!answering_) senderIsBlocked_ = false;
  charged_ += request.cost;
  ++arrived_;
  if (!inbox) return nullptr;
  auto call = std::make_shared<RemoteCall>(shared_from_this(), inbox, request);
  if (request.isAsk) calls_.add(*call);
  return call;
}

void InboundRoute::cancel(std::int64_t requestId, ErrorCode reason) {
  std::unique_lock lock(lock_);
  const std::shared_ptr<Delivery> call = calls_.find(requestId);
  lock.unlock();
  if (call) call->cancel(reason);
}

void InboundRoute::cancelAll() {
  std::unique_lock lock(lock_);
  const auto calls = calls_.all();
  lock.unlock();
  for (const auto& call : calls) call->cancel(ErrorCode::cancelled);
}

void InboundRoute::tick() {
  payCredit();
  const std::scoped_lock lock(lock_);
  calls_.shrink();
}

void InboundRoute::finish(std::size_t cost, bool isAsk, RemoteCall* call) {
  std::unique_lock lock(lock_);
  if (isAsk && call != nullptr) calls_.remove(*call);
  charged_ -= cost;
  if (!isAsk) owed_ += cost;
  const bool due = owed_ >= window_ / 4 || (owed_ > 0 && senderIsBlocked_ && allHaveBegun());
  lock.unlock();
  if (due) payCredit();
}

void InboundRoute::payCredit() {
  std::unique_lock lock(lock_);
  const std::size_t owed = std::exchange(owed_, 0);
  lock.unlock();
  if (owed > 0) session_->sendControl(MessageKind::credit, Credit{number_, owed});
}

void InboundRoute::expectAnswer() {
  const std::scoped_lock lock(lock_);
  if (std::exchange(answering_, true)) throw Error(ErrorCode::badMessage, "the peer asked twice for a larger window");
  senderIsBlocked_ = true;
}

void InboundRoute::answer(const Want& want) {
  std::unique_lock lock(lock_);
  const std::size_t window = window_;
  // Asks that were put aside return no credit until they are answered, which may take one that has yet to come.
  const bool keepsUp = allHaveBegun();
  const bool heldByAsks = charged_ > 0 && want.nextCost > window - charged_;
  lock.unlock();

  // With messages still waiting, the endpoint is what is slow, and a larger window would only hold more of them.
  std::size_t wanted = 0;
  if ((want.linkIsIdle || heldByAsks) && keepsUp) wanted = window < kGrowsFastBelow ? 3 * window : window;
  const std::size_t missing = want.nextCost - std::min(want.nextCost, window);
  InboxBudget& budget = session_->env().budget();
  const std::size_t growth = budget.take(name_, std::max(wanted, missing), missing);
  lock.lock();
  window_ += growth;
  lock.unlock();

  payCredit();
  if (growth >= missing) return grant(nullptr);
  budget.borrow(name_, [weak = weak_from_this()](InboxBudget::Loan loan) {
    if (const auto self = weak.lock()) self->grant(std::move(loan));
  });
}

void InboundRoute::grant(InboxBudget::Loan loan) {
  std::unique_lock lock(lock_);
  const Grant message{number_, window_, loan != nullptr};
  answering_ = false;
  if (loan) loan_.swap(loan);
  lock.unlock();
  session_->sendControl(MessageKind::grant, message);
  // A loan to a peer that has gone would stay here for as long as any of its messages does.
  if (session_->isClosed()) takeBackLoan();
}

void InboundRoute::takeBackLoan() {
  InboxBudget::Loan unused;
  const std::scoped_lock lock(lock_);
  unused.swap(loan_);
}

bool InboundRoute::parkIfCongested(Delivery& call) {
  if (!parking_.load(std::memory_order_relaxed) && !session_->connection().isCongested()) return false;
  call.putAside();
  std::unique_lock lock(lock_);
  // The connection has closed since, and a Resumption might come behind the next one's messages.
  if (!parking_ && session_->isClosed()) return false;
  parked_.push_back(call.shared_from_this());
  const bool first = !parking_.exchange(true);
  lock.unlock();
  if (first) session_->unparkWhenDrained(shared_from_this());
  return true;
}

/// Null when `inbox` has nothing to run now; then the route has stopped parking, waits for the next drain, or goes on
/// at the endpoint's successor.
std::shared_ptr<Delivery> InboundRoute::nextParked(const Inbox& inbox) {
  std::list<std::shared_ptr<Delivery>> dropped;
  std::unique_lock lock(lock_);
  // They would run after messages that the peer has sent since. Dropping them fails them.
  if (session_->isSuperseded()) dropped.swap(parked_);
  if (parked_.empty()) {
    parking_ = false;
    return nullptr;
  }
  if (session_->connection().isCongested()) {
    lock.unlock();
    session_->unparkWhenDrained(shared_from_this());
    return nullptr;
  }
  if (&parked_.front()->inbox() != &inbox) {
    lock.unlock();
    unpark();
    return nullptr;
  }
  std::shared_ptr<Delivery> call = std::move(parked_.front());
  parked_.pop_front();
  return call;
}

/// Runs parked messages in their order. Those that arrive meanwhile join the end, since `parking_` is still set.
class InboundRoute::Resumption final : public Job {
 public:
  Resumption(std::shared_ptr<InboundRoute> route, std::shared_ptr<Inbox> inbox)
      : route_(std::move(route)), inbox_(std::move(inbox)) {}

  ~Resumption() override {
    if (ran_) return;
    // The endpoint has stopped. Dropping its messages fails them.
    std::list<std::shared_ptr<Delivery>> dropped;
    std::unique_lock lock(route_->lock_);
    auto& parked = route_->parked_;
    while (!parked.empty() && &parked.front()->inbox() == inbox_.get())
      dropped.splice(dropped.end(), parked, parked.begin());
    lock.unlock();
    route_->unpark();
  }

 private:
  void run() override {
    ran_ = true;
    // Those of a closed connection all run now, ahead of what the next one brings.
    for (int i = 0; i < kUnparkedAtOnce || route_->session_->isClosed(); ++i) {
      const std::shared_ptr<Delivery> call = route_->nextParked(*inbox_);
      if (!call) return;
      if (inbox_->isSerial()) {
        call->dispatch();
      } else {
        inbox_->post([call] { call->dispatch(); });
      }
    }
    route_->unpark();
  }

  std::shared_ptr<InboundRoute> route_;
  std::shared_ptr<Inbox> inbox_;
  bool ran_ = false;
};

void InboundRoute::unpark() {
  std::unique_lock lock(lock_);
  if (parked_.empty()) {
    parking_ = false;
    return;
  }
  const std::shared_ptr<Inbox> inbox = parked_.front()->inbox().share();
  lock.unlock();
  inbox->enqueue(JobPtr(new Resumption(shared_from_this(), inbox)));
}

}  // namespace baton::detail
