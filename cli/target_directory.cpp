#include "target_directory.hpp"

#include <baton/base/text.hpp>

#include <vector>

namespace baton::cli {
namespace {

namespace fs = std::filesystem;

}  // namespace

Result<fs::path> TargetDirectory::prepare(std::string_view name) {
  const auto refuse = [&](const std::string& reason) {
    return failure(ErrorCode::invalidArgument,
                   "cannot write " + inQuotes(name) + " below " + inQuotes(root_.native()) + ": " + reason);
  };
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= name.size(); start += parts.back().size() + 1) {
    const std::string& part = parts.emplace_back(name.substr(start, name.find('/', start) - start));
    if (part.empty() || part == "." || part == ".." || part.find('\0') != std::string::npos) {
      return refuse("it is not a plain relative path");
    }
    if (part.starts_with('.') && part.ends_with(".baton-partial")) return refuse("unfinished files have such names");
  }
  std::error_code problem;
  if (folders_.insert(root_).second) fs::create_directories(root_, problem);
  fs::path path = root_;
  for (const std::string& part : parts) {
    path /= part;
    const bool isFolder = &part != &parts.back();
    if (isFolder && folders_.contains(path)) continue;
    const fs::file_type type = fs::symlink_status(path, problem).type();
    if (type == fs::file_type::not_found) {
      problem.clear();
      if (isFolder) fs::create_directory(path, problem);
    } else if (!problem && type != (isFolder ? fs::file_type::directory : fs::file_type::regular)) {
      return refuse(inQuotes(path.native()) +
                    (type == fs::file_type::symlink ? " is a symbolic link" : " is in the way"));
    }
    if (problem) return failure(ErrorCode::io, refuse(problem.message()).value().what());
    if (isFolder) folders_.insert(path);
  }
  if (!files_.insert(path).second) return refuse("another block goes to the same file");
  return path;
}

}  // namespace baton::cli
