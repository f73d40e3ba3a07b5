#pragma once

#include <baton/endpoints/block_transfer_service.hpp>

#include "common_flags.hpp"

#include <fcntl.h>

namespace baton::cli {

/// What the flags of a subcommand that works on blocks have said.
struct BlockFlags {
  CommonFlags common{};
  /// Enough retries to outlast the restart of a server.
  BlockTransferConfig transfer{.maxRetries = 7};
};

/// Declares the flags of a subcommand that moves blocks' bytes.
inline void addTransferFlags(const Command& command, BlockFlags& flags) {
  command.option("--retries", "N", "Reconnect this often in a row, pausing 50ms and then twice as long (default 7)",
                 into(flags.transfer.maxRetries, numberFrom(0, 1'000'000)));
  command.option("--max-in-flight", "SIZE", "Hold at most this much data under way (default 48M)",
                 into(flags.transfer.maxBytesInFlight, parseSize));
  addClientFlags(command, flags.common);
}

/// A connection to the server that the flags name.
class BlockClient {
 public:
  /// Throws at once if the server is not there: retries are for one that has been.
  explicit BlockClient(const BlockFlags& flags)
      : env(flags.common.config("baton")), blocks(env, transferConfig(flags)), peer(flags.common.peer) {
    env.speaksBaton(peer).get();
  }

  RpcEnv env;
  BlockTransferService blocks;
  RpcAddress peer;

 private:
  static BlockTransferConfig transferConfig(const BlockFlags& flags) {
    BlockTransferConfig config = flags.transfer;
    config.sparkAppId = flags.common.settings.sparkAuthOptions.appId;
    return config;
  }
};

/// If `fd` is a pipe, lets a whole piece through it at once, which saves most of the switches between its two ends.
inline int widened(int fd) {
  constexpr int kPiece = 1 << 20;
  fcntl(fd, F_SETPIPE_SZ, kPiece);
  return fd;
}

/// `prefix` as the start of the ids in a folder: with a slash at its end, unless it is empty.
inline std::string asFolder(const std::string& prefix) {
  return prefix.empty() || prefix.ends_with('/') ? prefix : prefix + '/';
}

}  // namespace baton::cli
