#pragma once

#include "client/baton/conversation.hpp"
#include "client/dialect.hpp"

namespace baton::blocks {

/// Reads `blocks` from a BlockTransferEndpoint.
std::unique_ptr<BlockReader> fetchFrom(Conversation conversation, std::vector<WantedBlock> blocks);

}  // namespace baton::blocks
