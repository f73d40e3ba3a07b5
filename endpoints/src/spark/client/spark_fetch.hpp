#pragma once

#include "client/dialect.hpp"
#include "spark/client/spark_peer.hpp"

namespace baton::spark {

/// Reads whole blocks as streams, so that their size is no concern, and gives each an outcome of its own.
std::unique_ptr<blocks::BlockReader> fetchFrom(std::shared_ptr<SparkPeer> peer, std::vector<std::string> ids);

}  // namespace baton::spark
