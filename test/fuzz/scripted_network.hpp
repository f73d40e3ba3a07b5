#pragma once

#include <baton/transport/network.hpp>

#include <sys/eventfd.h>

#include <condition_variable>
#include <mutex>

namespace baton::fuzz {

/// What the peer of one connection says, and what it has heard. Thread-safe.
struct Script {
  explicit Script(std::string_view bytes) : unread(bytes) {}

  void waitUntilClosed() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return closed; });
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::string unread;
  std::string heard;
  bool closed = false;
};

/// Plays a Script and then hangs up. It gives about a frame for each read, and after each it waits a few turns of the
/// loop or until it has heard something, so that replies find their requests pending.
class ScriptedStream final : public transport::Stream {
 public:
  explicit ScriptedStream(std::shared_ptr<Script> script) : script_(std::move(script)) {}
  ScriptedStream(const ScriptedStream&) = delete;
  ScriptedStream& operator=(const ScriptedStream&) = delete;
  ~ScriptedStream() override {
    const std::scoped_lock lock(script_->mutex);
    script_->closed = true;
    script_->changed.notify_all();
  }

  [[nodiscard]] int fd() const override { return alwaysReady_.get(); }
  [[nodiscard]] RpcAddress localAddress() const override { return {"127.0.0.1", 1}; }
  [[nodiscard]] RpcAddress remoteAddress() const override { return {"127.0.0.1", 2}; }

  Result<std::size_t> read(std::span<char> into) override {
    const std::scoped_lock lock(script_->mutex);
    if (pause_-- > 0) return 0;
    pause_ = 3;
    std::string& unread = script_->unread;
    if (unread.empty()) return failure(ErrorCode::disconnected, "the script has ended");
    const std::size_t size = unread.copy(into.data(), std::min(into.size(), nextFrame(unread)));
    unread.erase(0, size);
    return size;
  }

  Result<std::size_t> write(std::span<const std::string_view> pieces, bool /*more*/) override {
    const std::scoped_lock lock(script_->mutex);
    const std::size_t before = script_->heard.size();
    for (const std::string_view piece : pieces) script_->heard += piece;
    pause_ = 0;
    return script_->heard.size() - before;
  }

  void endWrites() override {}

 private:
  /// The length that `bytes` claim if they begin a short frame.
  static std::size_t nextFrame(std::string_view bytes) {
    if (bytes.size() < 8 || bytes.find_first_not_of('\0') < 6) return std::string::npos;
    return std::max(8, (static_cast<std::uint8_t>(bytes[6]) << 8) | static_cast<std::uint8_t>(bytes[7]));
  }

  std::shared_ptr<Script> script_;
  UniqueFd alwaysReady_{eventfd(1, EFD_CLOEXEC)};
  int pause_ = 0;
};

/// A network in memory, whose only peers are Scripts: whatever address an input names, no packet leaves the process.
class ScriptedNetwork final : public transport::Network {
 public:
  /// Has a client connect and say `bytes`.
  std::shared_ptr<Script> stageClient(std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    eventfd_write(bell_.get(), 1);
    return incoming_ = std::make_shared<Script>(bytes);
  }
  /// Has one more dialled connection meet a server that says `bytes`.
  void stageServer(std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    outgoing_.push_back(std::make_shared<Script>(bytes));
  }

  Result<std::vector<std::string>> resolve(const std::string& /*host*/) override { return nobody(); }

  Result<std::unique_ptr<transport::Stream>> connect(const RpcAddress& /*address*/) override {
    const std::scoped_lock lock(mutex_);
    if (dialled_ == outgoing_.size()) return nobody();
    return std::make_unique<ScriptedStream>(outgoing_[dialled_++]);
  }

  Result<std::unique_ptr<transport::Acceptor>> listen(const RpcAddress& /*address*/) override {
    return std::make_unique<Port>(*this);
  }

 private:
  class Port final : public transport::Acceptor {
   public:
    explicit Port(ScriptedNetwork& network) : network_(network) {}

    [[nodiscard]] int fd() const override { return network_.bell_.get(); }
    [[nodiscard]] RpcAddress address() const override { return {"127.0.0.1", 1}; }
    Result<std::unique_ptr<transport::Stream>> accept() override {
      const std::scoped_lock lock(network_.mutex_);
      if (eventfd_t rings = 0; eventfd_read(fd(), &rings) != 0) return nullptr;
      return std::make_unique<ScriptedStream>(std::move(network_.incoming_));
    }

   private:
    ScriptedNetwork& network_;
  };

  static tl::unexpected<Error> nobody() { return failure(ErrorCode::unreachable, "nobody is there"); }

  std::mutex mutex_;
  UniqueFd bell_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::shared_ptr<Script> incoming_;
  std::vector<std::shared_ptr<Script>> outgoing_;
  std::size_t dialled_ = 0;
};

}  // namespace baton::fuzz
