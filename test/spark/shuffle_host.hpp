#pragma once

#include <baton/endpoints/spark/shuffle_service.hpp>

#include <support/temp_dir.hpp>

#include "spark/shuffle/executor.hpp"
#include "wire.hpp"

namespace baton::test {

inline std::string bigEndian(const std::vector<std::int64_t>& numbers) {
  SparkWriter out;
  for (const std::int64_t number : numbers) out.i64(number);
  return out.take();
}

/// The local directories of one executor, with files as Spark writes them.
struct ExecutorFiles {
  explicit ExecutorFiles(const std::filesystem::path& parent, std::string appId = "app", std::string execId = "1") {
    for (const char* name : {"a", "b"}) {
      std::filesystem::create_directories(parent / name);
      layout.directories.push_back(parent / name);
    }
    layout.registration = {std::move(appId), std::move(execId), layout.directories, 64, "sort"};
  }

  /// Where the file `name` goes, in a directory that exists.
  [[nodiscard]] std::filesystem::path place(std::string_view name) const {
    std::filesystem::path path = layout.pathOf(name);
    std::filesystem::create_directories(path.parent_path());
    return path;
  }
  void write(std::string_view name, std::string_view content) const { writeFile(place(name), content); }

  /// One output of shuffle 3.
  void writeMap(std::int64_t mapId, const std::vector<std::string>& partitions) const {
    std::string data;
    std::vector<std::int64_t> offsets{0};
    for (const std::string& partition : partitions)
      offsets.push_back(static_cast<std::int64_t>((data += partition).size()));
    write("shuffle_3_" + std::to_string(mapId) + "_0.data", data);
    write("shuffle_3_" + std::to_string(mapId) + "_0.index", bigEndian(offsets));
  }

  [[nodiscard]] spark::FetchShuffleBlocks fetch(std::vector<std::int64_t> maps,
                                                std::vector<std::vector<std::int32_t>> rows, bool batch = false) const {
    return {layout.registration.appId, layout.registration.execId, 3, std::move(maps), std::move(rows), batch};
  }

  spark::RegisteredExecutor layout;
};

/// A shuffle service on a root of its own, with one executor registered.
struct ShuffleHost {
  ShuffleHost() { start(); }

  /// Starts it, or starts it again, with `options`.
  void restart() {
    client.reset();
    env.reset();
    auto files = ShuffleServiceEndpoint::open(options);
    env = std::make_unique<RpcEnv>(RpcEnvConfig{.port = 0, .logger = {.level = LogLevel::off}});
    env->setupEndpoint<ShuffleServiceEndpoint>(ShuffleServiceEndpoint::kName, std::move(files));
    client.emplace(*env);
  }
  void start() {
    restart();
    orThrow(client->ask(executor.layout.registration));
  }

  [[nodiscard]] Result<std::string> partition(std::int64_t mapId, std::int32_t reduceId) const {
    return client->fetch(executor.fetch({mapId}, {{reduceId}})).at(0);
  }

  TempDir temp;
  std::filesystem::path base = std::filesystem::canonical(temp.path());
  std::filesystem::path root = base / "root";
  ExecutorFiles executor{root / "executor"};
  ShuffleServiceOptions options{.roots = {root}, .logger = {.level = LogLevel::off}};
  std::unique_ptr<RpcEnv> env;
  std::optional<Wire> client;
};

}  // namespace baton::test
