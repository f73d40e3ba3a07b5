#pragma once

#include <baton/base/buffer.hpp>
#include <baton/base/function.hpp>
#include <baton/endpoints/checksums.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace baton {

/// An id is any text of 1 to this many bytes.
inline constexpr std::size_t kMaxBlockIdSize = 1024;
/// A block's metadata is at most this many bytes.
inline constexpr std::size_t kMaxBlockMetadataSize = 64 << 10;

/// Where a store keeps a block.
enum class StorageLevel : std::uint8_t {
  memory,         ///< Until the process ends.
  disk,           ///< Survives `kill -9` and power loss once acknowledged.
  memoryAndDisk,  ///< As `disk`, with a copy in memory if the quota has room for one.
};

/// "memory", "disk" or "memory-and-disk".
std::string_view toString(StorageLevel level);

/// How to store a block.
struct PutOptions {
  /// Unset: the store's choice, which is `disk` for a BlockManager with a directory.
  std::optional<StorageLevel> level{};
  /// Whether to take the place of other content of the same id, which otherwise gives `alreadyExists`.
  bool replace = false;
  /// Any bytes, kept with the block.
  std::string metadata{};
};

/// One line of a listing.
struct BlockInfo {
  std::string id{};
  std::uint64_t size = 0;
  StorageLevel level = StorageLevel::memory;
  std::string metadata{};
};

/// How full a store is.
struct StoreUsage {
  std::uint64_t blocks = 0;
  std::uint64_t memoryBytes = 0;
  std::uint64_t diskBytes = 0;
};

/// One version of a block, which stays readable while it is held, whatever happens to its id. Thread-safe.
class Block {
 public:
  /// A block that is just these bytes.
  static std::shared_ptr<const Block> of(Buffer bytes, std::uint64_t version = 0);

  virtual ~Block() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Exactly these bytes, which lie inside the block, or throws. A range of a file is sent without being copied.
  [[nodiscard]] virtual Buffer read(std::uint64_t offset, std::uint64_t size) const = 0;

  /// A number that no other content of this id has had. With 0, an interrupted fetch starts again.
  [[nodiscard]] virtual std::uint64_t version() const { return 0; }
  /// What BlockWriter::commit was given. With none, only the way from `read` to the fetcher is checked.
  [[nodiscard]] virtual std::span<const std::uint32_t> checksums() const { return {}; }
  [[nodiscard]] virtual std::string_view metadata() const { return {}; }
  /// Called once for each BlockDataManager::openBlock, after the last read. What it throws is logged.
  virtual void release() const {}
};

/// A block on its way into a store, used by one thread at a time. Destroying it before `commit` leaves nothing.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  /// Takes the next bytes, which are in memory, or throws.
  virtual void append(Buffer bytes) = 0;
  /// Makes the block visible, and as durable as its level says, or throws. If the id exists and the options do not
  /// say `replace`, the same content succeeds and other content is `alreadyExists`.
  virtual void commit(Checksums checksums) = 0;
  /// As `commit`, but may finish later on any thread, so that many blocks can share a sync without a thread each.
  /// The writer may be destroyed meanwhile.
  virtual void commitThen(Checksums checksums, Function<void(Result<void>)> done);
};

/// The storage behind a BlockTransferEndpoint. Implement `openBlock`, and as many of the others as you offer.
/// Any thread may call any function, several at once. They may block, and they fail by throwing: an Error reaches
/// the peer with its code.
class BlockDataManager {
 public:
  virtual ~BlockDataManager() = default;

  /// The current version of a block, or null if there is none.
  virtual std::shared_ptr<const Block> openBlock(std::string_view id) = 0;
  /// Starts a block whose id and metadata are within their limits. `size` is unset if nobody knows it yet.
  virtual std::unique_ptr<BlockWriter> createBlock(std::string_view id, std::optional<std::uint64_t> size,
                                                   const PutOptions& options);
  /// Removes a block, and says whether there was one.
  virtual bool removeBlock(std::string_view id);
  /// Removes several blocks, which a store may do with one sync.
  virtual std::vector<Result<bool>> removeBlocks(std::span<const std::string> ids);
  /// In the order of their bytes, the first `limit` ids that start with `prefix` and come after `after`.
  virtual std::vector<BlockInfo> listBlocks(std::string_view prefix, std::string_view after, std::size_t limit);
  [[nodiscard]] virtual StoreUsage usage() const { return {}; }

  /// Whether opening and reading never wait. Then they run on the thread that read the request, not on the pool.
  [[nodiscard]] virtual bool readsAtOnce() const { return false; }
  /// The same for creating, appending to and calling `commitThen` on such a block.
  [[nodiscard]] virtual bool writesAtOnce(std::optional<std::uint64_t> /*size*/, const PutOptions& /*options*/) const {
    return false;
  }

  /// Stores a block from within this process, or throws Error. A file is copied, and must not change meanwhile.
  void put(std::string_view id, const Buffer& bytes, const PutOptions& options = {});
  /// A block's bytes, checked against their checksums, or throws Error. A large block on disk stays there.
  [[nodiscard]] Buffer get(std::string_view id);
  /// Every block whose id starts with `prefix`, in order.
  [[nodiscard]] std::vector<BlockInfo> list(std::string_view prefix = {});
  /// The same as `removeBlock`.
  bool remove(std::string_view id) { return removeBlock(id); }
};

}  // namespace baton
