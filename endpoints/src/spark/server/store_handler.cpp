#include "spark/server/store_handler.hpp"

#include "spark/server/reply_queue.hpp"

#include <fmt/format.h>

namespace baton::spark {
namespace {

class StoreHandler final : public RequestHandler {
 public:
  StoreHandler(blocks::BlockServer& server, const Channel& channel)
      : server_(server),
        owner_(channel.caller().address),
        replies_(std::make_shared<ReplyQueue>(channel, server.served())) {}

  void onBytes(const Channel& /*channel*/, Buffer piece, bool last) override {
    if (upload_) append(std::move(piece), last);
  }

  void onClose(const Error& /*reason*/) override {
    if (upload_) server_.discard(std::move(upload_));
    server_.disconnect(owner_);
  }

 private:
  /// A chunk in batch mode. It is the block named for the whole run of partitions, if the store has that, and else
  /// the partitions themselves, which follow it in the stream.
  struct Run {
    ShuffleBlock chunk;
    std::size_t whole = 0;
  };
  using Runs = std::vector<Run>;

  void send(Frame frame) override { replies_->push(std::move(frame)); }

  void onMessage(std::int64_t requestId, BlockMessage message) override {
    if (auto* request = std::get_if<OpenBlocks>(&message)) return open(requestId, std::move(request->blockIds));
    if (const auto* request = std::get_if<FetchShuffleBlocks>(&message)) return openShuffle(requestId, *request);
    auto* upload = std::get_if<UploadBlock>(&message);
    if (upload == nullptr) {
      throw Error(ErrorCode::badMessage, "this block server does not take " + nameOf(message));
    }
    onUploadStream(requestId, {std::move(upload->blockId), upload->metadata}, upload->data.size());
    if (upload_) append(std::move(upload->data), true);
  }

  void openShuffle(std::int64_t requestId, const FetchShuffleBlocks& request) {
    std::vector<std::string> ids;
    Runs runs;
    for (const ShuffleBlock& chunk : chunksOf(request)) {
      orThrow(server_.checkIdCount(ids.size() + chunk.partitions()));
      if (request.batch) runs.push_back({chunk, ids.size()});
      ids.push_back(chunk.id());
      for (std::int32_t reduceId = chunk.reduceId; request.batch && reduceId < chunk.end(); ++reduceId) {
        ids.push_back(ShuffleBlock{chunk.mapId, chunk.shuffleId, reduceId}.id());
      }
    }
    open(requestId, std::move(ids), std::move(runs));
  }

  void open(std::int64_t requestId, std::vector<std::string> ids, Runs runs = {}) {
    const StreamHandle handle{static_cast<std::int64_t>(blocks::randomId() >> 1),
                              static_cast<std::int32_t>(runs.empty() ? ids.size() : runs.size())};
    auto answer = [replies = replies_, requestId, handle, needsAll = runs.empty()](const blocks::BlockStream& stream,
                                                                                   std::span<const std::string> names) {
      for (std::size_t index = 0; needsAll && index < stream.size(); ++index) {
        if (stream[index]) continue;
        replies->push(refusalOf(requestId, stream[index].error().within(blocks::nameOf(names[index]))));
        return false;
      }
      replies->push(responseTo(requestId, encode(handle)));
      return handle.numChunks > 0;
    };
    orThrow(server_.open(owner_, static_cast<std::uint64_t>(handle.streamId), std::move(ids), std::move(answer),
                         runs.empty() ? std::any() : std::move(runs)));
  }

  void onChunkRequest(const ChunkRequest& request) override {
    const auto streamId = static_cast<std::uint64_t>(request.chunk.streamId);
    const auto index = static_cast<std::size_t>(request.chunk.index);
    ChunkReply reply{request, orThrow(server_.findStream(owner_, streamId)), index, index + 1};
    const auto* runs = std::any_cast<Runs>(&reply.stream->layout());
    const std::size_t chunks = runs != nullptr ? runs->size() : reply.stream->size();
    if (runs != nullptr && index < chunks) {
      const Run& run = (*runs)[index];
      const bool joined = !(*reply.stream)[run.whole];
      reply.first = joined ? run.whole + 1 : run.whole;
      reply.end = reply.first + (joined ? run.chunk.partitions() : 1);
      reply.name = run.chunk.id();
    }
    if (chunks - 1 == index) server_.close(owner_, streamId);
    if (index >= chunks) {
      throw Error(ErrorCode::invalidArgument,
                  fmt::format("a stream of {} has no chunk {}", chunks, request.chunk.index));
    }
    replies_->push(std::move(reply));
  }

  void onUploadStream(std::int64_t requestId, UploadBlockStream header, std::uint64_t size) override {
    orThrow(blocks::checkLimits(header.blockId, header.metadata.view()));
    uploadRequest_ = std::make_shared<std::optional<std::int64_t>>(requestId);
    upload_ = server_.beginUpload(std::move(header.blockId), size, {.metadata = std::string(header.metadata.view())});
    if (size == 0) append({}, true);
  }

  void append(Buffer piece, bool last) {
    const auto backlog = static_cast<std::int64_t>(std::max<std::uint64_t>(piece.size(), 4096));
    replies_->addBacklog(backlog);
    // The pieces of one upload complete one at a time, and only the first failure or the last success is told.
    auto written = [replies = replies_, unanswered = uploadRequest_, backlog, last](const Result<void>& outcome) {
      replies->addBacklog(-backlog);
      if (!*unanswered || (outcome && !last)) return;
      const std::int64_t requestId = *std::exchange(*unanswered, std::nullopt);
      replies->push(outcome ? responseTo(requestId) : refusalOf(requestId, outcome.error()));
    };
    upload_->append(std::move(piece), last, std::move(written));
    if (last) upload_.reset();
  }

  blocks::BlockServer& server_;
  const RpcAddress owner_;
  const std::shared_ptr<ReplyQueue> replies_;
  std::shared_ptr<blocks::IncomingBlock> upload_;
  std::shared_ptr<std::optional<std::int64_t>> uploadRequest_;
};

}  // namespace

std::unique_ptr<ChannelHandler> serveStore(blocks::BlockServer& server, const Channel& channel) {
  return std::make_unique<StoreHandler>(server, channel);
}

}  // namespace baton::spark
