// Serves a file as a block, and fetches it from another process.
//
//   block_fetch serve PORT FILE
//   block_fetch fetch PORT COPY
#include <baton/baton.hpp>

#include <iostream>

int main(int argc, char** argv) try {
  const std::string mode = argc == 4 ? argv[1] : "";
  if (mode == "serve") {
    auto store = baton::BlockManager::open();
    store->put("model", baton::Buffer::fromFile(argv[3]));
    baton::RpcEnv env({.name = "block-server", .port = std::stoi(argv[2])});
    env.setupEndpoint<baton::BlockTransferEndpoint>(baton::BlockTransferEndpoint::kName, store);
    env.shutdownOnSignal();
    std::cout << "listening on " << env.address() << '\n' << std::flush;
    env.awaitTermination();
  } else if (mode == "fetch") {
    baton::RpcEnv env({.name = "block-client"});
    const baton::BlockTransferService blocks(env);
    std::uint64_t fetched = 0;
    const auto note = [&](std::uint64_t done, std::uint64_t /*total*/) { fetched = done; };
    blocks.fetchToFile({"localhost", std::stoi(argv[2])}, "model", argv[3], {.onProgress = note}).get();
    std::cout << "fetched " << fetched << " bytes\n";
  } else {
    std::cerr << "usage: block_fetch serve PORT FILE | fetch PORT COPY\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << "block_fetch: " << error.what() << '\n';
  return 1;
}
