#pragma once

#include "spark/shuffle/confinement.hpp"
#include "spark/shuffle/registration_store.hpp"

#include <baton/endpoints/spark/shuffle_service.hpp>

#include <mutex>
#include <optional>

namespace baton::spark {

/// The executors that have registered with a shuffle service, and still have directories. Thread-safe.
class ExecutorRegistry {
 public:
  /// Takes up what the state directory holds. Throws Error.
  explicit ExecutorRegistry(const ShuffleServiceOptions& options);

  /// Adds an executor or replaces it, durably if there is a state directory. Throws Error.
  /// With `exclusive`, a directory that another application has registered is refused.
  void add(RegisterExecutor registration, bool exclusive);
  /// Throws Error with `notFound` if there is no such executor.
  [[nodiscard]] std::shared_ptr<const RegisteredExecutor> find(const std::string& appId,
                                                               const std::string& execId) const;
  /// Drops the executors whose directories are all gone, since no message says that an application has ended.
  void forgetDeparted();
  [[nodiscard]] std::size_t size() const;

 private:
  using Key = std::pair<std::string, std::string>;
  struct Entry {
    std::shared_ptr<const RegisteredExecutor> executor{};
    std::uint64_t number = 0;
  };

  void restore(const Logger& logger);
  void requireUnclaimed(const RegisteredExecutor& newcomer) const;

  const Roots roots_;
  // A change holds both locks, and syncs the disk under the first alone, so that no fetch waits for that.
  std::mutex changing_;
  mutable std::mutex reading_;
  std::map<Key, Entry> entries_;
  std::optional<RegistrationStore> store_;
  std::uint64_t lastNumber_ = 0;
  std::uint64_t lastSerial_ = 0;
};

}  // namespace baton::spark
