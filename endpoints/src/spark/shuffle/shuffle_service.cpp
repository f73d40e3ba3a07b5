#include <baton/endpoints/spark/shuffle_service.hpp>
#include <baton/rpc/rpc_env.hpp>

#include "spark/shuffle/shuffle_handler.hpp"

namespace baton {

std::shared_ptr<ShuffleFiles> ShuffleServiceEndpoint::open(const ShuffleServiceOptions& options) {
  if (options.sweepInterval == Duration()) {
    throw Error(ErrorCode::invalidArgument, "ShuffleServiceOptions::sweepInterval must be above zero");
  }
  return std::make_shared<ShuffleFiles>(options);
}

ShuffleServiceEndpoint::ShuffleServiceEndpoint(std::shared_ptr<ShuffleFiles> files)
    : RpcEndpoint({.threading = Threading::concurrent}), files_(std::move(files)) {
  if (!files_) throw Error(ErrorCode::invalidArgument, "a ShuffleServiceEndpoint needs what its open() returns");
  receiveChannels([this](const Channel& channel) { return spark::serveShuffle(*this, files_, channel); });
}

void ShuffleServiceEndpoint::onStart() {
  every(files_->sweepInterval, [this] { files_->executors.forgetDeparted(); });
  const spark::ShuffleCounters startingAtZero(rpcEnv());
  const auto publish = [this](const char* name, const char* help, auto read) {
    gauges_.push_back(
        rpcEnv().gauge(name, help, [files = files_, read] { return static_cast<std::int64_t>(read(*files)); }));
  };
  publish("shuffle_executors", "Executors that are registered", [](auto& files) { return files.executors.size(); });
  publish("shuffle_open_streams", "Streams with blocks still to be fetched",
          [](auto& files) { return files.openStreams.load(); });
  publish("shuffle_open_files", "Data files that are kept open",
          [](auto& files) { return files.indexes.dataFiles().size(); });
  publish("shuffle_index_cache_bytes", "Bytes in the cache of index files",
          [](auto& files) { return files.indexes.size(); });
}

}  // namespace baton
