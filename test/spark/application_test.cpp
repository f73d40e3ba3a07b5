#include <support/events.hpp>

#include "shuffle_host.hpp"

namespace baton::test::application_test {

using namespace spark;

constexpr const char* kSecret = "a secret that all applications share";

/// A connection that has authenticated as one application.
class Application {
 public:
  Application(const RpcAddress& service, const std::string& appId)
      : env_({.secret = kSecret, .sparkAuth = true, .sparkAuthOptions = {.appId = appId}}),
        channel_(env_.openChannel(service, std::make_unique<Collector>(replies_))) {}

  Result<std::string> exchange(const Frame& request) {
    channel_.write(request);
    return replies_.next();
  }
  Result<std::string> ask(BlockMessage message) {
    return exchange({.type = FrameType::rpcRequest, .body = encode(std::move(message))});
  }

 private:
  struct Collector final : ChannelHandler {
    explicit Collector(Events<Result<std::string>>& into) : replies(into) {}
    void onFrame(const Channel& /*channel*/, Frame frame) override {
      replies.push(frame.error.empty() ? Result<std::string>(frame.body.view())
                                       : failure(ErrorCode::remote, frame.error));
    }
    void onBytes(const Channel& /*channel*/, Buffer /*piece*/, bool /*last*/) override {}
    void onClose(const Error& reason) override { replies.push(failure(reason)); }

    Events<Result<std::string>>& replies;
  };

  Events<Result<std::string>> replies_;
  RpcEnv env_;
  Channel channel_;
};

TEST_CASE("an authenticated application reaches only its own shuffle data") {
  const TempDir temp;
  const std::filesystem::path root = std::filesystem::canonical(temp.path());
  RpcEnv service({.port = 0, .secret = kSecret, .sparkAuth = true, .logger = {.level = LogLevel::off}});
  service.setupEndpoint<ShuffleServiceEndpoint>(ShuffleServiceEndpoint::kName, ShuffleServiceEndpoint::open({{root}}));
  const ExecutorFiles files(root / "first", "first");
  files.writeMap(1, {"private"});
  Application first(service.address(), "first");
  Application second(service.address(), "second");
  REQUIRE(succeeds(first.ask(files.layout.registration)));
  REQUIRE(succeeds(second.ask(ExecutorFiles(root / "second", "second").layout.registration)));
  const auto handle = std::get<StreamHandle>(orThrow(decode(Buffer(orThrow(first.ask(files.fetch({1}, {{0}})))))));

  for (const BlockMessage& message : std::vector<BlockMessage>{
           RegisterExecutor{"first", "1", {root / "second/a"}, 64}, files.fetch({1}, {{0}}),
           OpenBlocks{"first", "1", {"shuffle_3_1_0"}}, RemoveBlocks{"first", "1", {"shuffle_3_1_0.data"}},
           GetLocalDirsForExecutors{"first", {"1"}}, DiagnoseCorruption{"first", "1", 3, 1, 0, 0, "CRC32"}}) {
    CHECK_MESSAGE(refused(second.ask(message), {"unauthenticated", "only for application \"second\""}),
                  nameOf(message));
  }
  std::filesystem::create_directory_symlink(root / "first/a", root / "second/link");
  for (const char* directory : {"first/a", "second/../first/b/", "second/link"}) {
    CHECK(refused(second.ask(RegisterExecutor{"second", "2", {root / directory}, 64}), {"another application"}));
  }
  CHECK(refused(second.exchange(Wire::chunkRequest(handle.streamId, 0, false)), {"no open stream"}));
  CHECK(holds(first.exchange(Wire::chunkRequest(handle.streamId, 0, false)), "private"));
}

}  // namespace baton::test::application_test
