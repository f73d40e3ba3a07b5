#include <baton/endpoints/block_messages.hpp>
#include <baton/endpoints/block_transfer_endpoint.hpp>

#include "server/block_server.hpp"
#include "spark/server/store_handler.hpp"

#include <fmt/format.h>

// Baton's dialect of the block protocol, translated into calls of the BlockServer.
namespace baton {
namespace blocks {
namespace {

constexpr std::uint64_t kLargestReply = 16 << 20;
constexpr std::size_t kListingPage = 2048;

template <class M>
using CallFor = RpcCallContext<typename M::Reply>;

const RpcAddress& ownerOf(const CallInfo& call) { return call.caller().peer; }

Refusal toRefusal(const Error& error) { return {error.code(), error.what()}; }

ServedRange serve(const BlockStream& stream, const Range& range) {
  auto read = stream.read(range.index, range.offset, range.size);
  if (!read) return {range, toRefusal(read.error())};
  return {range, std::nullopt, std::move(read->bytes), std::move(read->checksums)};
}

OpenedBlock describe(std::string_view id, const Result<std::shared_ptr<const Block>>& pinned, bool withMetadata) {
  if (!pinned) return {toRefusal(pinned.error())};
  const Block& block = **pinned;
  OpenedBlock opened{std::nullopt, block.size(), block.version(), std::string(withMetadata ? block.metadata() : "")};
  opened.seal = sealOf(id, opened);
  return opened;
}

void handle(BlockServer& server, OpenBlocks request, const CallFor<OpenBlocks>& call) {
  auto answer = [call, budget = std::min(request.includeBytes, kLargestReply), withMetadata = request.withMetadata](
                    const BlockStream& stream, std::span<const std::string> ids) {
    StreamHandle handle;
    handle.blocks.reserve(ids.size());
    std::uint64_t room = budget;
    bool staysOpen = false;
    for (std::uint32_t index = 0; index < ids.size(); ++index) {
      const OpenedBlock& block = handle.blocks.emplace_back(describe(ids[index], stream[index], withMetadata));
      if (block.refusal) continue;
      staysOpen = staysOpen || budget == 0 || block.size > room;
      if (staysOpen) continue;
      room -= block.size;
      handle.included.push_back(serve(stream, {index, 0, block.size}));
    }
    call.reply(std::move(handle));
    return staysOpen;
  };
  const auto opened = server.open(ownerOf(call), request.streamId, std::move(request.ids), std::move(answer));
  if (!opened) call.sendFailure(opened.error());
}

Result<void> checkReplySize(std::span<const Range> ranges) {
  std::uint64_t room = kLargestReply;
  for (const Range& range : ranges) {
    if (range.size > room) {
      return failure(ErrorCode::tooLarge, fmt::format("one message may fetch at most {} bytes", kLargestReply));
    }
    room -= range.size;
  }
  return {};
}

void handle(BlockServer& server, FetchRanges request, const CallFor<FetchRanges>& call) {
  auto stream =
      server.checkIdCount(request.ranges.size()).and_then([&] { return checkReplySize(request.ranges); }).and_then([&] {
        return server.findStream(ownerOf(call), request.streamId);
      });
  if (!stream) {
    call.sendFailure(stream.error());
    return;
  }
  if (request.last) server.close(ownerOf(call), request.streamId);
  const ServedStore& served = *server.served();
  served.run(served.readsAtOnce, [call, stream = std::move(*stream), ranges = std::move(request.ranges)]() mutable {
    FetchRanges::Reply reply;
    reply.reserve(ranges.size());
    for (const Range& range : ranges) reply.push_back(serve(*stream, range));
    stream.reset();  // A peer that has had its last bytes finds the blocks released.
    call.reply(std::move(reply));
  });
}

Result<void> checkIntact(const UploadBlock& piece) {
  const std::uint64_t size = piece.bytes.size();
  if (piece.seal != sealOf(piece) || piece.checksums.size() != chunkCount(size) ||
      intactBytes(piece.bytes.view(), piece.checksums) != size) {
    return failure(ErrorCode::corrupt,
                   fmt::format("the piece at offset {} does not match its checksums", piece.offset));
  }
  if (piece.last || size % kChunkSize == 0) return {};
  return failure(ErrorCode::invalidArgument, "only an upload's last piece may end within a chunk");
}

Result<std::shared_ptr<IncomingBlock>> uploadFor(BlockServer& server, UploadBlock& piece, const RpcAddress& owner) {
  if (auto kept = server.findUpload(owner, piece.streamId)) return kept;
  if (piece.offset != 0) return nullptr;
  auto upload = server.beginUpload(std::move(piece.id), piece.size, std::move(piece.options));
  if (piece.last) return upload;  // Sent again, it would find the same content.
  return server.keepUpload(owner, piece.streamId, upload).map([&] { return upload; });
}

void handle(BlockServer& server, UploadBlock piece, const CallFor<UploadBlock>& call) {
  const auto found = checkIntact(piece).and_then([&] { return uploadFor(server, piece, ownerOf(call)); });
  if (!found) {
    const Error& error = found.error();
    error.code() == ErrorCode::corrupt ? call.sendFailure(error) : call.reply(toRefusal(error));
    return;
  }
  if (*found == nullptr) {
    call.reply(Refusal{ErrorCode::disconnected,
                       "the peer has lost the start of the upload: it restarted, or waited "
                       "too long (BlockServerLimits::resumeWindow and lease)"});
    return;
  }
  IncomingBlock& upload = **found;
  const auto acknowledge = [call](const Result<void>& outcome) {
    call.reply(outcome ? std::nullopt : std::optional(toRefusal(outcome.error())));
  };
  if (piece.offset > upload.received()) {
    call.sendFailure(Error(ErrorCode::disconnected, "an earlier piece of the upload has not arrived"));
  } else if (piece.offset < upload.received() || upload.complete()) {
    upload.confirm(acknowledge);
  } else {
    upload.append(std::move(piece.bytes), piece.checksums, piece.last, acknowledge);
  }
}

/// Answers with what `work(store)` returns or throws on the pool.
template <class Reply, class Work>
void answerFromStore(const BlockServer& server, const RpcCallContext<Reply>& call, Work work) {
  server.served()->run(false, [call, served = server.served(), work = std::move(work)] {
    try {
      call.reply(work(*served->store));
    } catch (...) {
      call.sendFailure(currentError(ErrorCode::remote));
    }
  });
}

void handle(BlockServer& server, ListBlocks request, const CallFor<ListBlocks>& call) {
  answerFromStore(server, call, [request = std::move(request)](BlockDataManager& store) {
    std::vector<BlockInfo> page = store.listBlocks(request.prefix, request.after, kListingPage);
    std::size_t kept = 0;
    for (std::uint64_t bytes = 0; kept < page.size() && bytes < kLargestReply; ++kept)
      bytes += page[kept].metadata.size();
    page.resize(kept);
    return page;
  });
}

void handle(BlockServer& server, RemoveBlocks request, const CallFor<RemoveBlocks>& call) {
  if (const auto allowed = server.checkIdCount(request.ids.size()); !allowed) {
    call.sendFailure(allowed.error());
    return;
  }
  answerFromStore(server, call, [ids = std::move(request.ids)](BlockDataManager& store) {
    const std::vector<Result<bool>> outcomes = store.removeBlocks(ids);
    RemoveBlocks::Reply reply(ids.size());
    for (std::size_t index = 0; index < ids.size(); ++index) {
      const Result<bool>& removed = outcomes.at(index);
      if (!removed.value_or(false)) reply[index] = toRefusal(removed ? noSuchBlock() : removed.error());
    }
    return reply;
  });
}

template <class M>
auto handlerFor(BlockServer& server) {
  return [&server](M message, CallFor<M> call) { handle(server, std::move(message), call); };
}

}  // namespace
}  // namespace blocks

BlockTransferEndpoint::BlockTransferEndpoint(std::shared_ptr<BlockDataManager> store, const BlockServerLimits& limits)
    : server_(std::make_unique<blocks::BlockServer>(*this, std::move(store), limits)) {
  receiveAndReply(blocks::handlerFor<blocks::OpenBlocks>(*server_));
  receiveAndReply(blocks::handlerFor<blocks::FetchRanges>(*server_));
  receiveAndReply(blocks::handlerFor<blocks::UploadBlock>(*server_));
  receiveAndReply(blocks::handlerFor<blocks::ListBlocks>(*server_));
  receiveAndReply(blocks::handlerFor<blocks::RemoveBlocks>(*server_));
  receiveAndReply([this](blocks::CloseStream close, RpcCallContext<void> call) {
    server_->close(blocks::ownerOf(call), close.streamId);
    call.reply();
  });
  receiveChannels([this](const Channel& channel) { return spark::serveStore(*server_, channel); });
}

BlockTransferEndpoint::~BlockTransferEndpoint() = default;

void BlockTransferEndpoint::onStart() { server_->start(); }

void BlockTransferEndpoint::onStop() { server_->stop(); }

void BlockTransferEndpoint::onDisconnected(const RpcAddress& peer) { server_->disconnect(peer); }

}  // namespace baton
