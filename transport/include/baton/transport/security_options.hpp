#pragma once

#include <filesystem>
#include <string>

namespace baton {

/// Mutual TLS with certificates: paths of PEM files.
struct TlsOptions {
  std::filesystem::path certificate{};
  std::filesystem::path key{};
  std::filesystem::path ca{};
};

/// Details of Spark's own secret handshakes, used where `RpcEnvConfig::sparkAuth` is set.
struct SparkAuthOptions {
  std::string appId{};  ///< The application that this side speaks for when it connects to Spark.
};

}  // namespace baton
