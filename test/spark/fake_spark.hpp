#pragma once

#include <support/events.hpp>

#include "wire.hpp"

#include <list>
#include <map>
#include <thread>

namespace baton::test {

/// A block server with the habits of Spark's, on threads of its own. Set it up before a client connects.
class FakeSpark {
 public:
  enum class Kind : std::uint8_t {
    executor,        ///< One missing block fails the whole open, and a second upload keeps the first content.
    shuffleService,  ///< A missing block fails its chunk, and shifts those after it.
  };

  explicit FakeSpark(Kind kind) : kind_(kind), acceptor_([this] { acceptAll(); }) {}
  FakeSpark(const FakeSpark&) = delete;
  FakeSpark& operator=(const FakeSpark&) = delete;
  ~FakeSpark() {
    listener_.shut();
    acceptor_.join();
    for (const Peer& peer : peers_) peer.wire.socket.reset();
  }

  [[nodiscard]] RpcAddress address() const { return {"127.0.0.1", listener_.port()}; }
  void put(const std::string& id, std::string bytes) {
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(id, std::move(bytes));
  }
  std::optional<std::string> find(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.find(id);
    return found != blocks_.end() ? std::optional(found->second) : std::nullopt;
  }

  Events<spark::BlockMessage> messages;
  Events<int> connections;
  Events<std::string> cutShort;           ///< The blocks that a client did not read to their end.
  std::atomic<bool> swapsReplies{false};  ///< Answers each pair of StreamRequests in the wrong order.

 private:
  struct Peer {
    Wire wire;
    std::vector<std::string> stream{};
    std::size_t next = 0;
    std::jthread thread{};
  };

  void acceptAll() try {
    while (true) {
      Peer& peer = peers_.emplace_back(Peer{Wire(listener_.accept())});
      connections.push(0);
      peer.thread = std::jthread([this, &peer] { serve(peer); });
    }
  } catch (const Error&) {  // The listener has been shut.
  }

  void serve(Peer& peer) try {
    while (true) {
      const Frame frame = peer.wire.read();
      if (frame.type == FrameType::streamRequest) {
        sendStream(peer, swapsReplies ? peer.wire.read().name : frame.name);
      } else if (frame.type != FrameType::oneWayMessage) {
        const Result<Buffer> body =
            spark::decode(frame.body).and_then([&](auto message) { return answer(peer, message, frame); });
        peer.wire.write(body ? Frame{.type = FrameType::rpcResponse, .id = frame.id, .body = *body}
                             : Frame{.type = FrameType::rpcFailure, .id = frame.id, .error = body.error().what()});
      }
    }
  } catch (const Error&) {  // The client has gone.
  }

  static std::string missing(const std::string& id) {
    return "java.lang.RuntimeException: Failed\n\tat a.B.c(B.java:1)\nCaused by: java.nio.file.NoSuchFileException: " +
           id + "\n\t... 9 more";
  }

  Result<Buffer> answer(Peer& peer, const spark::BlockMessage& message, const Frame& frame) {
    messages.push(message);
    if (const auto* upload = std::get_if<spark::UploadBlock>(&message)) {
      return store(upload->blockId, std::string(upload->data.view()));
    }
    if (const auto* upload = std::get_if<spark::UploadBlockStream>(&message)) {
      return store(upload->blockId, peer.wire.readExactly(static_cast<std::size_t>(frame.byteCount)));
    }
    std::vector<std::string> ids;
    if (const auto* fetch = std::get_if<spark::FetchShuffleBlocks>(&message)) {
      for (const spark::ShuffleBlock& block : spark::chunksOf(*fetch)) ids.push_back(block.id());
    } else {
      ids = std::get<spark::OpenBlocks>(message).blockIds;
    }
    for (const std::string& id : ids) {
      if (kind_ == Kind::executor && !find(id)) return failure(ErrorCode::remote, missing(id));
    }
    peer.stream = ids;
    peer.next = 0;
    return encode(spark::StreamHandle{77, static_cast<std::int32_t>(ids.size())});
  }

  Result<Buffer> store(const std::string& id, std::string bytes) {
    if (kind_ != Kind::executor) return failure(ErrorCode::remote, "java.lang.UnsupportedOperationException: upload");
    put(id, std::move(bytes));
    return {};
  }

  void sendStream(Peer& peer, const std::string& name) {
    const std::string& id = peer.stream.at(peer.next);
    const std::optional<std::string> bytes = find(id);
    if (!bytes) {
      peer.wire.write({.type = FrameType::streamFailure, .name = name, .error = missing(id)});
      return;
    }
    ++peer.next;
    const Frame response{.type = FrameType::streamResponse, .name = name, .byteCount = std::ssize(*bytes)};
    if (!peer.wire.write(response, *bytes)) cutShort.push(id);
  }

  Kind kind_;
  std::mutex mutex_;
  std::map<std::string, std::string> blocks_;
  Listener listener_;
  std::list<Peer> peers_;
  std::thread acceptor_;
};

}  // namespace baton::test
