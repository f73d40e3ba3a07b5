#pragma once

#include "client/block_sink.hpp"
#include "client/client_context.hpp"

namespace baton::blocks {

/// Where the blocks of one fetch go, and who hears of them.
struct FetchTarget {
  std::vector<std::string> ids{};
  std::uint64_t begin = 0;
  std::uint64_t end = kBlockEnd;
  std::uint64_t spillAbove = 0;
  /// Unset: memory, or a temporary file.
  Function<std::unique_ptr<BlockSink>(std::size_t index, std::string_view id, const Future<void>& alive)> makeSink{};
  BlockCallback onBlock{};
  FetchOptions options{};
};

/// Turns pieces into blocks: checks them, joins only those of one version, and gives each block one outcome.
class FetchResults {
 public:
  /// What a piece did to its block.
  enum class Effect : std::uint8_t {
    advanced,
    completed,   ///< The block has had its outcome, which may be that its sink failed.
    mismatched,  ///< The block has to be asked for again, from where it now stands.
  };

  FetchResults(ClientContext& context, FetchTarget target, const std::atomic<bool>& muted);

  [[nodiscard]] std::size_t size() const { return target_.ids.size(); }
  [[nodiscard]] std::size_t remaining() const { return remaining_; }
  [[nodiscard]] bool concluded(std::size_t index) const { return blocks_[index].concluded; }
  [[nodiscard]] const FetchOptions& options() const { return target_.options; }
  [[nodiscard]] bool gathersInMemory(std::uint64_t size) const {
    return !target_.makeSink && size <= target_.spillAbove;
  }
  /// Grows whenever a block has its outcome or gets further than it ever has.
  [[nodiscard]] std::uint64_t reach() const { return reach_; }
  [[nodiscard]] bool spilled() const { return spilled_; }

  /// What a new attempt should ask for. Fails if the block's sink cannot be made.
  Result<WantedBlock> want(std::size_t index, const Future<void>& alive);
  /// Takes the next piece of the current attempt.
  Effect accept(std::size_t index, BlockPiece& piece, const RpcAddress& peer);
  /// Whether the block has mismatched so often at one place that the peer's copy must be damaged.
  [[nodiscard]] std::optional<Error> damage(std::size_t index) const;
  /// The block's attempt has ended.
  void interrupt(std::size_t index);
  /// The block failed at `peer` and will be sought elsewhere.
  void failOver(std::size_t index, const Error& error, const RpcAddress& peer);
  /// Gives the block its outcome. `peer` is null if none is to blame.
  void fail(std::size_t index, const Error& error, const RpcAddress* peer);
  void reportProgress();
  /// Lets go of the callbacks.
  void close() { target_ = {}; }

 private:
  /// Only a block that takes several pieces, goes to a file, or has met a failure has one.
  struct Assembly {
    std::unique_ptr<BlockSink> sink{};
    FetchedPart part{};
    bool begun = false;       // In the current attempt.
    std::uint64_t done = 0;   // Its part in done_.
    std::uint64_t total = 0;  // Its part in total_.
    std::uint64_t furthest = 0;
    Budget::Share share{};
    unsigned mismatches = 0;
    std::string earlierFailures{};
  };
  struct Entry {
    std::unique_ptr<Assembly> assembly;
    bool concluded = false;
  };

  Assembly& assemblyOf(std::size_t index);
  void beginVersion(Assembly& assembly, const BlockPiece& piece, std::uint64_t end);
  std::optional<Buffer> gather(Assembly& assembly, const BlockPiece& piece, std::uint64_t intactEnd, std::uint64_t end);
  void count(Assembly& assembly, std::uint64_t done, std::uint64_t total);
  void deliver(std::size_t index, Buffer bytes, std::string_view metadata);
  void conclude(std::size_t index, Result<Buffer> outcome);

  ClientContext& context_;
  FetchTarget target_;
  const std::atomic<bool>& muted_;
  std::vector<Entry> blocks_;
  std::size_t remaining_;
  std::uint64_t reach_ = 0;
  bool spilled_ = false;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  std::optional<std::uint64_t> reported_;
};

}  // namespace baton::blocks
