#pragma once

#include "spark/shuffle/index_cache.hpp"

namespace baton::spark {

/// Tells where a partition that a reader could not decode went wrong, from the checksum that its writer stored, the
/// one of the bytes on disk now, and the reader's. Throws Error if there is no such partition.
Cause diagnose(const DiagnoseCorruption& request, const RegisteredExecutor& executor, IndexCache& indexes);

}  // namespace baton::spark
