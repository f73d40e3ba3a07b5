#pragma once

#include "client/fetch_results.hpp"
#include "client/pacer.hpp"
#include "client/transfer.hpp"

namespace baton::blocks {

/// Which peers to try for each block of a fetch.
struct FetchRoutes {
  static constexpr std::uint32_t kEnd = UINT32_MAX;

  std::vector<RpcAddress> peers{};
  /// For each block in turn, indexes into `peers` and then kEnd. Empty if all blocks come from the one peer.
  std::vector<std::uint32_t> replicas{};
};

/// One call's fetch of blocks from one or more peers. It owns flow control, retries, timeouts and the change to another
/// replica, whatever the peers' dialects.
class Fetcher final : public Transfer {
 public:
  /// `onEnd` is called last, after every block has had its outcome.
  Fetcher(std::shared_ptr<ClientContext> shared, const Traits& traits, FetchRoutes routes, FetchTarget target,
          Completion<void> onEnd);

 private:
  /// A read that has been asked for and not yet dealt with. Answers may come in any order; they are used in this one.
  struct Read {
    Budget::Share share;
    TimePoint asked;
    std::optional<std::vector<BlockPiece>> pieces{};
  };
  /// One stream.
  struct Attempt {
    static constexpr std::size_t kSettled = SIZE_MAX;

    std::unique_ptr<BlockReader> reader{};  ///< Null once the attempt has ended, when its late answers are ignored.
    std::vector<std::size_t> blocks{};      ///< Indexes among the fetch's blocks, or kSettled.
    std::size_t unsettled = 0;
    std::vector<Read> reads{};
    std::uint64_t readsDone = 0;
  };
  /// The blocks that are to come from one peer.
  struct Lane : Link {
    Lane(RpcAddress address, const Pacer& initial) : Link(std::move(address)), pacer(initial) {}
    [[nodiscard]] bool hasWork() const { return !queue.empty() || !attempts.empty(); }

    Pacer pacer;
    std::vector<std::size_t> queue{};  ///< The next block is last.
    std::vector<std::shared_ptr<Attempt>> attempts{};
    std::size_t reads = 0;
    /// A long list is opened in parts, a few at a time, which bounds what the peer pins and what a retry repeats.
    std::size_t idsPerOpen = 1024;
    std::optional<Error> lost{};
  };

  void advance() override;
  void checkProgress(const Check& check) override;
  void linkFailed(Link& link, const Error& error) override;
  void abort(const Error& error) override;

  bool readMore(Lane& lane, std::uint64_t mostBytes);
  void openAttempt(Lane& lane);
  bool tryRead(Lane& lane, const std::shared_ptr<Attempt>& attempt, const UpcomingRead& upcoming);
  void onAnswer(Lane& lane, Attempt& attempt, std::uint64_t number, Result<std::vector<BlockPiece>> answer);
  bool accept(Lane& lane, Attempt& attempt, BlockPiece& piece);
  void endAttempt(Lane& lane, Attempt& attempt);
  [[nodiscard]] bool hasReplica(std::size_t block) const;
  void giveUpOnPeer(std::size_t block, const Lane& lane, const Error& error);
  void finish(Result<void> outcome);

  FetchResults results_;
  Completion<void> onEnd_;
  std::vector<Lane> lanes_;
  std::vector<std::uint32_t> replicas_;
  std::vector<std::size_t> replicaOf_;  // For each block, the place of its current peer in replicas_.
  std::vector<std::size_t> homeless_;   // Blocks without any peer, until their failures are queued.
  std::size_t firstLane_ = 0;
};

}  // namespace baton::blocks
