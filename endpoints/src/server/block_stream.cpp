#include "server/block_stream.hpp"

#include <fmt/format.h>

namespace baton::blocks {

BlockStream::~BlockStream() {
  for (const auto& block : blocks_) {
    try {
      if (block) (*block)->release();
    } catch (...) {
      served_->env->config().logger.write(LogLevel::warning,
                                          currentError(ErrorCode::remote).within("release a block").what());
    }
  }
}

void BlockStream::pin(std::span<const std::string> ids) {
  blocks_.reserve(ids.size());
  for (const std::string& id : ids) {
    try {
      orThrow(checkLimits(id));
      if (auto block = served_->store->openBlock(id)) {
        blocks_.emplace_back(std::move(block));
      } else {
        blocks_.emplace_back(failure(noSuchBlock()));
      }
    } catch (...) {
      blocks_.emplace_back(failure(currentError(ErrorCode::remote)));
    }
  }
  pinned_.store(true, std::memory_order_release);
}

const Block& BlockStream::blockFor(std::size_t index, std::uint64_t offset, std::uint64_t size) const {
  if (index >= blocks_.size()) {
    throw Error(ErrorCode::invalidArgument,
                fmt::format("a stream of {} blocks has no block {}", blocks_.size(), index));
  }
  if (!blocks_[index]) throw Error(blocks_[index].error());
  const Block& block = **blocks_[index];
  const std::uint64_t total = block.size();
  const auto atChunk = [total](std::uint64_t position) { return position % kChunkSize == 0 || position == total; };
  if (offset > total || size > total - offset || !atChunk(offset) || !atChunk(offset + size)) {
    throw Error(ErrorCode::invalidArgument,
                fmt::format("{} bytes at offset {} are not whole chunks of a block of {}", size, offset, total));
  }
  served_->bytesServed.fetch_add(static_cast<std::int64_t>(size), std::memory_order_relaxed);
  return block;
}

Result<CheckedBytes> BlockStream::read(std::size_t index, std::uint64_t offset, std::uint64_t size) const try {
  const Block& block = blockFor(index, offset, size);
  const auto stored = storedChecksums(block, offset, size);
  CheckedBytes checked{readRange(block, offset, size), {stored.begin(), stored.end()}};
  if (stored.empty()) {
    checked.bytes = loadRange(checked.bytes, 0, size, served_->env->buffers());
    extendChecksums(checked.checksums, 0, checked.bytes.view());
  }
  return checked;
} catch (...) {
  return failure(currentError(ErrorCode::remote));
}

Result<Buffer> BlockStream::readVerified(std::size_t index, std::uint64_t offset, std::uint64_t size) const try {
  const Block& block = blockFor(index, offset, size);
  Buffer bytes = readRange(block, offset, size);
  verifyRange(block, offset, bytes, served_->env->buffers());
  return bytes;
} catch (...) {
  return failure(currentError(ErrorCode::remote));
}

}  // namespace baton::blocks
