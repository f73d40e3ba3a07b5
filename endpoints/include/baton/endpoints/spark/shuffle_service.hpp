#pragma once

#include <baton/base/log.hpp>
#include <baton/rpc/rpc_endpoint.hpp>

#include <filesystem>
#include <vector>

namespace baton {

/// The settings of a shuffle service.
struct ShuffleServiceOptions {
  /// It reads and deletes only below these directories, which hold the executors' local ones.
  std::vector<std::filesystem::path> roots{};
  /// Where registrations outlast a restart. Empty: nowhere.
  std::filesystem::path stateDirectory{};
  /// The most memory that holds pages of index files.
  std::uint64_t indexCacheBytes = std::uint64_t{8} << 20;
  /// How often it looks for executors whose directories are gone, to forget them.
  Duration sweepInterval = std::chrono::minutes(1);
  /// Takes the warnings about what the state directory holds.
  Logger logger = Logger();
};

/// The executors and files that a ShuffleServiceEndpoint serves.
class ShuffleFiles;

/// Takes the place of Spark's external shuffle service, on the port of its RpcEnv.
class ShuffleServiceEndpoint final : public RpcEndpoint {
 public:
  /// Its usual name.
  static constexpr const char* kName = "shuffle-service";
  /// The default of `spark.shuffle.service.port`.
  static constexpr int kDefaultPort = 7337;

  /// Checks the roots and loads the state, or throws Error. Call it before the RpcEnv listens, so that running jobs
  /// never meet a service that does not know them yet.
  static std::shared_ptr<ShuffleFiles> open(const ShuffleServiceOptions& options);

  /// Serves what `open` returned.
  explicit ShuffleServiceEndpoint(std::shared_ptr<ShuffleFiles> files);

  void onStart() override;

 private:
  std::shared_ptr<ShuffleFiles> files_;
  std::vector<std::shared_ptr<void>> gauges_;
};

}  // namespace baton
