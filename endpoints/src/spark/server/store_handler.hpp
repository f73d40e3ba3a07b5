#pragma once

#include "server/block_server.hpp"

namespace baton::spark {

/// Translates what a Spark client sends on `channel` into calls of `server`, as whose endpoint's code it must run.
std::unique_ptr<ChannelHandler> serveStore(blocks::BlockServer& server, const Channel& channel);

}  // namespace baton::spark
