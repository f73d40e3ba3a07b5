// Targets that feed a whole RpcEnv: hellos, envelopes, block requests in both dialects, their replies, and URIs.
#include <baton/baton.hpp>

#include "samples.hpp"
#include "scripted_network.hpp"

namespace baton::fuzz::connections {

using namespace std::chrono_literals;

struct Note {
  RpcEndpointRef replyTo{};
  Buffer bytes{};
};
struct Query {
  using Reply = Note;
  Everything value{};
};

/// For calls that have to be answered, however busy the machine is.
constexpr auto kPatience = 60s;

/// Small limits, so that libFuzzer's own limit on an allocation shows one that ignores them. No rings, since an offer
/// names another process.
RpcEnvConfig configOn(std::shared_ptr<transport::Network> network, std::optional<int> port, Duration timeout = 1s) {
  RpcEnvConfig config{
      .port = port, .sameHost = false, .askTimeout = timeout, .lookupTimeout = timeout, .drainTimeout = 10ms};
  config.maxMessageSize = config.maxChannelFrameSize = 1 << 20;
  config.pollTime = 0s;
  config.logger.level = LogLevel::off;
  config.network = std::move(network);
  return config;
}

void setUpEndpoints(RpcEnv& env) {
  env.setupEndpoint(
      "echo", [](const Query& query) { return Note{{}, Buffer(query.value.text)}; },
      [](const Note& note) {
        if (note.replyTo && note.bytes.size() > 1) std::ignore = note.replyTo.trySend(Note{});
      });
  const auto store = BlockManager::open({.memoryQuota = 16 << 20});
  store->put("test_a", Buffer(std::string("bytes")));
  env.setupEndpoint<BlockTransferEndpoint>(BlockTransferEndpoint::kName, store,
                                           BlockServerLimits{.lease = 1s, .resumeWindow = 10ms});
}

/// Each call may fail, but has to end. Once the connection has gone, the rest would only wait to reconnect.
template <class T>
void finish(const Future<T>& call) {
  const Result<T>& outcome = call.result();
  if (outcome) return;
  const ErrorCode code = outcome.error().code();
  if (code != ErrorCode::notFound && code != ErrorCode::remote) throw Error(outcome.error());
}

void callEndpoints(RpcEnv& env, const RpcAddress& peer) {
  const RpcEndpointRef echo = env.endpointRef(peer, "echo");
  std::ignore = echo.trySend(Note{echo, Buffer(std::string("note"))});
  const Future<Note> cancelled = echo.ask(Query{everything()}, {.trace = TraceContext{{1}, {2}}});
  finish<Note>(echo.ask(Query{everything()}));
  cancelled.cancel();
  finish(env.asyncSetupEndpointRef(peer, "absent"));
  finish(env.statsOf(peer));
}

void transferBlocks(RpcEnv& env, const RpcAddress& peer) {
  const BlockTransferService service(env, {.maxRetries = 0});
  finish<void>(service.fetchBlocks(peer, {"test_a", "test_absent"}, [](std::string_view, const Result<Buffer>&) {}));
  finish(service.uploadBlock(peer, "test_new", Buffer(std::string("new"))));
  finish<Buffer>(service.fetchRange(peer, "test_a", 1, 2));
  finish(service.listBlocks(peer));
  finish(service.removeBlock(peer, "test_new"));
}

/// The kinds of business that a client may have.
constexpr std::array kConversations{callEndpoints, transferBlocks};

/// Real TCP on loopback that keeps what each connection carried.
class RecordingNetwork final : public transport::Network {
 public:
  Result<std::unique_ptr<transport::Stream>> connect(const RpcAddress& address) override {
    return std::make_unique<Recorder>(orThrow(Network::connect(address)), records.emplace_back());
  }

  struct Record {
    std::string sent;
    std::string received;
  };
  std::list<Record> records;

 private:
  struct Recorder final : transport::LayeredStream {
    Recorder(std::unique_ptr<Stream> lower, Record& to) : LayeredStream(std::move(lower)), record(to) {}

    Result<bool> connected() override { return lower().connected(); }
    Result<std::size_t> read(std::span<char> into) override {
      auto got = lower().read(into);
      record.received.append(into.data(), got.value_or(0));
      return got;
    }
    Result<std::size_t> write(std::span<const std::string_view> pieces, bool /*more*/) override {
      auto taken = lower().write(pieces.first(1), false);
      record.sent += pieces[0].substr(0, taken.value_or(0));
      return taken;
    }

