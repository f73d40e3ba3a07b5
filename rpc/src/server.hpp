#pragma once

#include <baton/rpc/rpc_env_config.hpp>
#include <baton/transport/connection.hpp>
#include <baton/transport/listener.hpp>

#include <deque>

namespace baton::detail {

class EnvCore;

/// The listening side of an RpcEnv: where it may bind, and whom it lets in.
class Server {
 public:
  /// Binds the port, or throws Error.
  explicit Server(EnvCore& env);

  /// Where peers are told to find it.
  [[nodiscard]] const RpcAddress& advertised() const { return advertised_; }
  void start() { listener_->start(); }
  void stop() { listener_->stop(); }

 private:
  [[nodiscard]] std::unique_ptr<transport::Acceptor> bind() const;
  void onAccept(Result<std::unique_ptr<transport::Stream>> stream);
  bool evictUnknown();
  void noteRefusal(const Error& reason);

  EnvCore& env_;
  RpcAddress advertised_;
  std::size_t limit_;
  std::shared_ptr<transport::Listener> listener_;

  // For the holder of the listener's loop.
  std::deque<std::pair<TimePoint, std::weak_ptr<transport::Connection>>> unknown_;
  TimePoint quietUntil_{};
};

}  // namespace baton::detail
