#pragma once

#include <baton/baton.hpp>

#include <set>

#include "report.hpp"

namespace chaos {

/// One message in the numbered line from one process to one peer.
struct Entry {
  std::uint64_t line = 0;
  std::uint64_t number = 0;
  baton::Buffer bytes{};
};

struct Receipt {
  std::uint64_t number = 0;
  std::vector<std::uint64_t> recent{};  ///< The numbers of the line that were handled last.
  baton::Buffer bytes{};
};

struct Question {
  using Reply = Receipt;
  Entry entry{};
};

/// Checks that each line arrives in order, at most once, and unchanged.
class Ledger final : public baton::RpcEndpoint {
 public:
  static constexpr const char* kName = "ledger";

  explicit Ledger(Report& report) : report_(report) {
    receive([this](const Entry& entry) { enter(entry); });
    receiveAndReply([this](const Question& question) {
      return Receipt{question.entry.number, enter(question.entry), question.entry.bytes};
    });
  }

 private:
  const std::vector<std::uint64_t>& enter(const Entry& entry) {
    std::vector<std::uint64_t>& recent = lines_[entry.line];
    report_.expect(recent.empty() || recent.back() < entry.number, "messages arrive in order and at most once");
    report_.expect(entry.bytes.view() == patternOf(entry.number, entry.bytes.size()), "a message arrives unchanged");
    if (recent.size() == 8) recent.erase(recent.begin());
    recent.push_back(entry.number);
    return recent;
  }

  Report& report_;
  std::map<std::uint64_t, std::vector<std::uint64_t>> lines_;
};

/// Sends and asks one peer's Ledger, and checks how the asks end. One thread calls `burst`.
class CallLine {
 public:
  CallLine(baton::RpcEndpointRef ledger, std::uint64_t seed, Report& report)
      : ledger_(std::move(ledger)), line_(seed), dice_(seed), report_(report) {}

  void burst() {
    for (std::uint64_t left = 1 + (dice_() % 8); left > 0 && pending() < 256; --left) {
      ++last_;
      const Entry entry{line_, last_, baton::Buffer(patternOf(last_, anySize(dice_, dice_() % 16 == 0 ? 18 : 10)))};
      if (dice_() % 3 != 0) {
        ask(entry);
      } else if (const auto sent = ledger_.trySend(entry); !sent) {
        report_.failed(sent.error());
      }
    }
  }

  /// The asks that have not ended.
  std::size_t pending() {
    const std::scoped_lock lock(mutex_);
    return pending_.size();
  }

 private:
  void ask(const Entry& entry) {
    {
      const std::scoped_lock lock(mutex_);
      pending_.insert(entry.number);
    }
    const Question question{entry};
    const auto reply = ledger_.ask(question, {.timeout = std::chrono::milliseconds(dice_() % 8 == 0 ? 20 : 3000)});
    reply.onComplete([this, entry](const baton::Result<Receipt>& outcome) { ended(entry, outcome); });
    if (dice_() % 32 == 0) reply.cancel();
  }

  void ended(const Entry& entry, const baton::Result<Receipt>& outcome) {
    const std::scoped_lock lock(mutex_);
    report_.expect(pending_.erase(entry.number) == 1, "an ask ends exactly once");
    if (!outcome) {
      if (outcome.error().code() == baton::ErrorCode::unreachable) neverSent_.insert(entry.number);
      if (neverSent_.size() > 1000) neverSent_.erase(neverSent_.begin());
      return report_.failed(outcome.error());
    }
    report_.expect(outcome->number == entry.number && outcome->bytes == entry.bytes, "a reply is the one to its ask");
    for (const std::uint64_t handled : outcome->recent) {
      report_.expect(!neverSent_.contains(handled), "an ask that failed as unreachable was never handled");
    }
    report_.count("answered");
  }

  baton::RpcEndpointRef ledger_;
  std::uint64_t line_;
  std::uint64_t last_ = 0;
  std::mt19937_64 dice_;
  Report& report_;
  std::mutex mutex_;
  std::set<std::uint64_t> pending_;
  std::set<std::uint64_t> neverSent_;
};

}  // namespace chaos
