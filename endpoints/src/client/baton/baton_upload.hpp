#pragma once

#include "client/baton/conversation.hpp"
#include "client/dialect.hpp"

namespace baton::blocks {

/// Sends `block` to a BlockTransferEndpoint.
std::unique_ptr<BlockSender> uploadTo(Conversation conversation, OutgoingBlock block);

}  // namespace baton::blocks
