#pragma once

#include "store/block_index.hpp"

namespace baton::blocks {

/// The refusal of a block whose id has other "content" or "metadata".
Error otherContentExists(const std::string& what);

/// A request to store or remove a block, and what came of it.
struct Change {
  std::string id{};
  BlockIndex::Entry block{};  ///< Null: remove.
  bool replace = false;
  bool keepsInMemory = false;  ///< Otherwise the block's bytes are in memory only until they are in the log.
  /// Given the change when it has ended, so that the one who waits pays for deleting a displaced file.
  Function<void(std::unique_ptr<Change>)> done{};

  std::optional<Error> error{};
  BlockIndex::Entry existing{};
  Likeness likeness = Likeness::different;  ///< Of `existing`.
  bool effective = false;

  /// Looks at the block that now has the id, unless it has already: comparing two blocks reads both.
  void consider(BlockIndex::Entry current);
  /// Whether it alters the index. If it does not, it has either failed or is already true.
  bool takesEffect();
};

}  // namespace baton::blocks
