// Block transfer between two processes, through BlockTransferService and a BlockManager.
#include "baton/env.hpp"
#include "harness/working_set.hpp"

#include <fcntl.h>

#include <filesystem>

namespace bench {
namespace {

std::string blockId(std::size_t index) { return "block-" + std::to_string(index); }

/// The row's `blocks`, or else as many as fill the working set.
std::size_t blockCount(const Settings& settings) {
  constexpr std::size_t kMostByDefault = 16384;
  return settings.count("blocks",
                        std::clamp<std::size_t>(kWorkingSetBytes / settings.count("size"), 1, kMostByDefault));
}

/// Commits without waiting, so that the blocks share their syncs.
void fill(baton::BlockDataManager& store, const Settings& settings) {
  constexpr std::size_t kPiece = 1 << 20;
  const std::size_t size = settings.count("size");
  Payloads pieces(std::min(size, kPiece), size <= kWorkingSetBytes);  // Or it would be most of the peak memory.
  std::latch committed(static_cast<std::ptrdiff_t>(blockCount(settings)));
  for (std::size_t index = 0; index < blockCount(settings); ++index) {
    const auto writer = store.createBlock(blockId(index), size, {});
    baton::Checksums sums;
    for (std::size_t at = 0; at < size; at += kPiece) {
      const baton::Buffer piece(std::string(pieces.next().substr(0, size - at)));
      baton::extendChecksums(sums, at, piece.view());
      writer->append(piece);
    }
    writer->commitThen(std::move(sums), [&](const baton::Result<void>& done) {
      if (!done) fail(done.error().what());
      committed.count_down();
    });
  }
  committed.wait();
}

void dropFromPageCache(const std::filesystem::path& directory) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file()) posix_fadvise(valueOf(baton::File::open(entry))->fd(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

void serve(const Settings& settings) {
  const baton::BlockManagerConfig config{.directory =
                                             settings.flag("disk") ? settings.text("directory") + "/store" : ""};
  auto store = baton::BlockManager::open(config);
  Figures figures;
  if (settings.text("op") == "fetch") fill(*store, settings);
  if (settings.flag("disk")) {
    store.reset();
    const auto start = Clock::now();
    store = baton::BlockManager::open(config);
    figures["open_seconds"] = secondsSince(start);
    if (settings.flag("cold")) dropFromPageCache(config.directory);
  }
  baton::RpcEnv env(serverConfig(settings));
  env.setupEndpoint<baton::BlockTransferEndpoint>(baton::BlockTransferEndpoint::kName, store);
  serveForever(env, figures);
}

class Client {
 public:
  explicit Client(const Settings& settings)
      : env_(clientConfig(settings)),
        server_(serverAddress(settings)),
        upload_(settings.text("op") == "upload"),
        size_(settings.count("size")),
        batch_(settings.count("batch", 1)),
        ids_(upload_ ? settings.count("blocks", kUploadsHeld) : blockCount(settings)),
        source_(randomBytes(upload_ ? size_ + kWorkingSetBytes : 0)) {
    ping();
  }

  void ping() { env_.ping(server_).get(); }

  /// Starts a transfer, and the next when it ends, until the run is over.
  void keepTransferring(Caller& caller) {
    if (!caller.next(batch_)) return;
    const auto again = [this, &caller](const baton::Result<void>& done) {
      if (!done) fail(done.error().what());
      keepTransferring(caller);
    };
    if (upload_) {
      // No two uploads to one id have the same bytes, which a store could skip.
      const std::size_t number = started_++;
      const baton::Buffer bytes = source_.slice(number * (size_ + 64) % kWorkingSetBytes, size_);
      blocks_.uploadBlock(server_, blockId(number % ids_), bytes, {.replace = true}).onComplete(again);
    } else if (batch_ > 1) {
      fetchMany(batch_).onComplete(again);
    } else {
      blocks_.fetchBlock(server_, nextId()).onComplete([this, &caller](const baton::Result<baton::Buffer>& block) {
        check(block);
        keepTransferring(caller);
      });
    }
  }

  baton::Future<void> fetchMany(std::size_t count) {
    std::vector<std::string> ids(count);
    std::ranges::generate(ids, [this] { return nextId(); });
    return blocks_.fetchBlocks(server_, std::move(ids),
                               [this](std::string_view, const baton::Result<baton::Buffer>& block) { check(block); });
  }

  void fetchToFile(const std::filesystem::path& path) { blocks_.fetchToFile(server_, nextId(), path).get(); }

 private:
  /// Visits every block, in an order that is not the store's.
  std::string nextId() {
    constexpr std::size_t kPrimeStride = 1'000'003;
    return blockId(started_++ * kPrimeStride % ids_);
  }

  void check(const baton::Result<baton::Buffer>& block) const {
    expect(valueOf(block).size() == size_, "a block has the wrong size");
  }

  baton::RpcEnv env_;
  baton::BlockTransferService blocks_{env_};
  baton::RpcAddress server_;
  bool upload_;
  std::size_t size_;
  std::size_t batch_;
  std::size_t ids_;
  baton::Buffer source_;
  std::atomic<std::size_t> started_ = 0;
};

/// With `pings`, the latencies are those of pings made a millisecond apart beside the transfers.
void call(const Settings& settings) {
  Client client(settings);
  Run transfers(settings, settings.count("callers", 1));
  for (Caller& caller : transfers.callers()) client.keepTransferring(caller);
  Figures latencies;
  if (settings.flag("pings")) {
    Run pings(settings.with("pause", 0.001), 1);
    while (pings.callers()[0].next()) client.ping();
    latencies = pings.finish();
  }
  Figures figures = transfers.finish(settings.count("size"));
  for (const char* name : {"p50_us", "p99_us"}) {
    if (latencies.contains(name)) figures[name] = latencies[name];
  }
  print(figures);
}

/// Fetches every block a single time, which keeps a cold store cold; `to_file` takes only the first.
void once(const Settings& settings) {
  Client client(settings);
  const auto server = static_cast<pid_t>(settings.count("server_pid"));
  const std::size_t count = settings.flag("to_file") ? 1 : blockCount(settings);
  const auto start = Clock::now();
  if (settings.flag("to_file")) {
    client.fetchToFile(settings.text("directory") + "/fetched");
  } else {
    client.fetchMany(count).get();
  }
  const double rate = static_cast<double>(count) / secondsSince(start);
  print({{"rate", rate},
         {"bytes_per_second", rate * settings.number("size")},
         {"client_peak_bytes", peakResidentBytes()},
         {"server_peak_bytes", peakResidentBytes(server)}});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::runMode(argc, argv, {{"serve", bench::serve}, {"call", bench::call}, {"once", bench::once}});
}
