#include "spark/spark_dialect.hpp"

#include "spark/client/spark_fetch.hpp"
#include "spark/client/spark_upload.hpp"

namespace baton::spark {
namespace {

class SparkDialect final : public blocks::Dialect {
 public:
  explicit SparkDialect(std::shared_ptr<SparkPeer> peer) : peer_(std::move(peer)) {}

  std::unique_ptr<blocks::BlockReader> openBlocks(std::vector<blocks::WantedBlock> blocks) override {
    std::vector<std::string> ids;
    ids.reserve(blocks.size());
    for (blocks::WantedBlock& block : blocks) ids.push_back(std::move(block.id));
    return fetchFrom(peer_, std::move(ids));
  }
  std::unique_ptr<blocks::BlockSender> beginUpload(blocks::OutgoingBlock block) override {
    return uploadTo(peer_, std::move(block));
  }
  [[nodiscard]] bool needsUploadSize() const override { return true; }

 private:
  std::shared_ptr<SparkPeer> peer_;
};

}  // namespace

std::shared_ptr<blocks::Dialect> makeDialect(std::shared_ptr<RpcEnv> env, RpcAddress peer, std::string appId,
                                             std::string execId) {
  return std::make_shared<SparkDialect>(
      std::make_shared<SparkPeer>(std::move(env), std::move(peer), std::move(appId), std::move(execId)));
}

}  // namespace baton::spark
