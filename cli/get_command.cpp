#include <baton/base/text.hpp>

#include "block_client.hpp"
#include "subcommands.hpp"
#include "target_directory.hpp"
#include "transfer_report.hpp"

#include <unistd.h>

namespace baton::cli {
namespace {

namespace fs = std::filesystem;

struct GetArguments {
  BlockFlags flags;
  std::vector<std::string> words;  // The ids, and then where they go.
  bool recursive = false;
  std::string sparkExecutorId;
};

class Get {
 public:
  Get(const GetArguments& arguments, TransferReport::Style style)
      : arguments_(arguments), report_("fetched", style), client_(arguments.flags) {}

  int one(const std::string& id, const std::string& path) {
    const Future<void> fetch =
        path == "-"
            ? Future<void>(client_.blocks.fetchToDescriptor(client_.peer, id, widened(STDOUT_FILENO), options()))
            : client_.blocks.fetchToFile(client_.peer, id, path, options());
    report_.add(id, path, fetch.result().map([&] { return fetched_; }));
    return report_.finish();
  }

  int many(const std::vector<std::string>& ids, const std::string& directory) {
    TargetDirectory target(directory);
    for (const std::string& id : ids) {
      if (!arguments_.recursive && !id.ends_with('/')) {
        plan(target, id, id);
        continue;
      }
      const std::string folder = asFolder(id);
      const std::vector<BlockInfo> blocks = client_.blocks.listBlocks(client_.peer, folder).get();
      if (blocks.empty()) {
        report_.add(id, directory,
                    failure(ErrorCode::notFound,
                            client_.peer.toString() + " has no block whose id starts with " + inQuotes(folder)));
      }
      for (const BlockInfo& block : blocks) {
        // One folder's blocks go straight into the directory, as `put` takes them. Several keep their names.
        const bool strips = ids.size() == 1 && block.id.starts_with(folder);
        plan(target, block.id, std::string_view(block.id).substr(strips ? folder.size() : 0));
        listedSize_ += block.size;
      }
    }
    std::vector<BlockFile> files;
    files.reserve(paths_.size());
    for (const auto& [id, path] : paths_) files.push_back({id, path});
    const auto onFile = [this](std::string_view id, const Result<void>& outcome) {
      const std::string& path = paths_.find(id)->second;
      std::error_code unknown;
      const std::uint64_t size = outcome ? fs::file_size(path, unknown) : 0;
      report_.add(id, path, outcome.map([&] { return unknown ? 0 : size; }));
    };
    client_.blocks.fetchToFiles(client_.peer, std::move(files), onFile, options()).get();
    return report_.finish();
  }

 private:
  void plan(TargetDirectory& target, const std::string& id, std::string_view name) {
    if (paths_.contains(id)) return;
    if (const Result<fs::path> path = target.prepare(name)) {
      paths_.emplace(id, *path);
    } else {
      report_.add(id, "", failure(path.error().within("fetch block " + inQuotes(id))));
    }
  }

  FetchOptions options() {
    const auto onProgress = [this](std::uint64_t done, std::uint64_t total) {
      fetched_ = done;
      report_.showProgress(done, std::max(total, listedSize_));
    };
    return {.onProgress = onProgress, .sparkExecutorId = arguments_.sparkExecutorId};
  }

  const GetArguments& arguments_;
  TransferReport report_;
  std::map<std::string, std::string, std::less<>> paths_;
  std::uint64_t listedSize_ = 0;
  std::uint64_t fetched_ = 0;
  BlockClient client_;
};

int get(const GetArguments& arguments) {
  using enum TransferReport::Style;
  const std::vector<std::string> ids(arguments.words.begin(), arguments.words.end() - 1);
  const std::string& target = arguments.words.back();
  const bool several = ids.size() > 1 || arguments.recursive || ids[0].ends_with('/');
  if (target.empty()) throw UsageError("FILE is empty");
  if (target == "-") {
    if (ids.size() > 1 || arguments.recursive) throw UsageError("standard output takes only one block");
    return Get(arguments, none).one(ids[0], target);
  }
  std::error_code unknown;
  const bool intoDirectory = several || target.ends_with('/') || fs::is_directory(target, unknown);
  Get command(arguments, arguments.flags.common.json ? json : text);
  return intoDirectory ? command.many(ids, target) : command.one(ids[0], target);
}

}  // namespace

void addGet(Command& baton) {
  const Command command =
      baton.subcommand("get", "Fetch blocks to files or standard output; an interrupted fetch goes on where it was",
                       "  baton get localhost:7070 model copy.bin\n"
                       "  baton get localhost:7070 src.tar - | tar x\n"
                       "  baton get localhost:7070 a b c out        # out/a, out/b, out/c\n"
                       "  baton get localhost:7070 run7/ restored   # every block in that folder");
  const auto arguments = std::make_shared<GetArguments>();
  command.flag("-r,--recursive", "Take each ID as a folder, as one that ends in / is; '' is every block",
               arguments->recursive);
  addTransferFlags(command, arguments->flags);
  command.group("Spark").option("--spark-executor-id", "ID", "Whose blocks to fetch from a shuffle service",
                                into(arguments->sparkExecutorId));
  command.arguments("ID... FILE", "The blocks, then a file, - for standard output, or a directory", arguments->words,
                    2);
  command.action([arguments] { return get(*arguments); });
}

}  // namespace baton::cli
