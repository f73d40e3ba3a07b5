#pragma once

#include "client/dialect.hpp"
#include "spark/client/spark_peer.hpp"

namespace baton::spark {

/// Uploads a block of known size. An executor acknowledges an id that it has already, and keeps the old content. So
/// the id is looked up on the way, and if it was there, the block is read back and must be what was sent.
std::unique_ptr<blocks::BlockSender> uploadTo(std::shared_ptr<SparkPeer> peer, blocks::OutgoingBlock block);

}  // namespace baton::spark
