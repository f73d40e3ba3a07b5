#include "spark/shuffle/shuffle_handler.hpp"

#include <baton/base/text.hpp>
#include <baton/rpc/rpc_env.hpp>

#include "block_rules.hpp"
#include "spark/server/request_handler.hpp"
#include "spark/shuffle/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace baton::spark {
namespace {

/// A chunk below this size is copied: many then leave in one system call, and none holds a file open while it waits.
constexpr std::uint64_t kSmallestFileChunk = 64 << 10;
constexpr std::size_t kSlabSize = 2 * kSmallestFileChunk;
constexpr std::chrono::seconds kDataFileLife(2);
constexpr std::size_t kMostStreams = 65536;
constexpr std::size_t kMostOpenChunks = 2 * kMaxElements;

/// Shuffle blocks or RDD blocks. Nothing is opened until it is asked for, so a stream holds no file.
struct ShuffleStream {
  [[nodiscard]] std::size_t size() const { return shuffleBlocks.size() + rddBlocks.size(); }

  std::shared_ptr<const RegisteredExecutor> executor;
  std::vector<ShuffleBlock> shuffleBlocks{};
  std::vector<std::string> rddBlocks{};
  TimePoint opened = std::chrono::steady_clock::now();
};

class ShuffleHandler final : public RequestHandler {
 public:
  ShuffleHandler(RpcEndpoint& endpoint, std::shared_ptr<ShuffleFiles> files, const Channel& channel)
      : endpoint_(endpoint),
        env_(endpoint.rpcEnv()),
        files_(std::move(files)),
        channel_(channel),
        provenAppId_(channel.caller().sparkAppId),
        counters_(env_) {}
  ShuffleHandler(const ShuffleHandler&) = delete;
  ShuffleHandler& operator=(const ShuffleHandler&) = delete;
  ~ShuffleHandler() override { files_->openStreams -= static_cast<std::int64_t>(streams_.size()); }

  void onBytes(const Channel& /*channel*/, Buffer /*piece*/, bool /*last*/) override {}
  void onClose(const Error& /*reason*/) override {}

 private:
  void send(Frame frame) override {
    channel_.write(frame);
    closeDataFilesSoon();
  }

  void onUploadStream(std::int64_t /*requestId*/, UploadBlockStream header, std::uint64_t /*size*/) override {
    answer(header);
  }

  void closeDataFilesSoon() {
    if (!files_->indexes.dataFiles().takeDutyToClose()) return;
    endpoint_.after(kDataFileLife, [files = files_] { files->indexes.dataFiles().close(); });
  }

  void onMessage(std::int64_t requestId, BlockMessage message) override {
    const auto answerIfAllowed = [this](auto& request) {
      if constexpr (requires { request.appId; }) {
        if (!provenAppId_.empty() && request.appId != provenAppId_) {
          throw Error(ErrorCode::unauthenticated,
                      "this connection may act only for application " + inQuotes(provenAppId_));
        }
      }
      return answer(request);
    };
    send(responseTo(requestId, std::visit(answerIfAllowed, message)));
  }

  template <class Other>
  Buffer answer(Other& request) {
    throw Error(ErrorCode::badMessage, "a shuffle service does not take " + nameOf(std::move(request)));
  }

  Buffer answer(RegisterExecutor& request) {
    const std::string name = nameOfExecutor(request.appId, request.execId);
    try {
      files_->executors.add(std::move(request), !provenAppId_.empty());
    } catch (const Error& error) {
      env_.config().logger.write(LogLevel::warning, error.within("register " + name).what());
      throw;
    }
    env_.config().logger.write(LogLevel::info, "registered " + name);
    return {};
  }

  Buffer answer(FetchShuffleBlocks& request) {
    return open({files_->executors.find(request.appId, request.execId), chunksOf(request)});
  }

  Buffer answer(OpenBlocks& request) {
    ShuffleStream stream{files_->executors.find(request.appId, request.execId)};
    for (std::string& id : request.blockIds) {
      if (const auto block = ShuffleBlock::parse(id); block && stream.rddBlocks.empty()) {
        stream.shuffleBlocks.push_back(*block);
      } else if (isRddBlock(id) && stream.shuffleBlocks.empty()) {
        stream.rddBlocks.push_back(std::move(id));
      } else {
        throw Error(ErrorCode::invalidArgument,
                    "a shuffle service opens either shuffle blocks or RDD blocks, and so not " + blocks::nameOf(id));
      }
    }
    return open(std::move(stream));
  }

  Buffer answer(RemoveBlocks& request) {
    const auto executor = files_->executors.find(request.appId, request.execId);
    // One bad name refuses them all before any is removed.
    for (const std::string& name : request.blockIds) std::ignore = executor->pathOf(name);
    BlocksRemoved reply;
    for (const std::string& name : request.blockIds) reply.numRemoved += removeConfined(executor->pathOf(name)) ? 1 : 0;
    return encode(reply);
  }

