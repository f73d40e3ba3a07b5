#include "sources.hpp"

#include <baton/base/text.hpp>

#include "block_client.hpp"

namespace baton::cli {
namespace {

namespace fs = std::filesystem;

std::string lastName(const fs::path& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal.filename() : normal.parent_path().filename();
}

}  // namespace

Sources::Sources(const std::string& id, const std::vector<std::string>& paths, TransferReport& report)
    : report_(report) {
  const bool alone = paths.size() == 1;
  const bool idIsFolder = id.empty() || id.ends_with('/');
  for (const std::string& path : paths) {
    if (path == "-" && (!alone || idIsFolder))
      throw UsageError("standard input must be the only FILE, with a whole ID");
    std::error_code unknown;
    const bool isDirectory = path != "-" && fs::is_directory(path, unknown);
    const std::string own = alone && (isDirectory || !idIsFolder) ? id : asFolder(id) + lastName(path);
    isDirectory ? addDirectory(asFolder(own), path) : addFile(own, path);
  }
}

void Sources::addFile(const std::string& id, const std::string& path) {
  if (!ids_.insert(id).second) throw UsageError("two of the files would be stored as " + inQuotes(id));
  std::error_code unknown;
  const std::uint64_t size = path == "-" ? 0 : fs::file_size(path, unknown);
  found.push_back({id, path, unknown ? 0 : size});
  totalSize += found.back().size;
}

void Sources::addDirectory(const std::string& prefix, const fs::path& directory) {
  std::error_code problem;
  for (fs::directory_iterator entry(directory, problem), end; !problem && entry != end; entry.increment(problem)) {
    const std::string id = prefix + entry->path().filename().native();
    if (std::error_code unknown; entry->is_regular_file(unknown)) {
      addFile(id, entry->path());
    } else if (!entry->is_symlink(unknown) && entry->is_directory(unknown)) {
      addDirectory(id + '/', entry->path());
    } else {
      report_.add(
          id, entry->path().native(),
          failure(ErrorCode::invalidArgument,
                  inQuotes(entry->path().native()) + " is left out: it is not a file, a link to one, or a directory"));
    }
  }
  if (!problem) return;
  report_.add(prefix, directory.native(),
              failure(systemError("read " + inQuotes(directory.native()), problem.value())));
}

}  // namespace baton::cli
