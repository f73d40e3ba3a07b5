#include "store/change.hpp"

namespace baton::blocks {

Error otherContentExists(const std::string& what) {
  return {ErrorCode::alreadyExists, "it already exists with other " + what + " (.replace = true, --replace)"};
}

void Change::consider(BlockIndex::Entry current) {
  if (current == existing) return;
  existing = std::move(current);
  if (existing == nullptr || block == nullptr || replace) return;
  try {
    likeness = compare(*existing, *block);
  } catch (...) {
    error = currentError(ErrorCode::io);
  }
}

bool Change::takesEffect() {
  if (error) return false;
  if (block == nullptr) return existing != nullptr;
  if (existing == nullptr || replace) return true;
  const std::string& metadata = block->info.metadata;
  const bool otherMetadata = !metadata.empty() && metadata != existing->info.metadata;
  if (likeness == Likeness::different || otherMetadata) {
    error = otherContentExists(likeness == Likeness::different ? "content" : "metadata");
    return false;
  }
  // The same content again repairs a damaged copy, and makes one in memory durable. It never does the opposite.
  const bool damaged = likeness == Likeness::damaged;
  const bool alters = block->durable() && (damaged || !existing->durable());
  if (!alters && damaged) {
    error = Error(ErrorCode::corrupt, "its copy on disk is damaged: store it on disk again, or replace it");
  }
  if (alters) block->info.metadata = existing->info.metadata;
  return alters;
}

}  // namespace baton::blocks
