#pragma once

#include <baton/base/function.hpp>

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace baton::detail {

/// The memory that peers' windows may grow into, for one RpcEnv. Thread-safe.
///
/// One endpoint gets at most half, and may always take one message outside it, by a loan. So a full Inbox slows only
/// its own senders, and a message larger than any window still arrives.
class InboxBudget {
 public:
  /// The leave to send one message to one endpoint. Destroying it passes the leave on.
  using Loan = std::shared_ptr<void>;

  explicit InboxBudget(std::size_t bytes) : total_(bytes) {}

  /// As much of `wanted` as there is, or 0 if that is less than `least`.
  std::size_t take(const std::string& endpoint, std::size_t wanted, std::size_t least);
  void giveBack(const std::string& endpoint, std::size_t bytes);
  /// Calls `borrower`, which has to be brief, when it is its turn.
  void borrow(const std::string& endpoint, Function<void(Loan)> borrower);

 private:
  struct Share {
    std::size_t used = 0;
    std::deque<Function<void(Loan)>> borrowers;
    bool lending = false;  // A thread is calling borrowers.
    bool returned = true;
  };

  void lend(std::unique_lock<std::mutex>& lock, const std::string& endpoint);
  void forgetIfUnused(const std::string& endpoint);

  const std::size_t total_;
  std::mutex mutex_;
  std::size_t used_ = 0;
  std::unordered_map<std::string, Share> shares_;
};

}  // namespace baton::detail
