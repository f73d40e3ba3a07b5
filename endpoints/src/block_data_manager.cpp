#include <baton/endpoints/block_data_manager.hpp>

#include "block_rules.hpp"

namespace baton {
namespace {

class BufferBlock final : public Block {
 public:
  BufferBlock(Buffer bytes, std::uint64_t version) : bytes_(std::move(bytes)), version_(version) {}

  [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
  [[nodiscard]] std::uint64_t version() const override { return version_; }
  [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size) const override {
    blocks::requireUnchanged(bytes_);
    return bytes_.slice(offset, size);
  }

 private:
  Buffer bytes_;
  std::uint64_t version_;
};

Error notOffered(std::string_view action) {
  return {ErrorCode::invalidArgument, "this store does not " + std::string(action) + " blocks"};
}

Buffer readVerified(const Block& block) {
  const BufferPool pool;
  Buffer bytes = blocks::readRange(block, 0, block.size());
  // A small block may share its file with others, so that the file changes although the block does not.
  if (bytes.size() <= blocks::kPieceSize) bytes = blocks::loadRange(bytes, 0, bytes.size(), pool);
  blocks::verifyRange(block, 0, bytes, pool);
  return bytes;
}

}  // namespace

std::string_view toString(StorageLevel level) {
  switch (level) {
    case StorageLevel::memory: return "memory";
    case StorageLevel::disk: return "disk";
    case StorageLevel::memoryAndDisk: return "memory-and-disk";
  }
  return "unknown";
}

std::shared_ptr<const Block> Block::of(Buffer bytes, std::uint64_t version) {
  return std::make_shared<BufferBlock>(std::move(bytes), version);
}

void BlockWriter::commitThen(Checksums checksums, Function<void(Result<void>)> done) {
  Result<void> outcome;
  try {
    commit(std::move(checksums));
  } catch (...) {
    outcome = failure(currentError(ErrorCode::remote));
  }
  done(std::move(outcome));
}

std::unique_ptr<BlockWriter> BlockDataManager::createBlock(std::string_view /*id*/,
                                                           std::optional<std::uint64_t> /*size*/,
                                                           const PutOptions& /*options*/) {
  throw notOffered("take");
}

bool BlockDataManager::removeBlock(std::string_view /*id*/) { throw notOffered("remove"); }

std::vector<Result<bool>> BlockDataManager::removeBlocks(std::span<const std::string> ids) {
  std::vector<Result<bool>> outcomes;
  for (const std::string& id : ids) {
    try {
      outcomes.emplace_back(removeBlock(id));
    } catch (...) {
      outcomes.emplace_back(failure(currentError(ErrorCode::remote)));
    }
  }
  return outcomes;
}

std::vector<BlockInfo> BlockDataManager::listBlocks(std::string_view /*prefix*/, std::string_view /*after*/,
                                                    std::size_t /*limit*/) {
  throw notOffered("list its");
}

void BlockDataManager::put(std::string_view id, const Buffer& bytes, const PutOptions& options) try {
  orThrow(blocks::checkLimits(id, options.metadata));
  const std::unique_ptr<BlockWriter> writer = createBlock(id, bytes.size(), options);
  const BufferPool pool;
  Checksums checksums;
  // Memory goes in whole, so that a store can keep it without a copy.
  const std::uint64_t step = bytes.file() != nullptr ? blocks::kPieceSize : bytes.size();
  for (std::uint64_t at = 0; at < bytes.size(); at += step) {
    Buffer piece = blocks::loadRange(bytes, at, std::min(step, bytes.size() - at), pool);
    extendChecksums(checksums, at, piece.view());
    writer->append(std::move(piece));
  }
  blocks::requireUnchanged(bytes);
  writer->commit(std::move(checksums));
} catch (const Error& error) {
  throw error.within("put " + blocks::nameOf(id));
}

Buffer BlockDataManager::get(std::string_view id) {
  const std::shared_ptr<const Block> block = openBlock(id);
  if (block == nullptr) throw blocks::noSuchBlock().within("get " + blocks::nameOf(id));
  Result<Buffer> bytes;
  try {
    bytes = readVerified(*block);
  } catch (...) {
    bytes = failure(currentError(ErrorCode::io).within("get " + blocks::nameOf(id)));
  }
  block->release();
  return orThrow(std::move(bytes));
}

std::vector<BlockInfo> BlockDataManager::list(std::string_view prefix) {
  constexpr std::size_t kPage = 1024;
  std::vector<BlockInfo> all;
  while (true) {
    std::vector<BlockInfo> page = listBlocks(prefix, all.empty() ? std::string_view() : all.back().id, kPage);
    all.insert(all.end(), std::move_iterator(page.begin()), std::move_iterator(page.end()));
    if (page.size() < kPage) return all;
  }
}

}  // namespace baton