    Record& record;
  };
};

std::shared_ptr<RecordingNetwork> recordConversation(std::uint8_t kind) {
  disableChecksums(true);
  RpcEnv server(configOn(nullptr, 0));
  setUpEndpoints(server);
  auto network = std::make_shared<RecordingNetwork>();
  RpcEnv client(configOn(network, {}, kPatience));
  kConversations.at(kind)(client, server.address());
  return network;
}

/// The input is all that one client sends.
void serve(std::string_view input) {
  static const auto network = std::make_shared<ScriptedNetwork>();
  static RpcEnv* const env = [] {
    disableChecksums(true);
    auto* made = new RpcEnv(configOn(network, 0));
    setUpEndpoints(*made);
    return made;
  }();
  network->stageClient(input)->waitUntilClosed();
  expect(env->endpointRef(env->address(), "echo").ask(Query{}, {.timeout = kPatience}).result().has_value());
}

const Target server("server", serve, [] {
  Seeds seeds = sparkConversations();
  for (const std::uint8_t kind : {0, 1}) {
    const auto recording = recordConversation(kind);
    for (const auto& record : recording->records) seeds.push_back(record.sent);
  }
  return seeds;
});

const std::string kNextConnection = "<next>";

/// The input is the kind of conversation, then all that the server answers on each connection.
void callServer(std::string_view input) {
  disableChecksums(true);
  const auto network = std::make_shared<ScriptedNetwork>();
  const auto converse = kConversations[draw<std::uint8_t>(input) % kConversations.size()];
  for (std::size_t end = 0; (end = input.find(kNextConnection)) != std::string_view::npos;) {
    network->stageServer(input.substr(0, end));
    input.remove_prefix(end + kNextConnection.size());
  }
  network->stageServer(input);
  RpcEnv env(configOn(network, {}));
  accepts([&] { converse(env, {"127.0.0.1", 2}); });
}

Seeds serverAnswers() {
  const auto refusal = [](const char* text) {
    return bytesOf({.type = FrameType::rpcFailure, .id = 1, .error = text});
  };
  Seeds seeds{'\0' + refusal("unauthenticated: no")};
  for (const char kind : {'\0', '\1'}) {
    const auto recording = recordConversation(kind);
    seeds.emplace_back(1, kind);
    for (const auto& record : recording->records) seeds.back() += record.received + kNextConnection;
  }
  const std::string opened =
      '\1' + refusal("Unknown message type: 88") + kNextConnection +
      bytesOf({.type = FrameType::rpcResponse, .id = 1, .body = encode(spark::StreamHandle{7, 2})});
  seeds.push_back(opened + bytesOf({.type = FrameType::streamResponse, .name = "7_0", .byteCount = 3}) + "raw" +
                  bytesOf({.type = FrameType::streamFailure, .name = "7_1", .error = "java.io.IOException: no"}));
  seeds.push_back(opened +
                  bytesOf({.type = FrameType::chunkFetchSuccess, .id = 7, .body = Buffer(std::string("raw"))}) +
                  bytesOf({.type = FrameType::chunkFetchFailure, .id = 7, .index = 1, .error = "no"}));
  return seeds;
}

const Target client("client", callServer, serverAnswers);

void parseUris(std::string_view input) {
  static RpcEnv* const env = new RpcEnv(configOn(std::make_shared<ScriptedNetwork>(), {}));
  if (const auto address = RpcAddress::parse(input)) {
    expect(RpcAddress::parse(address->toString()).value_or(RpcAddress()) == *address);
  }
  if (const auto trace = TraceContext::parse(input)) {
    expect(TraceContext::parse(trace->toString()).value_or(TraceContext()) == *trace);
  }
  expect(!accepts([&] { env->setupEndpointRefByURI(input); }));
}

const Target uris("uris", parseUris, [] {
  return Seeds{"baton://name@host:52345", "baton://a@[::1]:1",
               "baton-client://name",     "127.0.0.1:80",
               "[fe80::1%lo]:7",          "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"};
});

}  // namespace baton::fuzz::connections
