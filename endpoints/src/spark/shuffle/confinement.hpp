#pragma once

#include <baton/base/file.hpp>

#include <string>
#include <vector>

// A path is confined if it is canonical and lies below a root. That is a matter of spelling alone, and it stays true
// however the tree changes, because the kernel is told to follow no symbolic link when the path is used.
namespace baton::spark {

/// The directories below which a shuffle service may read and delete. Thread-safe.
class Roots {
 public:
  /// Throws Error unless there is at least one, and each is a directory.
  explicit Roots(const std::vector<std::filesystem::path>& roots);

  /// The confined path of a directory that a peer names. Throws Error if it has none.
  [[nodiscard]] std::string confine(const std::string& directory) const;
  /// Whether `path` is confined as it stands.
  [[nodiscard]] bool contain(const std::filesystem::path& path) const;

 private:
  std::vector<std::filesystem::path> roots_;
};

/// Opens a confined path for reading, or throws Error: `overloaded` if the process is out of descriptors.
std::shared_ptr<const File> openConfined(std::string path);

/// Deletes the file at a confined path, and says whether there was one. Throws Error.
bool removeConfined(const std::filesystem::path& path);

/// Whether a confined directory surely exists no more. One that only cannot be reached now is not gone.
bool isGone(const std::string& directory);

}  // namespace baton::spark
