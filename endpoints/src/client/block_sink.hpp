#pragma once

#include "block_rules.hpp"
#include "client/descriptor.hpp"

#include <filesystem>

namespace baton::blocks {

/// How much of which version of a block has been fetched.
struct FetchedPart {
  std::uint64_t blockSize = 0;
  std::uint64_t version = 0;
  std::uint64_t end = 0;
};

/// Where the verified bytes of one block go, in order. Every failure throws. Destroying it unfinished leaves nothing,
/// except what a later fetch can go on from.
class BlockSink {
 public:
  virtual ~BlockSink() = default;

  /// What an earlier fetch has left. Asked once, first; writing goes on from there unless `start` is called.
  virtual FetchedPart recover() { return {}; }
  /// Begins a version of the block, dropping any other.
  virtual void start(std::uint64_t size, std::uint64_t version) = 0;
  /// `checksums` are those of `bytes`, or empty if the peer has none.
  virtual void write(std::string_view bytes, std::span<const std::uint32_t> checksums) = 0;
  /// The bytes, if they are delivered as a Buffer.
  virtual Buffer finish() = 0;
  /// No later fetch should go on from this one.
  virtual void discard() {}
};

std::unique_ptr<BlockSink> memorySink(BufferPool pool);
/// A file without a name, which goes when its Buffer does.
std::unique_ptr<BlockSink> temporaryFileSink(const std::filesystem::path& directory);
std::unique_ptr<BlockSink> descriptorSink(Descriptor output);
/// A file that appears when it is complete; or what `path` names, if that is a pipe or device, for which
/// it waits only while the transfer is `alive`.
std::unique_ptr<BlockSink> namedFileSink(std::filesystem::path path, std::string_view id, const Future<void>& alive);

}  // namespace baton::blocks
