// Each setting comes after one that is a struct and is left out. g++ 12 warns here if it would destroy that one twice.
#include <baton/endpoints/block_manager.hpp>
#include <baton/rpc/rpc_env.hpp>

std::shared_ptr<baton::FileSystem> mayThrow();
std::shared_ptr<baton::Clock> mayThrowToo();

void start() {
  const baton::RpcEnv env({.name = "server", .clock = mayThrowToo()});
  baton::BlockManager::open({.fileSystem = mayThrow()});
}
