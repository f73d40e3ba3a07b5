#include "spark/shuffle/executor_registry.hpp"

#include <baton/base/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace baton::spark {
namespace {

constexpr std::size_t kMostExecutors = 100'000;

bool hasDeparted(const RegisteredExecutor& executor) { return std::ranges::all_of(executor.directories, isGone); }

}  // namespace

ExecutorRegistry::ExecutorRegistry(const ShuffleServiceOptions& options) : roots_(options.roots) {
  if (options.stateDirectory.empty()) return;
  try {
    store_.emplace(options.stateDirectory);
    restore(options.logger);
  } catch (...) {
    throw currentError(ErrorCode::io).within("the state directory " + inQuotes(options.stateDirectory.native()));
  }
}

void ExecutorRegistry::restore(const Logger& logger) {
  for (auto& [number, executor] : store_->load(logger)) {
    lastNumber_ = number;
    Key key(executor.registration.appId, executor.registration.execId);
    if (const auto older = entries_.extract(key)) store_->remove(older.mapped().number);
    if (hasDeparted(executor)) {
      store_->remove(number);
    } else if (std::ranges::all_of(executor.directories, [&](const auto& path) { return roots_.contain(path); })) {
      executor.serial = ++lastSerial_;
      entries_[std::move(key)] = {std::make_shared<const RegisteredExecutor>(std::move(executor)), number};
    } else {
      // The file stays, so that one start with a wrong root loses nothing.
      logger.write(LogLevel::warning,
                   "not serving " + nameOfExecutor(key.first, key.second) + ": its directories are not below a root");
    }
  }
}

void ExecutorRegistry::add(RegisterExecutor registration, bool exclusive) {
  checkRegistration(registration);
  const Key key(registration.appId, registration.execId);
  auto executor = std::make_shared<RegisteredExecutor>();
  for (const std::string& directory : registration.localDirs)
    executor->directories.push_back(roots_.confine(directory));
  executor->registration = std::move(registration);

  const std::scoped_lock changing(changing_);
  if (exclusive) requireUnclaimed(*executor);
  const auto known = entries_.find(key);
  if (known == entries_.end() && entries_.size() >= kMostExecutors) {
    throw Error(ErrorCode::tooLarge, fmt::format("the shuffle service has its limit of {} executors", kMostExecutors));
  }
  const std::uint64_t number = known != entries_.end() ? known->second.number : ++lastNumber_;
  executor->serial = ++lastSerial_;
  if (store_) store_->save(number, *executor);
  const std::scoped_lock reading(reading_);
  entries_[key] = {std::move(executor), number};
}

void ExecutorRegistry::requireUnclaimed(const RegisteredExecutor& newcomer) const {
  // Files lie exactly two levels below a directory, so only the same directory can lead to the same files.
  for (const auto& [key, entry] : entries_) {
    if (key.first == newcomer.registration.appId) continue;
    const auto shared = std::ranges::find_first_of(newcomer.directories, entry.executor->directories);
    if (shared == newcomer.directories.end()) continue;
    throw Error(ErrorCode::unauthenticated, inQuotes(*shared) + " belongs to another application");
  }
}

std::shared_ptr<const RegisteredExecutor> ExecutorRegistry::find(const std::string& appId,
                                                                 const std::string& execId) const {
  const std::scoped_lock reading(reading_);
  const auto found = entries_.find({appId, execId});
  if (found == entries_.end()) throw Error(ErrorCode::notFound, nameOfExecutor(appId, execId) + " is not registered");
  return found->second.executor;
}

void ExecutorRegistry::forgetDeparted() {
  const std::scoped_lock changing(changing_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (!hasDeparted(*entry->second.executor)) {
      ++entry;
      continue;
    }
    if (store_) store_->remove(entry->second.number);
    const std::scoped_lock reading(reading_);
    entry = entries_.erase(entry);
  }
}

std::size_t ExecutorRegistry::size() const {
  const std::scoped_lock reading(reading_);
  return entries_.size();
}

}  // namespace baton::spark
