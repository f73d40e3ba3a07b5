#pragma once

#include "spark/block_messages.hpp"

#include <baton/rpc/channel.hpp>

#include <mutex>

namespace baton::spark {

/// What has a Connection to itself for a while. Calls come one at a time, on the RpcEnv's threads.
class Conversation {
 public:
  virtual ~Conversation() = default;

  virtual void onFrame(Frame frame) = 0;
  virtual void onBytes(Buffer piece, bool last) = 0;
  virtual void onClose(const Error& reason) = 0;
};

/// A connection to a Spark server, closed when this is destroyed. Replies to streams are matched by their order alone,
/// and a paused stream holds up all behind it, so two conversations never share one.
class Connection {
 public:
  Connection(RpcEnv& env, const RpcAddress& address, std::weak_ptr<Conversation> conversation);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Directs what arrives from now on, or returns false if it has closed.
  bool handTo(std::weak_ptr<Conversation> conversation);
  /// Sends an RpcRequest.
  void ask(std::int64_t requestId, BlockMessage message) const;
  [[nodiscard]] const Channel& channel() const { return channel_; }

 private:
  struct Switchboard;
  class Forwarder;

  std::shared_ptr<Switchboard> switchboard_;
  Channel channel_;
};

/// A Spark server, whose files are wanted of it, and the connections to it that are idle. Thread-safe.
class SparkPeer {
 public:
  SparkPeer(std::shared_ptr<RpcEnv> env, RpcAddress address, std::string appId, std::string execId);

  [[nodiscard]] const std::string& appId() const { return appId_; }
  [[nodiscard]] const std::string& execId() const { return execId_; }

  /// An idle connection, or else a new one.
  std::unique_ptr<Connection> connect(const std::weak_ptr<Conversation>& conversation);
  /// Takes back a connection that has no request unanswered and no stream open, and is not paused.
  void release(std::unique_ptr<Connection> connection);

 private:
  std::shared_ptr<RpcEnv> env_;
  RpcAddress address_;
  std::string appId_;
  std::string execId_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

/// The Error in the text of a failure from Spark, which is usually a Java stack trace.
Error errorFromSpark(std::string_view text);

/// The Error for a frame that answers nothing that was asked.
Error unexpectedFrame(const Frame& frame);

}  // namespace baton::spark
