#pragma once

#include <baton/base/result.hpp>

#include <filesystem>
#include <set>

namespace baton::cli {

/// A directory into which blocks are fetched under names that a server may have chosen.
class TargetDirectory {
 public:
  explicit TargetDirectory(std::filesystem::path root) : root_(std::move(root)) {}

  /// The path for a relative `name`, with its folders made. Fails for one that could lead anywhere else.
  Result<std::filesystem::path> prepare(std::string_view name);

 private:
  std::filesystem::path root_;
  std::set<std::string> folders_;
  std::set<std::string> files_;
};

}  // namespace baton::cli
