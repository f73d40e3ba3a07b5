#include "spark/shuffle/confinement.hpp"

#include <baton/base/text.hpp>

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace baton::spark {
namespace {

constexpr int kDirectoryOnly = O_PATH | O_DIRECTORY;

UniqueFd openWithoutLinks(const std::string& path, int flags) {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC), .mode = 0, .resolve = RESOLVE_NO_SYMLINKS};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
}

Error pathError(std::string_view verb, const std::string& path, int errorNumber) {
  const std::string action = std::string(verb) + " " + inQuotes(path);
  if (errorNumber == ELOOP) return {ErrorCode::io, action + ": the shuffle service follows no symbolic link"};
  if (errorNumber == ENOSYS) return {ErrorCode::io, action + ": the shuffle service needs openat2, from Linux 5.6"};
  Error error = systemError(action, errorNumber);
  return errorNumber == EMFILE || errorNumber == ENFILE ? Error(ErrorCode::overloaded, error.what()) : error;
}

}  // namespace

Roots::Roots(const std::vector<std::filesystem::path>& roots) {
  if (roots.empty()) throw Error(ErrorCode::invalidArgument, "a shuffle service needs at least one root directory");
  for (const std::filesystem::path& root : roots) {
    std::error_code error;
    roots_.push_back(std::filesystem::canonical(root, error));
    if (error) throw pathError("open the root", root, error.value());
    if (!openWithoutLinks(roots_.back(), kDirectoryOnly)) throw pathError("open the root", root, errno);
  }
}

std::string Roots::confine(const std::string& directory) const {
  if (directory.size() < PATH_MAX && directory.starts_with('/') && directory.find('\0') == std::string::npos) {
    std::error_code error;
    const std::filesystem::path path = std::filesystem::canonical(directory, error);
    if (!error && contain(path) && openWithoutLinks(path, kDirectoryOnly)) return path;
  }
  // One answer for every reason, so that a peer learns nothing of what lies outside.
  std::string roots;
  for (const std::filesystem::path& root : roots_) roots.append(" ").append(inQuotes(root.native()));
  throw Error(ErrorCode::invalidArgument,
              inQuotes(directory.substr(0, PATH_MAX)) +
                  " is not a directory that the shuffle service can reach below its roots:" + roots);
}

bool Roots::contain(const std::filesystem::path& path) const {
  return path.native() == path.lexically_normal().native() && std::ranges::any_of(roots_, [&](const auto& root) {
           return std::mismatch(root.begin(), root.end(), path.begin(), path.end()).first == root.end();
         });
}

std::shared_ptr<const File> openConfined(std::string path) {
  // Without O_NONBLOCK, opening a FIFO would wait for its writer.
  UniqueFd fd = openWithoutLinks(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!fd) throw pathError("open", path, errno);
  return orThrow(File::adopt(std::move(fd), std::move(path)));
}

bool removeConfined(const std::filesystem::path& path) {
  const std::string parent = path.parent_path();
  const std::string name = path.filename();
  const UniqueFd directory = openWithoutLinks(parent, kDirectoryOnly);
  if (directory && unlinkat(directory.get(), name.c_str(), 0) == 0) return true;
  if (errno == ENOENT) return false;
  throw pathError("remove", path.native(), errno);
}

bool isGone(const std::string& directory) {
  return !openWithoutLinks(directory, kDirectoryOnly) && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP);
}

}  // namespace baton::spark
