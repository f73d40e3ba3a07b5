#pragma once

#include <baton/endpoints/block_data_manager.hpp>

/// What BlockTransferService says to a BlockTransferEndpoint. Programs use the service; these are the protocol.
namespace baton::blocks {

/// An Error that concerns one block and spares the others in its message.
struct Refusal {
  ErrorCode code = ErrorCode::remote;
  std::string message{};
};

/// Whole chunks of one of a stream's blocks.
struct Range {
  std::uint32_t index = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  friend bool operator==(const Range&, const Range&) = default;
};

/// The answer for one Range.
struct ServedRange {
  Range range{};
  std::optional<Refusal> refusal{};
  Buffer bytes{};
  Checksums checksums{};
};

/// The version of a block that a stream has pinned.
struct OpenedBlock {
  std::optional<Refusal> refusal{};
  std::uint64_t size = 0;
  std::uint64_t version = 0;
  std::string metadata{};
  std::uint32_t seal = 0;  ///< `sealOf` it, since the chunks' checksums cover only the bytes.
};

/// The answer to OpenBlocks.
struct StreamHandle {
  std::vector<OpenedBlock> blocks{};
  /// The first blocks, whole, so far as they fit `includeBytes`. If none is left to fetch, the stream has ended.
  std::vector<ServedRange> included{};
};

/// Pins the current versions of some blocks until the stream ends.
struct OpenBlocks {
  using Reply = StreamHandle;
  /// Random, and chosen by the client so that it can close a stream whose opening it never heard of.
  std::uint64_t streamId = 0;
  std::vector<std::string> ids{};
  std::uint64_t includeBytes = 0;
  bool withMetadata = false;
};

/// Reads from an open stream and renews its lease. Fails with `disconnected` if the stream has ended.
struct FetchRanges {
  using Reply = std::vector<ServedRange>;
  std::uint64_t streamId = 0;
  std::vector<Range> ranges{};
  bool last = false;  ///< Ends the stream.
};

/// Ends a stream, or forgets an upload.
struct CloseStream {
  using Reply = void;
  std::uint64_t streamId = 0;
};

/// A whole block, or the next chunks of one. A piece that has arrived before is acknowledged again. After a piece has
/// failed with `corrupt` or `disconnected` the upload can go on from it; a Refusal ends the upload.
struct UploadBlock {
  using Reply = std::optional<Refusal>;
  std::uint64_t streamId = 0;  ///< Random, and the same for every piece, whatever connection it takes.
  std::string id{};            ///< This and the next two count only at offset 0.
  std::optional<std::uint64_t> size{};
  PutOptions options = PutOptions();
  std::uint64_t offset = 0;
  Buffer bytes{};
  Checksums checksums{};
  bool last = false;       ///< Its answer means that the block is stored.
  std::uint32_t seal = 0;  ///< `sealOf` it.
};

/// One page of a listing, in the order of the ids' bytes. The listing ends with an empty page.
struct ListBlocks {
  using Reply = std::vector<BlockInfo>;
  std::string prefix{};
  std::string after{};
};

/// Removes blocks. One that is not there is refused with `notFound`.
struct RemoveBlocks {
  using Reply = std::vector<std::optional<Refusal>>;
  std::vector<std::string> ids{};
};

/// The CRC32C of a block's id and description.
std::uint32_t sealOf(std::string_view id, const OpenedBlock& block);
/// The CRC32C of all that a piece says but its bytes.
std::uint32_t sealOf(const UploadBlock& piece);

}  // namespace baton::blocks
