#pragma once

#include <baton/rpc/channel.hpp>
#include <baton/transport/connection.hpp>

#include <list>
#include <variant>

namespace baton::detail {

class EnvCore;

/// What lies behind a Channel: the events of its connection, queued and handed to its handler one at a time.
class ChannelState final : public transport::ConnectionHandler, public std::enable_shared_from_this<ChannelState> {
 public:
  ChannelState(std::shared_ptr<EnvCore> env, std::shared_ptr<transport::Connection> connection,
               std::shared_ptr<Inbox> endpoint, std::unique_ptr<ChannelHandler> handler, bool accepted);

  static Channel open(EnvCore& env, const RpcAddress& address, std::unique_ptr<ChannelHandler> handler);
  /// Takes over an accepted connection whose first frame is not a hello.
  static void accept(EnvCore& env, const std::shared_ptr<transport::Connection>& connection,
                     const transport::RawFrame& first);

  [[nodiscard]] transport::Connection& connection() const { return *connection_; }
  [[nodiscard]] Caller caller() const;
  void flush() const;
  Future<void> ready();
  void setPaused(bool paused);
  void close();

 private:
  struct Piece {
    Buffer bytes;
    bool last;
  };
  struct Event {
    std::variant<Frame, Piece> content;
    std::size_t cost;
  };

  void onOpen() override;
  void onFrame(const transport::RawFrame& frame) override;
  void onBytes(Buffer piece, bool last) override;
  void onReadEnd() override;
  void onDrained() override;
  void onClose(const Error& reason) override;

  void bindToEndpoint();
  void push(Event event);
  void wake(std::unique_lock<std::mutex>& lock);
  void drain();
  void hand(Event& event);
  void endHandler(const Error* reason);

  const std::shared_ptr<EnvCore> env_;
  const std::shared_ptr<transport::Connection> connection_;
  const std::shared_ptr<Inbox> endpoint_;  // Null if the handler runs on the Dispatcher.
  const bool accepted_;
  std::unique_ptr<ChannelHandler> handler_;  // Used by one drain at a time.

  mutable std::mutex mutex_;
  Caller caller_;
  std::list<Event> events_;
  std::size_t queuedBytes_ = 0;
  std::vector<Promise<void>> readyWaiters_;
  std::optional<Error> ended_;
  bool draining_ = false;  // Stays set once the handler has ended.
  bool paused_ = false;
  bool closing_ = false;
};

}  // namespace baton::detail
