#pragma once

#include "spark/block_messages.hpp"

namespace baton::spark {

/// A registered executor, and where Spark lays out its files.
struct RegisteredExecutor {
  RegisterExecutor registration{};
  /// The confined paths of `registration.localDirs`, of which there is at least one.
  std::vector<std::string> directories{};
  /// No other registration in this process has had it.
  std::uint64_t serial = 0;

  /// The confined path of the file `name`. Throws Error if that is not a plain name of a file.
  [[nodiscard]] std::string pathOf(std::string_view name) const;
  /// The confined path of a map's file with `suffix`.
  [[nodiscard]] std::string pathOf(std::int32_t shuffleId, std::int64_t mapId, std::string_view suffix) const;
};

/// Throws Error unless the ids, and the numbers of directories, are within their limits.
void checkRegistration(const RegisterExecutor& registration);

/// `executor "1" of application "app"`, for errors.
std::string nameOfExecutor(std::string_view appId, std::string_view execId);

}  // namespace baton::spark
