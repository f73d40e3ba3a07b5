#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/endpoints/block_data_manager.hpp>

// What stores, the server and the client must agree on.
namespace baton::blocks {

/// A large block is read, written and sent this much at a time.
inline constexpr std::uint64_t kPieceSize = 16 * kChunkSize;

/// Takes an outcome, once.
template <class T>
using Completion = Function<void(Result<T>)>;

/// `block "id"`, for errors.
std::string nameOf(std::string_view id);

/// The failure to find a block.
Error noSuchBlock();

/// Fails unless the id and the metadata are within their limits.
Result<void> checkLimits(std::string_view id, std::string_view metadata = {});

/// Throws if `source` is a file that has been written to since it was opened.
void requireUnchanged(const Buffer& source);

/// A part of `bytes` in memory, or throws.
Buffer loadRange(const Buffer& bytes, std::uint64_t offset, std::uint64_t size, const BufferPool& pool);

/// `block.read`, which must give as many bytes as were asked for.
Buffer readRange(const Block& block, std::uint64_t offset, std::uint64_t size);

/// The stored checksums of a range that starts at a chunk. None if the block has none.
std::span<const std::uint32_t> storedChecksums(const Block& block, std::uint64_t offset, std::uint64_t size);

/// Throws `corrupt` unless `bytes`, which were read from `offset`, match the block's checksums.
void verifyRange(const Block& block, std::uint64_t offset, const Buffer& bytes, const BufferPool& pool);

/// A number that nobody can guess, and that is not 0.
std::uint64_t randomId();

}  // namespace baton::blocks
