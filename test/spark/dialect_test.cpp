#include <baton/endpoints/block_transfer_service.hpp>

#include <support/proxy.hpp>

#include "fake_spark.hpp"
#include "shuffle_host.hpp"
#include "spark/upload_metadata.hpp"

namespace baton::test::dialect_test {

using namespace spark;
using Kind = FakeSpark::Kind;
using Outcomes = std::multimap<std::string, Result<std::string>>;

struct Client {
  [[nodiscard]] Outcomes fetchAll(const RpcAddress& peer, const std::vector<std::string>& ids,
                                  FetchOptions options = {}) const {
    Outcomes outcomes;
    const auto keep = [&](std::string_view id, const Result<Buffer>& block) {
      outcomes.emplace(id, block.map([](const Buffer& bytes) { return std::string(bytes.view()); }));
    };
    blocks.fetchBlocks(peer, ids, keep, std::move(options)).get();
    REQUIRE(outcomes.size() == ids.size());
    return outcomes;
  }

  RpcEnv env{{.logger = {.level = LogLevel::off}}};
  BlockTransferService blocks{env, {.retryWait = std::chrono::milliseconds(1), .sparkAppId = "app"}};
};

template <class Message>
std::vector<Message> messagesOf(const FakeSpark& server) {
  std::vector<Message> found;
  for (const BlockMessage& message : server.messages.all()) {
    if (const auto* wanted = std::get_if<Message>(&message)) found.push_back(*wanted);
  }
  return found;
}

TEST_CASE_FIXTURE(Client, "blocks of every kind come from a Spark peer that is recognised by itself") {
  FakeSpark server(Kind::executor);
  const std::vector<std::string> ids{"test_empty",    "broadcast_1",   "rdd_1_2",       "shuffle_3_9_1",
                                     "shuffle_3_8_0", "shuffle_3_9_0", "shuffle_4_9_0", "shuffle_4_9_0_2"};
  for (unsigned index = 0; index < ids.size(); ++index)
    server.put(ids[index], patternOf(index * index * 50'000, index));
  for (const auto& [id, outcome] : fetchAll(server.address(), ids, {.sparkExecutorId = "7"})) {
    CHECK(holds(outcome, *server.find(id)));
  }
  const auto fetches = messagesOf<FetchShuffleBlocks>(server);
  REQUIRE(fetches.size() == 3);
  CHECK(encode(fetches[0]) == encode(FetchShuffleBlocks{"app", "7", 3, {9, 8, 9}, {{1}, {0}, {0}}, false}));
  CHECK(encode(fetches[2]) == encode(FetchShuffleBlocks{"app", "7", 4, {9}, {{0, 2}}, true}));
  CHECK(blocks.fetchBlock(server.address(), "rdd_1_2").get().view() == *server.find("rdd_1_2"));
}

TEST_CASE_FIXTURE(Client, "a block that Spark lacks fails alone and its neighbours get their own bytes") {
  for (const Kind kind : {Kind::executor, Kind::shuffleService}) {
    FakeSpark server(kind);
    std::vector<std::string> ids;
    for (int index = 0; index < 60; ++index) {
      ids.push_back("rdd_1_" + std::to_string(index));
      if (index != 0 && index != 20 && index != 21 && index != 59) server.put(ids.back(), ids.back());
    }
    for (const auto& [id, outcome] : fetchAll(server.address(), ids)) {
      CHECK(
          (server.find(id) ? holds(outcome, id) : fails(outcome, ErrorCode::notFound, {"NoSuchFileException: " + id})));
    }
  }
}

TEST_CASE_FIXTURE(Client, "replies from Spark that come out of order are an error and never wrong bytes") {
  FakeSpark server(Kind::executor);
  server.swapsReplies = true;
  server.put("test_a", "a");
  server.put("test_b", "b");
  for (const auto& entry : fetchAll(server.address(), {"test_a", "test_b"})) {
    CHECK(fails(entry.second, ErrorCode::badMessage, {"out of turn"}));
  }
}

TEST_CASE_FIXTURE(Client, "transfers with Spark start the block again when the link breaks") {
  FakeSpark server(Kind::executor);
  Proxy proxy(server.address().port);
  const RpcAddress peer("127.0.0.1", proxy.port());
  const std::string bytes = patternOf(5 << 20, 1);
  proxy.cutAfter(Way::toServer, 3 << 20);
  blocks.uploadBlock(peer, "test_1", Buffer(bytes)).get();
  CHECK(holds(server.find("test_1").value(), bytes));
  CHECK(proxy.passed(Way::toServer) > 8 << 20);

  server.put("test_0", "first");
  proxy.cutAfter(Way::toClient, 3 << 20);
  const Outcomes outcomes = fetchAll(peer, {"test_0", "test_1"});
  CHECK(holds(outcomes.find("test_0")->second, "first"));
  CHECK(holds(outcomes.find("test_1")->second, bytes));
  CHECK(messagesOf<OpenBlocks>(server).back().blockIds == std::vector<std::string>{"test_1"});
}

TEST_CASE_FIXTURE(Client, "a Spark peer that falls silent times the fetch out") {
  FakeSpark server(Kind::executor);
  server.put("test_1", patternOf(1 << 20, 1));
  Proxy proxy(server.address().port);
  proxy.stall(Way::toClient, 500'000);
  const FetchOptions impatient{.timeout = std::chrono::milliseconds(100)};
  CHECK(fails(blocks.fetchBlock({"127.0.0.1", proxy.port()}, "test_1", impatient).result(), ErrorCode::timeout));
}

TEST_CASE_FIXTURE(Client, "a cancelled fetch stops a Spark peer that only writes") {
  FakeSpark server(Kind::executor);
  server.put("test_1", std::string(64 << 20, 'x'));
  Proxy proxy(server.address().port);
  proxy.stall(Way::toClient, 500'000);
  const Future<Buffer> fetch = blocks.fetchBlock({"127.0.0.1", proxy.port()}, "test_1");
  proxy.waitUntilPassed(Way::toClient, 500'000);
  fetch.cancel();
  CHECK(fails(fetch.result(), ErrorCode::cancelled));
  proxy.resume();
  CHECK(server.cutShort.next() == "test_1");
}

TEST_CASE_FIXTURE(Client, "uploads to Spark take the message and the metadata that it expects") {
  FakeSpark server(Kind::executor);
  const std::string large = patternOf((3 << 20) + 1, 1);
  blocks.uploadBlock(server.address(), "test_empty", Buffer()).get();
  blocks.uploadBlock(server.address(), "test_large", Buffer(large), {.level = StorageLevel::memory}).get();
  const BlockTransferService kryo(env, {.sparkKryo = true});
  kryo.uploadBlock(server.address(), "shuffle_1_2_0.index", Buffer(std::string("offsets"))).get();

  CHECK(server.find("test_empty") == "");
  CHECK(holds(server.find("test_large").value(), large));
  CHECK(server.find("shuffle_1_2_0.index") == "offsets");
  CHECK(messagesOf<UploadBlock>(server).at(0).metadata.view() == javaUploadMetadata(StorageLevel::disk));
  CHECK(messagesOf<UploadBlockStream>(server).at(0).metadata.view() == javaUploadMetadata(StorageLevel::memory));
  CHECK(messagesOf<UploadBlockStream>(server).at(1).metadata.view() == kryoUploadMetadata(StorageLevel::disk));
}

TEST_CASE_FIXTURE(Client, "an upload that Spark acknowledges but does not keep is an error") {
  FakeSpark server(Kind::executor);
  for (const std::size_t size : {0, 10, 3 << 20}) {
    const std::string id = "test_" + std::to_string(size);
    const auto upload = [&](const std::string& bytes) {
      return blocks.uploadBlock(server.address(), id, Buffer(bytes)).result();
    };
    CHECK(succeeds(upload(patternOf(size, 1))));
    CHECK(succeeds(upload(patternOf(size, 1))));
    CHECK(fails(upload(patternOf(size + 1, 1)), ErrorCode::alreadyExists, {id}));
    if (size > 0) CHECK(fails(upload(patternOf(size, 2)), ErrorCode::alreadyExists, {id}));
  }
}

TEST_CASE_FIXTURE(Client, "an upload that another writer overtakes is an error") {
  FakeSpark server(Kind::executor);
  Proxy proxy(server.address().port);
  proxy.stall(Way::toServer, 1 << 20);
  const Future<void> upload = blocks.uploadBlock({"127.0.0.1", proxy.port()}, "test_1", Buffer(patternOf(3 << 20, 1)));
  proxy.waitUntilPassed(Way::toServer, 1 << 20);
  REQUIRE(eventually([&] { return !messagesOf<UploadBlockStream>(server).empty(); }));
  server.put("test_1", "other");
  proxy.resume();
  CHECK(fails(upload.result(), ErrorCode::alreadyExists));
}

TEST_CASE_FIXTURE(Client, "reading an upload back counts as progress" * doctest::test_suite("slow")) {
  using namespace std::chrono_literals;
  const FakeSpark server(Kind::executor);
  Proxy proxy(server.address().port);
  proxy.stall(Way::toClient, 1 << 20);
  const Future<void> upload =
      blocks.uploadBlock({"127.0.0.1", proxy.port()}, "test_1", Buffer(patternOf(20 << 20, 1)), {.timeout = 3s});
  for (int step = 0; step < 18; ++step) {
    std::this_thread::sleep_for(250ms);
    proxy.stall(Way::toClient, 1 << 20);
  }
  CHECK_FALSE(upload.isReady());
  proxy.resume();
  CHECK(succeeds(upload.result()));
}

TEST_CASE_FIXTURE(Client, "an upload that Spark refuses fails with its words") {
  const FakeSpark server(Kind::shuffleService);
  for (const std::size_t size : {10, 3 << 20}) {
    const auto outcome = blocks.uploadBlock(server.address(), "rdd_1_1", Buffer(patternOf(size, 1))).result();
    CHECK(fails(outcome, ErrorCode::remote, {"UnsupportedOperationException"}));
  }
}

TEST_CASE_FIXTURE(Client, "one transfer with Spark after another uses the same connection") {
  const FakeSpark server(Kind::executor);
  for (int round = 0; round < 20; ++round) {
    const std::string id = "test_" + std::to_string(round);
    blocks.uploadBlock(server.address(), id, Buffer(id)).get();
    CHECK(blocks.fetchBlock(server.address(), id).get().view() == id);
  }
  CHECK(server.connections.size() <= 2);  // The first learns that the peer is Spark.
}

TEST_CASE_FIXTURE(Client, "Baton fetches from its own shuffle service") {
  const ShuffleHost host;
  const std::string large = patternOf(3 << 20, 1);
  host.executor.writeMap(1, {"small", large});
  const Outcomes outcomes =
      fetchAll(host.env->address(), {"shuffle_3_1_1", "shuffle_3_2_0", "shuffle_3_1_0_2"}, {.sparkExecutorId = "1"});
  CHECK(holds(outcomes.find("shuffle_3_1_1")->second, large));
  CHECK(fails(outcomes.find("shuffle_3_2_0")->second, ErrorCode::notFound, {"shuffle_3_2_0.data"}));
  CHECK(holds(outcomes.find("shuffle_3_1_0_2")->second, "small" + large));
}

}  // namespace baton::test::dialect_test
