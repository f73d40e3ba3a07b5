#include "client/baton/baton_dialect.hpp"

#include "client/baton/baton_fetch.hpp"
#include "client/baton/baton_upload.hpp"

namespace baton::blocks {
namespace {

class BatonDialect final : public Dialect {
 public:
  explicit BatonDialect(RpcEndpointRef endpoint) : endpoint_(std::move(endpoint)) {}

  std::unique_ptr<BlockReader> openBlocks(std::vector<WantedBlock> blocks) override {
    return fetchFrom({endpoint_, nextId_++}, std::move(blocks));
  }
  std::unique_ptr<BlockSender> beginUpload(OutgoingBlock block) override {
    return uploadTo({endpoint_, nextId_++}, std::move(block));
  }
  [[nodiscard]] bool needsUploadSize() const override { return false; }

 private:
  RpcEndpointRef endpoint_;
  std::atomic<std::uint64_t> nextId_{randomId()};
};

}  // namespace

std::shared_ptr<Dialect> makeBatonDialect(const std::shared_ptr<RpcEnv>& env, const RpcAddress& peer,
                                          const std::string& endpointName) {
  return std::make_shared<BatonDialect>(env->endpointRef(peer, endpointName).bulk());
}

}  // namespace baton::blocks
