#pragma once

#include "spark/shuffle/executor.hpp"
#include "writable_file.hpp"

#include <baton/base/log.hpp>

#include <map>

namespace baton::spark {

/// The contents of a registration's file, whose format docs/spark.md gives.
std::string encodeRegistration(const RegisteredExecutor& executor);
/// Fails with `corrupt`, or with `invalidArgument` if the format is newer than this code.
Result<RegisteredExecutor> decodeRegistration(const Buffer& bytes);

/// A directory with a numbered file for each registration. One process may use it, and one thread at a time.
class RegistrationStore {
 public:
  /// Creates the directory if there is none. Throws Error.
  explicit RegistrationStore(const std::filesystem::path& directory);

  /// Everything stored, by number. A damaged file is logged and removed; one of a newer format throws Error.
  [[nodiscard]] std::map<std::uint64_t, RegisteredExecutor> load(const Logger& logger) const;
  /// Survives power loss once it returns, and replaces whatever had that number. Throws Error.
  void save(std::uint64_t number, const RegisteredExecutor& executor) const;
  /// A failure leaves the file for a later start to remove.
  void remove(std::uint64_t number) const;

 private:
  [[nodiscard]] std::string pathOf(std::uint64_t number) const;

  std::string directory_;
  blocks::WritableFile lock_;
};

}  // namespace baton::spark
