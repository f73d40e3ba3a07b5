#include <support/process.hpp>

#include "shuffle_host.hpp"

#include <sys/resource.h>
#include <unistd.h>

namespace baton::test::shuffle_service_test {

using namespace spark;

TEST_CASE_FIXTURE(ShuffleHost, "the shuffle service sends partitions row by row as chunks and as streams") {
  const std::vector<std::string> first{patternOf(100, 1), "", patternOf(300'000, 2), patternOf(1, 3)};
  const std::vector<std::string> second{patternOf(70'000, 4), patternOf(5, 5)};
  executor.writeMap(1LL << 40, first);
  executor.writeMap(2, second);
  for (const bool streamed : {false, true}) {
    const auto chunks = client->fetch(executor.fetch({1LL << 40, 2}, {{2, 1, 0}, {1}}), streamed);
    REQUIRE(chunks.size() == 4);
    CHECK(holds(chunks[0], first[2]));
    CHECK(holds(chunks[1], ""));
    CHECK(holds(chunks[2], first[0]));
    CHECK(holds(chunks[3], second[1]));

    const auto batches = client->fetch(executor.fetch({1LL << 40, 2}, {{1, 4}, {0, 2}}, true), streamed);
    REQUIRE(batches.size() == 2);
    CHECK(holds(batches[0], first[2] + first[3]));
    CHECK(holds(batches[1], second[0] + second[1]));
  }
  CHECK(metricBecomes(*env, "shuffle_open_streams", 0));
}

TEST_CASE_FIXTURE(ShuffleHost, "OpenBlocks takes shuffle blocks or RDD blocks") {
  executor.writeMap(7, {"zero", "one"});
  executor.write("rdd_1_2", "cached");
  const auto shuffle = client->fetch(OpenBlocks{"app", "1", {"shuffle_3_7_1", "shuffle_3_7_0"}});
  CHECK(holds(shuffle.at(0), "one"));
  CHECK(holds(shuffle.at(1), "zero"));
  const auto rdd = client->fetch(OpenBlocks{"app", "1", {"rdd_1_3", "rdd_1_2"}}, true);
  CHECK(refused(rdd.at(0), {"rdd_1_3", "No such file"}));
  CHECK(holds(rdd.at(1), "cached"));
  CHECK(refused(client->ask(OpenBlocks{"app", "1", {"rdd_1_2", "shuffle_3_7_0"}}), {"shuffle_3_7_0"}));
  CHECK(refused(client->ask(OpenBlocks{"app", "1", {"broadcast_0"}}), {"broadcast_0"}));
}

TEST_CASE_FIXTURE(ShuffleHost, "a bad index file fails its own request and is named") {
  executor.writeMap(1, {"good"});
  executor.writeMap(2, {"ab", "cd", "ef"});
  for (const std::string& index :
       {std::string(), bigEndian({0, 2, 4, 6}).substr(0, 29), bigEndian({0, 2, 4}), bigEndian({1, 2, 4, 6}),
        bigEndian({0, 5, 4, 6}), bigEndian({0, -2, 4, 6}), bigEndian({0, 2, 4, 60})}) {
    executor.write("shuffle_3_2_0.index", index);
    const auto chunks = client->fetch(executor.fetch({2, 1}, {{0}, {0}}), true);
    CHECK(refused(chunks.at(0), {"corrupt", "shuffle_3_2_0.index"}));
    CHECK(holds(chunks.at(1), "good"));
  }
  std::filesystem::remove(executor.place("shuffle_3_2_0.index"));
  CHECK(refused(partition(2, 0), {"notFound", "shuffle_3_2_0.index"}));
}

TEST_CASE_FIXTURE(ShuffleHost, "a request for what the shuffle service lacks is refused by name") {
  executor.writeMap(1, {"a", "b"});
  CHECK(refused(partition(1, 2), {"shuffle_3_1_2", "partition 2 is out of range", "2 partitions"}));
  CHECK(metricOf(*env, "shuffle_failed_chunks") == 1);
  CHECK(refused(partition(1, 2147483647), {"partition 2147483647 is out of range"}));
  CHECK(refused(partition(1, -1), {"[-1, 0)"}));
  CHECK(refused(partition(9, 0), {"notFound", "shuffle_3_9_0.data"}));
  CHECK(refused(client->fetch(executor.fetch({1}, {{1, 3}}, true)).at(0), {"partition 2 is out of range"}));
  CHECK(refused(client->fetch(executor.fetch({1}, {{1, 0}}, true)).at(0), {"[1, 0)"}));
  CHECK(refused(client->ask(executor.fetch({1}, {{0, 1, 2}}, true)), {"batch mode"}));
  CHECK(refused(client->ask(executor.fetch({1, 2}, {{0}})), {"2 maps but 1 rows"}));
  CHECK(refused(client->ask(FetchShuffleBlocks{"app", "9\n", 3, {1}, {{0}}}), {R"(executor "9\n")", "not registered"}));
  CHECK(refused(client->ask(UploadBlock{"app", "1", "rdd_1_1"}), {"does not take UploadBlock"}));
  client->write({.type = FrameType::uploadStream, .body = encode(UploadBlockStream{"rdd_1_1"}), .byteCount = 3}, "abc");
  CHECK(refused(client->reply(), {"does not take UploadBlockStream"}));
  CHECK(holds(partition(1, 1), "b"));
}

TEST_CASE_FIXTURE(ShuffleHost, "a shuffle stream belongs to its connection and ends with it") {
  executor.writeMap(1, {"a", "b"});
  const auto handle = client->askFor<StreamHandle>(executor.fetch({1}, {{0, 1}}));
  const Wire other(*env);
  other.write(Wire::chunkRequest(handle.streamId, 0, false));
  CHECK(refused(other.reply(), {"no open stream"}));
  client->write(Wire::chunkRequest(handle.streamId, 2, true));
  CHECK(refused(client->reply(), {"chunk 2"}));
  CHECK(metricOf(*env, "shuffle_open_streams") == 1);
  client.reset();
  CHECK(metricBecomes(*env, "shuffle_open_streams", 0));
}

TEST_CASE_FIXTURE(ShuffleHost, "an output that is written again is not read through its old index") {
  executor.writeMap(1, {"ab", "cdef"});
  CHECK(holds(partition(1, 1), "cdef"));
  std::filesystem::remove(executor.place("shuffle_3_1_0.data"));
  executor.writeMap(1, {"uvwx", "yz"});
  CHECK(holds(partition(1, 1), "yz"));

  const ExecutorFiles moved(root / "moved");
  moved.writeMap(1, {"", "elsewhere"});
  orThrow(client->ask(moved.layout.registration));
  CHECK(holds(partition(1, 1), "elsewhere"));
}

TEST_CASE_FIXTURE(ShuffleHost, "a stream never reads an old data file through a new index") {
  std::vector<std::string> partitions(1024, "a");
  executor.writeMap(1, partitions);
  const auto stream = client->askFor<StreamHandle>(executor.fetch({1}, {{0, 600}}));
  client->write(Wire::chunkRequest(stream.streamId, 0, false));
  CHECK(holds(client->reply(), "a"));

  std::filesystem::remove(executor.place("shuffle_3_1_0.data"));
  partitions[0] = "";
  partitions[600] = "bb";
  executor.writeMap(1, partitions);
  client->write(Wire::chunkRequest(stream.streamId, 1, false));
  CHECK(holds(client->reply(), "bb"));
}

TEST_CASE_FIXTURE(ShuffleHost, "a data file that was served is let go soon after" * doctest::test_suite("slow")) {
  executor.writeMap(1, {"a"});
  CHECK(holds(partition(1, 0), "a"));
  CHECK(metricOf(*env, "shuffle_open_files") == 1);
  CHECK(metricBecomes(*env, "shuffle_open_files", 0));
}

TEST_CASE_FIXTURE(ShuffleHost, "the index cache spares reading and keeps to its bound") {
  options.indexCacheBytes = 10'000;
  start();
  std::vector<std::string> partitions;
  partitions.reserve(2048);
  for (int reduceId = 0; reduceId < 2048; ++reduceId) partitions.push_back(std::to_string(reduceId));
  executor.writeMap(1, partitions);
  for (const int reduceId : {0, 511, 512, 1023, 1024, 2047}) {
    CHECK(holds(partition(1, reduceId), std::to_string(reduceId)));
    CHECK(metricOf(*env, "shuffle_index_cache_bytes") <= 10'000);
  }
  CHECK(refused(partition(1, 2048), {"2048 partitions"}));
  CHECK(holds(client->fetch(executor.fetch({1}, {{511, 514}}, true)).at(0), "511512513"));
  std::filesystem::remove(executor.place("shuffle_3_1_0.index"));
  CHECK(holds(partition(1, 600), "600"));
  CHECK(refused(partition(1, 2047), {"shuffle_3_1_0.index"}));
}

TEST_CASE_FIXTURE(ShuffleHost, "partitions past 4 GiB read right and one over 2 GiB is refused as a chunk") {
  const std::int64_t hole = (1LL << 32) + 1;
  executor.write("shuffle_3_1_0.index", bigEndian({0, hole, hole + 4}));
  std::ofstream(executor.place("shuffle_3_1_0.data")).seekp(hole) << "tail";
  CHECK(holds(partition(1, 1), "tail"));
  CHECK(refused(partition(1, 0), {"tooLarge", "maxRemoteBlockSizeFetchToMem"}));
  std::ignore = client->requestAll(executor.fetch({1}, {{0}}), true);
  CHECK(client->read().byteCount == hole);
  client.reset();
}

TEST_CASE_FIXTURE(ShuffleHost, "RemoveBlocks deletes the named files and counts them") {
  executor.writeMap(1, {"a"});
  executor.write("rdd_1_2", "kept");
  CHECK(holds(partition(1, 0), "a"));
  const RemoveBlocks request{"app", "1", {"shuffle_3_1_0.data", "rdd_9_9", "shuffle_3_1_0.index"}};
  CHECK(client->askFor<BlocksRemoved>(request).numRemoved == 2);
  CHECK(client->askFor<BlocksRemoved>(request).numRemoved == 0);
  CHECK(refused(partition(1, 0), {"notFound"}));
  CHECK(readFile(executor.place("rdd_1_2")) == "kept");
}

TEST_CASE_FIXTURE(ShuffleHost, "GetLocalDirsForExecutors gives the latest registrations") {
  ExecutorFiles second(root / "second", "app", "2");
  orThrow(client->ask(second.layout.registration));
  second.layout.registration.localDirs.pop_back();
  orThrow(client->ask(second.layout.registration));
  const auto reply = client->askFor<LocalDirsForExecutors>(GetLocalDirsForExecutors{"app", {"1", "2"}});
  CHECK(reply.execIds == std::vector<std::string>{"1", "2"});
  CHECK(reply.dirCounts == std::vector{2, 1});
  CHECK(reply.dirs == std::vector<std::string>{root / "executor/a", root / "executor/b", root / "second/a"});
  CHECK(refused(client->ask(GetLocalDirsForExecutors{"app", {"1", "3"}}), {"\"3\"", "not registered"}));
}

TEST_CASE_FIXTURE(ShuffleHost, "DiagnoseCorruption tells the disk from the network") {
  executor.writeMap(1, {"x", "123456789"});
  const auto causeOf = [&](const std::string& algorithm, std::int64_t read) {
    return client->askFor<CorruptionCause>(DiagnoseCorruption{"app", "1", 3, 1, 1, read, algorithm}).cause;
  };
  for (const auto& [algorithm, right] :
       std::map<std::string, std::int64_t>{{"ADLER32", 0x091E01DE}, {"CRC32", 0xCBF43926}, {"CRC32C", 0xE3069283}}) {
    CHECK(causeOf(algorithm, right) == Cause::unknown);
    executor.write("shuffle_3_1_0.checksum." + algorithm, bigEndian({0, right}));
    CHECK(causeOf(algorithm, right) == Cause::checksumsAgree);
    CHECK(causeOf(algorithm, 7) == Cause::network);
    executor.write("shuffle_3_1_0.checksum." + algorithm, bigEndian({0, 7}));
    CHECK(causeOf(algorithm, 7) == Cause::disk);
  }
  CHECK(causeOf("../MD5", 7) == Cause::unsupportedAlgorithm);
}

TEST_CASE_FIXTURE(ShuffleHost, "requests that come while replies are backed up are all answered in their order") {
  constexpr std::int32_t kChunks = 1500;
  const std::vector<std::string> partitions{patternOf(20'000, 1), patternOf(20'000, 2), patternOf(20'000, 3)};
  executor.writeMap(1, partitions);
  OpenBlocks opening{"app", "1", {}};
  for (int chunk = 0; chunk < kChunks; ++chunk) opening.blockIds.push_back("shuffle_3_1_" + std::to_string(chunk % 3));
  const auto handle = client->askFor<StreamHandle>(opening);
  for (int chunk = 0; chunk < kChunks; ++chunk) client->write(Wire::chunkRequest(handle.streamId, chunk, false));
  for (int chunk = 0; chunk < kChunks; ++chunk) REQUIRE(holds(client->reply(), partitions[chunk % 3]));
  CHECK(holds(partition(1, 2), partitions[2]));
}

TEST_CASE_FIXTURE(ShuffleHost,
                  "a reducer that stops reading holds few files and delays nobody" * doctest::test_suite("slow")) {
  executor.writeMap(1, {patternOf(70'000, 1), patternOf(20'000, 2)});
  executor.write("rdd_1_1", patternOf(70'000, 3));
  const std::size_t descriptors = descriptorsOf(getpid());
  const std::uint64_t memory = memoryOf(getpid(), "VmRSS");
  for (const char* id : {"rdd_1_1", "shuffle_3_1_1"}) {
    const Wire stalled(*env);
    std::ignore = stalled.requestAll(OpenBlocks{"app", "1", std::vector<std::string>(3000, id)}, false);
    CHECK(succeeds(stalled.reply()));
    for (int round = 0; round < 100; ++round) REQUIRE(succeeds(partition(1, 1)));
    CHECK(descriptorsOf(getpid()) < descriptors + 40);
    CHECK(memoryOf(getpid(), "VmRSS") < memory + (8 << 20));
    for (int chunk = 1; chunk < 3000; ++chunk) REQUIRE(succeeds(stalled.reply()));
  }
}

TEST_CASE_FIXTURE(ShuffleHost, "a shuffle service out of descriptors hangs up so that Spark tries again" *
                                   doctest::test_suite("slow")) {
  executor.writeMap(1, {"a"});
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{3, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  CHECK(fails([&] { return partition(1, 0); }, ErrorCode::disconnected));
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
  client.emplace(*env);
  CHECK(holds(partition(1, 0), "a"));
}

}  // namespace baton::test::shuffle_service_test
