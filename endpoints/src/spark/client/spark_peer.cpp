#include "spark/client/spark_peer.hpp"

#include <baton/base/text.hpp>
#include <baton/rpc/rpc_env.hpp>

#include "client/dialect.hpp"

#include <array>

namespace baton::spark {
namespace {

constexpr std::size_t kMostIdleConnections = 16;

/// Spark's failures have no codes, so their words have to do.
struct KnownFailure {
  std::string_view words;
  ErrorCode code;
  std::string_view advice{};
};

constexpr auto kKnownFailures = std::to_array<KnownFailure>({
    {"is not registered", ErrorCode::notFound, blocks::kShuffleServiceAdvice},
    {"UnrecognizedBlockId", ErrorCode::invalidArgument, "; Spark takes only its own ids, such as test_<text>"},
    {"Unexpected block id format", ErrorCode::invalidArgument, "; a shuffle service has only shuffle and RDD blocks"},
    {"BlockNotFoundException", ErrorCode::notFound},
    {"NoSuchElementException", ErrorCode::notFound},
    {"NoSuchFileException", ErrorCode::notFound},
    {"FileNotFoundException", ErrorCode::notFound},
    {"Baton: notFound", ErrorCode::notFound},
});

std::string firstLineOf(std::string_view text) {
  constexpr std::size_t kLongestLine = 1000;
  return printable(text.substr(0, std::min(text.find('\n'), kLongestLine)));
}

}  // namespace

struct Connection::Switchboard {
  std::shared_ptr<Conversation> current(bool closing = false) {
    const std::scoped_lock lock(mutex);
    closed = closed || closing;
    return conversation.lock();
  }

  std::mutex mutex;
  std::weak_ptr<Conversation> conversation;
  bool closed = false;
};

class Connection::Forwarder final : public ChannelHandler {
 public:
  explicit Forwarder(std::shared_ptr<Switchboard> switchboard) : switchboard_(std::move(switchboard)) {}

  void onFrame(const Channel& channel, Frame frame) override {
    if (frame.type == FrameType::oneWayMessage) return;
    if (const auto conversation = switchboard_->current()) return conversation->onFrame(std::move(frame));
    switchboard_->current(true);
    channel.close();
  }
  void onBytes(const Channel& /*channel*/, Buffer piece, bool last) override {
    if (const auto conversation = switchboard_->current()) conversation->onBytes(std::move(piece), last);
  }
  void onClose(const Error& reason) override {
    if (const auto conversation = switchboard_->current(true)) conversation->onClose(reason);
  }

 private:
  std::shared_ptr<Switchboard> switchboard_;
};

Connection::Connection(RpcEnv& env, const RpcAddress& address, std::weak_ptr<Conversation> conversation)
    : switchboard_(std::make_shared<Switchboard>()), channel_([&] {
        handTo(std::move(conversation));
        const DetachedScope detached;  // The connection outlives the endpoint that happens to be calling.
        return env.openChannel(address, std::make_unique<Forwarder>(switchboard_));
      }()) {}

Connection::~Connection() {
  handTo({});
  channel_.abort();  // A peer that is backed up reads nothing, and would send all that it was asked for.
}

bool Connection::handTo(std::weak_ptr<Conversation> conversation) {
  const std::scoped_lock lock(switchboard_->mutex);
  switchboard_->conversation = std::move(conversation);
  return !switchboard_->closed;
}

void Connection::ask(std::int64_t requestId, BlockMessage message) const {
  channel_.write({.type = FrameType::rpcRequest, .id = requestId, .body = encode(std::move(message))});
}

SparkPeer::SparkPeer(std::shared_ptr<RpcEnv> env, RpcAddress address, std::string appId, std::string execId)
    : env_(std::move(env)), address_(std::move(address)), appId_(std::move(appId)), execId_(std::move(execId)) {
  if (appId_.empty()) appId_ = env_->config().sparkAuthOptions.appId;
}

std::unique_ptr<Connection> SparkPeer::connect(const std::weak_ptr<Conversation>& conversation) {
  {
    const std::scoped_lock lock(mutex_);
    while (!idle_.empty()) {
      std::unique_ptr<Connection> connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->handTo(conversation)) return connection;
    }
  }
  return std::make_unique<Connection>(*env_, address_, conversation);
}

void SparkPeer::release(std::unique_ptr<Connection> connection) {
  const std::scoped_lock lock(mutex_);
  if (connection->handTo({}) && idle_.size() < kMostIdleConnections) idle_.push_back(std::move(connection));
}

Error errorFromSpark(std::string_view text) {
  constexpr std::string_view kCause = "\nCaused by: ";
  std::string summary = firstLineOf(text);
  if (const std::size_t cause = text.rfind(kCause); cause != std::string_view::npos) {
    summary += ", caused by " + firstLineOf(text.substr(cause + kCause.size()));
  }
  for (const KnownFailure& known : kKnownFailures) {
    if (summary.find(known.words) != std::string::npos) return {known.code, summary.append(known.advice)};
  }
  return {ErrorCode::remote, summary};
}

Error unexpectedFrame(const Frame& frame) {
  return {ErrorCode::badMessage,
          "the Spark peer sent a frame of type " + std::to_string(static_cast<int>(frame.type)) + " out of turn"};
}

}  // namespace baton::spark
