#include <baton/base/text.hpp>

#include "block_client.hpp"
#include "sources.hpp"
#include "subcommands.hpp"
#include "transfer_report.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>

namespace baton::cli {
namespace {

struct PutArguments {
  BlockFlags flags;
  std::string id;
  std::vector<std::string> files;
  UploadOptions options;
};

Future<void> upload(const BlockClient& client, const Source& source, UploadOptions options) {
  if (source.path == "-")
    return client.blocks.uploadFromDescriptor(client.peer, source.id, widened(STDIN_FILENO), std::move(options));
  if (source.size == 0) {
    // A pipe, a device, or a file of /proc, whose size shows only at its end.
    const UniqueFd input(open(source.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (const int error = errno; !input) throw systemError("open " + inQuotes(source.path), error);
    return client.blocks.uploadFromDescriptor(client.peer, source.id, input.get(), std::move(options));
  }
  Buffer bytes = Buffer::fromFile(source.path);
  if (bytes.size() <= kChunkSize) {
    // Read here, a small file does not occupy a thread of the pool.
    Buffer loaded{std::string(bytes.view())};
    if (!bytes.file()->changed()) bytes = std::move(loaded);
  }
  return client.blocks.uploadBlock(client.peer, source.id, bytes, std::move(options));
}

/// Bounds the uploads under way, and with them the open files. There are many so that small blocks share their syncs.
class UploadSlots {
 public:
  static std::size_t neededFor(const Source& source) { return source.size > 0 && source.size <= kChunkSize ? 1 : 32; }

  void take(std::size_t count) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return free_ >= count; });
    free_ -= count;
  }
  void giveBack(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    free_ += count;
    freed_.notify_one();
  }
  void waitForAll() { take(kAll); }

 private:
  static constexpr std::size_t kAll = 1024;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::size_t free_ = kAll;
};

int put(const PutArguments& arguments) {
  TransferReport report("stored",
                        arguments.flags.common.json ? TransferReport::Style::json : TransferReport::Style::text);
  const Sources sources(arguments.id, arguments.files, report);
  std::vector<std::uint64_t> sent(sources.found.size());
  std::atomic<std::uint64_t> sentInAll{0};
  std::atomic<bool> serverLost{false};
  UploadSlots slots;
  const BlockClient client(arguments.flags);

  for (std::size_t index = 0; index < sources.found.size(); ++index) {
    const Source& source = sources.found[index];
    slots.take(UploadSlots::neededFor(source));
    UploadOptions options = arguments.options;
    options.onProgress = [&, index](std::uint64_t done, std::uint64_t /*total*/) {
      report.showProgress(sentInAll += done - std::exchange(sent[index], done), sources.totalSize);
    };
    const auto ended = [&, index](const Result<void>& outcome) {
      const Source& done = sources.found[index];
      const auto is = [&](ErrorCode code) { return !outcome && outcome.error().code() == code; };
      if (is(ErrorCode::unreachable) || is(ErrorCode::timeout)) serverLost = true;
      report.add(done.id, done.path, outcome.map([&] { return sent[index]; }));
      slots.giveBack(UploadSlots::neededFor(done));
    };
    try {
      if (serverLost) throw Error(ErrorCode::unreachable, inQuotes(source.path) + " is left out: the server is gone");
      upload(client, source, std::move(options)).onComplete(ended);
    } catch (const Error& error) {
      ended(failure(error));
    }
  }
  slots.waitForAll();
  return report.finish();
}

}  // namespace

void addPut(Command& baton) {
  const Command command = baton.subcommand("put", "Store files, a directory or standard input as blocks",
                                           "  baton put localhost:7070 model model.bin\n"
                                           "  tar c src | baton put localhost:7070 src.tar -\n"
                                           "  baton put localhost:7070 logs/ a.log b.log    # logs/a.log, logs/b.log\n"
                                           "  baton put localhost:7070 run7/ checkpoints    # every file below it");
  const auto arguments = std::make_shared<PutArguments>();
  std::map<std::string, StorageLevel> levels;
  for (const StorageLevel level : {StorageLevel::memory, StorageLevel::disk, StorageLevel::memoryAndDisk}) {
    levels.emplace(toString(level), level);
  }
  command.flag("--replace", "Take the place of other content of the same id", arguments->options.replace);
  command.option("--level", "LEVEL", "memory, disk or memory-and-disk (default disk, if the server has --dir)",
                 into(arguments->options.level, oneOf(levels)));
  command.option("--metadata", "TEXT", "Keep this with each block", into(arguments->options.metadata));
  addTransferFlags(command, arguments->flags);
  command.group("Spark").option(
      "--spark-serializer", "java|kryo", "The executor's spark.serializer (default java)",
      into(arguments->flags.transfer.sparkKryo, oneOf<bool>({{"java", false}, {"kryo", true}})));
  command.argument("ID", "The block's id; for several files or a directory, the folder that their ids start with",
                   into(arguments->id));
  command.arguments("FILE...", "A file, a directory, or - for standard input", arguments->files, 1);
  command.action([arguments] { return put(*arguments); });
}

}  // namespace baton::cli