  Buffer answer(GetLocalDirsForExecutors& request) {
    std::ranges::sort(request.execIds);
    request.execIds.erase(std::unique(request.execIds.begin(), request.execIds.end()), request.execIds.end());
    LocalDirsForExecutors reply{std::move(request.execIds)};
    for (const std::string& execId : reply.execIds) {
      const auto executor = files_->executors.find(request.appId, execId);
      const std::vector<std::string>& dirs = executor->registration.localDirs;
      reply.dirCounts.push_back(static_cast<std::int32_t>(dirs.size()));
      reply.dirs.insert(reply.dirs.end(), dirs.begin(), dirs.end());
    }
    return encode(std::move(reply));
  }

  Buffer answer(DiagnoseCorruption& request) {
    const auto executor = files_->executors.find(request.appId, request.execId);
    return encode(CorruptionCause{diagnose(request, *executor, files_->indexes)});
  }

  Buffer open(ShuffleStream stream) {
    if (streams_.size() >= kMostStreams || openChunks_ + stream.size() > kMostOpenChunks) {
      throw Error(ErrorCode::overloaded, fmt::format("one connection may have {} streams open, with {} blocks in all",
                                                     kMostStreams, kMostOpenChunks));
    }
    const StreamHandle handle{++lastStreamId_, static_cast<std::int32_t>(stream.size())};
    if (handle.numChunks > 0) {
      openChunks_ += stream.size();
      streams_.emplace(handle.streamId, std::move(stream));
      ++files_->openStreams;
    }
    return encode(handle);
  }

  void onChunkRequest(const ChunkRequest& request) override {
    const auto found = streams_.find(request.chunk.streamId);
    const auto index = static_cast<std::size_t>(request.chunk.index);
    if (found == streams_.end() || index >= found->second.size()) {
      throw Error(ErrorCode::invalidArgument, fmt::format("this connection has no open stream {} with a chunk {}",
                                                          request.chunk.streamId, request.chunk.index));
    }
    const ShuffleStream& stream = found->second;
    try {
      sendChunk(request, stream, index);
    } catch (const Error& error) {
      fail(request,
           error.within(stream.rddBlocks.empty() ? stream.shuffleBlocks[index].id() : stream.rddBlocks[index]));
    }
    if (index + 1 < stream.size()) return;
    openChunks_ -= stream.size();
    streams_.erase(found);
    if (streams_.empty()) slab_.reset();
    --files_->openStreams;
  }

  void sendChunk(const ChunkRequest& request, const ShuffleStream& stream, std::size_t index) {
    Buffer bytes;
    if (stream.rddBlocks.empty()) {
      bytes = files_->indexes.find(*stream.executor, stream.shuffleBlocks[index], stream.opened);
    } else {
      const auto file = openConfined(stream.executor->pathOf(stream.rddBlocks[index]));
      bytes = Buffer::fromFile(file, 0, file->size());
    }
    request.checkSize(bytes.size());
    if (bytes.size() < kSmallestFileChunk) bytes = load(bytes);
    channel_.write(request.success(bytes.size(), bytes), request.streamed ? bytes : Buffer());
    closeDataFilesSoon();
    counters_.bytesServed.fetch_add(static_cast<std::int64_t>(bytes.size()), std::memory_order_relaxed);
  }

  /// Reads into recycled memory, because fresh pages cost more than the copy.
  Buffer load(const Buffer& range) {
    if (slabRoom_.size() < range.size() || !slab_) {
      slab_ = std::make_shared<MutableBuffer>(env_.buffers().allocate(kSlabSize));
      slabRoom_ = slab_->span();
    }
    const std::span<char> bytes = slabRoom_.first(range.size());
    orThrow(range.copyTo(0, bytes));
    slabRoom_ = slabRoom_.subspan(bytes.size());
    return {slab_, {bytes.data(), bytes.size()}};
  }

  void fail(const ChunkRequest& request, const Error& error) {
    ++counters_.failedChunks;
    env_.config().logger.write(LogLevel::warning, error.what());
    if (error.code() != ErrorCode::overloaded) return send(request.refusal(error));
    files_->indexes.dataFiles().close();
    channel_.close();  // Spark tries again after a lost connection, and never after a refusal.
  }

  RpcEndpoint& endpoint_;
  RpcEnv& env_;
  const std::shared_ptr<ShuffleFiles> files_;
  const Channel channel_;
  const std::string provenAppId_;
  const ShuffleCounters counters_;
  std::unordered_map<std::int64_t, ShuffleStream> streams_;
  std::int64_t lastStreamId_ = 0;
  std::size_t openChunks_ = 0;
  std::shared_ptr<MutableBuffer> slab_;
  std::span<char> slabRoom_;
};

}  // namespace

ShuffleCounters::ShuffleCounters(RpcEnv& env)
    : bytesServed(env.counter("shuffle_served_bytes", "Bytes of shuffle and RDD blocks read for peers")),
      failedChunks(env.counter("shuffle_failed_chunks", "Shuffle and RDD blocks that could not be read")) {}

std::unique_ptr<ChannelHandler> serveShuffle(RpcEndpoint& endpoint, std::shared_ptr<ShuffleFiles> files,
                                             const Channel& channel) {
  return std::make_unique<ShuffleHandler>(endpoint, std::move(files), channel);
}

}  // namespace baton::spark
