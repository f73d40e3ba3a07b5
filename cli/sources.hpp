#pragma once

#include "transfer_report.hpp"

#include <filesystem>
#include <set>

namespace baton::cli {

struct Source {
  std::string id;
  std::string path;
  std::uint64_t size = 0;  // 0 if it is unknown.
};

/// The files that a `put` names, found before the first is sent so that the progress bar knows the total.
class Sources {
 public:
  /// `id` is that of one file, or the folder of several. What cannot be stored goes to `report`.
  Sources(const std::string& id, const std::vector<std::string>& paths, TransferReport& report);

  std::vector<Source> found;
  std::uint64_t totalSize = 0;

 private:
  void addFile(const std::string& id, const std::string& path);
  void addDirectory(const std::string& prefix, const std::filesystem::path& directory);

  TransferReport& report_;
  std::set<std::string> ids_;
};

}  // namespace baton::cli
