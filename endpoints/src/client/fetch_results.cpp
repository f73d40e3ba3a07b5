#include "client/fetch_results.hpp"

#include <fmt/format.h>

namespace baton::blocks {
namespace {

/// Harm in transit hardly strikes one chunk three times running.
constexpr unsigned kMismatchesOfDamage = 3;

/// Whether a later fetch might get further.
bool isInterruption(ErrorCode code) {
  using enum ErrorCode;
  return code != notFound && code != corrupt && code != io && code != invalidArgument && code != remote;
}

}  // namespace

FetchResults::FetchResults(ClientContext& context, FetchTarget target, const std::atomic<bool>& muted)
    : context_(context), target_(std::move(target)), muted_(muted), blocks_(size()), remaining_(size()) {}

FetchResults::Assembly& FetchResults::assemblyOf(std::size_t index) {
  std::unique_ptr<Assembly>& assembly = blocks_[index].assembly;
  if (assembly == nullptr) assembly = std::make_unique<Assembly>();
  return *assembly;
}

Result<WantedBlock> FetchResults::want(std::size_t index, const Future<void>& alive) try {
  WantedBlock wanted{.id = target_.ids[index],
                     .begin = target_.begin,
                     .end = target_.end,
                     .withMetadata = static_cast<bool>(options().onMetadata)};
  if (target_.makeSink && assemblyOf(index).sink == nullptr) {
    Assembly& assembly = assemblyOf(index);
    assembly.sink = target_.makeSink(index, wanted.id, alive);
    assembly.part = assembly.sink->recover();
  }
  if (const auto& assembly = blocks_[index].assembly; assembly != nullptr && assembly->part.end > target_.begin) {
    wanted.version = assembly->part.version;
    wanted.resumeAt = assembly->part.end;
  }
  return wanted;
} catch (...) {
  return failure(currentError(ErrorCode::io));
}

FetchResults::Effect FetchResults::accept(std::size_t index, BlockPiece& piece, const RpcAddress& peer) {
  const std::uint64_t end = target_.end == kBlockEnd ? piece.blockSize : target_.end;
  if (end > piece.blockSize) {
    const std::string text = fmt::format("the range ends at {}, but the block has {} bytes", end, piece.blockSize);
    fail(index, Error(ErrorCode::invalidArgument, text), &peer);
    return Effect::completed;
  }
  const std::uint64_t size = piece.bytes.size();
  const std::uint64_t intact = piece.checksums ? intactBytes(piece.bytes.view(), *piece.checksums) : size;
  const std::uint64_t intactEnd = std::min(piece.offset + intact, end);

  const bool whole = piece.offset <= target_.begin && intactEnd == end;
  if (whole && blocks_[index].assembly == nullptr && gathersInMemory(end - target_.begin)) {
    done_ += end - target_.begin;
    total_ += end - target_.begin;
    Buffer bytes = end - target_.begin == size ? std::move(piece.bytes)
                                               : piece.bytes.slice(target_.begin - piece.offset, end - target_.begin);
    deliver(index, std::move(bytes), piece.metadata);
    return Effect::completed;
  }

  Assembly& assembly = assemblyOf(index);
  Result<std::optional<Buffer>> gathered;
  try {
    if (!std::exchange(assembly.begun, true)) beginVersion(assembly, piece, end);
    gathered = gather(assembly, piece, intactEnd, end);
  } catch (...) {
    gathered = failure(currentError(ErrorCode::io));
  }
  if (!gathered) {
    fail(index, gathered.error(), &peer);
  } else if (*gathered) {
    deliver(index, std::move(**gathered), piece.metadata);
  } else if (intact == size && piece.offset <= assembly.part.end) {
    return Effect::advanced;
  } else {
    if (piece.offset > assembly.part.end) assembly.part.version = 0;
    ++assembly.mismatches;
    ++context_.checksumFailures;
    return Effect::mismatched;
  }
  return Effect::completed;
}

void FetchResults::beginVersion(Assembly& assembly, const BlockPiece& piece, std::uint64_t end) {
  const std::uint64_t size = end - target_.begin;
  if (gathersInMemory(size)) assembly.share = context_.budget->take(size);
  const FetchedPart& part = assembly.part;
  if (piece.version != 0 && piece.version == part.version && piece.blockSize == part.blockSize) return;
  if (gathersInMemory(size)) {
    assembly.sink = memorySink(context_.env->buffers());
  } else if (!target_.makeSink) {
    assembly.sink = temporaryFileSink(context_.spillDirectory());
    spilled_ = true;
  }
  assembly.sink->start(size, piece.version);
  assembly.part = {piece.blockSize, piece.version, target_.begin};
}

std::optional<Buffer> FetchResults::gather(Assembly& assembly, const BlockPiece& piece, std::uint64_t intactEnd,
                                           std::uint64_t end) {
  std::uint64_t& position = assembly.part.end;
  if (piece.offset <= position && position < intactEnd) {
    const std::uint64_t skipped = position - piece.offset;
    const std::string_view bytes = piece.bytes.view().substr(skipped, intactEnd - position);
    std::span<const std::uint32_t> checksums;
    if (piece.checksums && skipped % kChunkSize == 0) {
      checksums = std::span(*piece.checksums).subspan(skipped / kChunkSize, chunkCount(bytes.size()));
    }
    assembly.sink->write(bytes, checksums);
    position = intactEnd;
    // A try that starts again and fails at the same place has made no progress, and must not go on for ever.
    if (position > assembly.furthest) {
      assembly.furthest = position;
      assembly.mismatches = 0;
      ++reach_;
    }
  }
  count(assembly, position - target_.begin, end - target_.begin);
  if (position < end) return std::nullopt;
  return assembly.sink->finish();
}

void FetchResults::count(Assembly& assembly, std::uint64_t done, std::uint64_t total) {
  done_ += done - std::exchange(assembly.done, done);
  total_ += total - std::exchange(assembly.total, total);
}

std::optional<Error> FetchResults::damage(std::size_t index) const {
  const Assembly& assembly = *blocks_[index].assembly;
  if (assembly.mismatches < kMismatchesOfDamage && assembly.mismatches <= context_.config.maxRetries) return {};
  return Error(ErrorCode::corrupt,
               fmt::format("the chunk at offset {} does not match its checksum, so the peer's copy is corrupt",
                           assembly.part.end / kChunkSize * kChunkSize));
}

void FetchResults::interrupt(std::size_t index) {
  if (const auto& assembly = blocks_[index].assembly) {
    assembly->begun = false;
    assembly->share = {};
  }
}

void FetchResults::failOver(std::size_t index, const Error& error, const RpcAddress& peer) {
  interrupt(index);
  Assembly& assembly = assemblyOf(index);
  assembly.part.version = 0;  // Another peer's versions are its own.
  assembly.furthest = assembly.mismatches = 0;
  assembly.earlierFailures += fmt::format("; before that from {}: {}", peer.toString(), error.what());
  ++context_.failovers;
}

void FetchResults::fail(std::size_t index, const Error& error, const RpcAddress* peer) {
  Assembly& assembly = assemblyOf(index);
  if (assembly.sink != nullptr && !isInterruption(error.code())) assembly.sink->discard();
  count(assembly, 0, 0);
  conclude(index, failure(error.code(), fmt::format("fetch {}{}: {}{}", nameOf(target_.ids[index]),
                                                    peer != nullptr ? " from " + peer->toString() : "", error.what(),
                                                    assembly.earlierFailures)));
}

void FetchResults::deliver(std::size_t index, Buffer bytes, std::string_view metadata) {
  if (options().onMetadata && !muted_) options().onMetadata(target_.ids[index], metadata);
  conclude(index, std::move(bytes));
}

void FetchResults::conclude(std::size_t index, Result<Buffer> outcome) {
  Entry& entry = blocks_[index];
  entry.concluded = true;
  --remaining_;
  ++reach_;
  // The budget covers a block until its callback has returned.
  const Budget::Share share = entry.assembly != nullptr ? std::move(entry.assembly->share) : Budget::Share();
  entry.assembly.reset();
  if (!muted_) target_.onBlock(target_.ids[index], std::move(outcome));
}

void FetchResults::reportProgress() {
  if (!options().onProgress || muted_ || std::exchange(reported_, done_) == done_) return;
  options().onProgress(done_, total_);
}

}  // namespace baton::blocks
