#include "inbox_budget.hpp"

#include <algorithm>
#include <utility>

namespace baton::detail {

std::size_t InboxBudget::take(const std::string& endpoint, std::size_t wanted, std::size_t least) {
  const std::scoped_lock lock(mutex_);
  Share& share = shares_[endpoint];
  std::size_t taken = std::min({wanted, total_ - used_, (total_ / 2) - share.used});
  if (taken < least) taken = 0;
  share.used += taken;
  used_ += taken;
  forgetIfUnused(endpoint);
  return taken;
}

void InboxBudget::giveBack(const std::string& endpoint, std::size_t bytes) {
  if (bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  shares_[endpoint].used -= bytes;
  used_ -= bytes;
  forgetIfUnused(endpoint);
}

void InboxBudget::borrow(const std::string& endpoint, Function<void(Loan)> borrower) {
  std::unique_lock lock(mutex_);
  shares_[endpoint].borrowers.push_back(std::move(borrower));
  lend(lock, endpoint);
}

void InboxBudget::lend(std::unique_lock<std::mutex>& lock, const std::string& endpoint) {
  Share& share = shares_[endpoint];
  // A loop, not recursion: each borrower that has gone returns the loan at once.
  if (std::exchange(share.lending, true)) return;
  while (share.returned && !share.borrowers.empty()) {
    share.returned = false;
    Function<void(Loan)> borrower = std::move(share.borrowers.front());
    share.borrowers.pop_front();
    lock.unlock();
    std::exchange(borrower, {})(Loan(this, [endpoint](InboxBudget* budget) {
      std::unique_lock again(budget->mutex_);
      budget->shares_[endpoint].returned = true;
      budget->lend(again, endpoint);
    }));
    lock.lock();
  }
  share.lending = false;
  forgetIfUnused(endpoint);
}

void InboxBudget::forgetIfUnused(const std::string& endpoint) {
  const Share& share = shares_[endpoint];
  if (share.used == 0 && share.returned && !share.lending && share.borrowers.empty()) shares_.erase(endpoint);
}

}  // namespace baton::detail
