#pragma once

#include "sender.hpp"

namespace baton::detail {

/// The way to an endpoint of the same RpcEnv: messages are moved into its Inbox, not serialized.
class LocalRoute final : public Route, public Sender {
 public:
  LocalRoute(std::shared_ptr<EnvCore> env, const std::string& name);

  /// A route that the RpcEnv will find at shutdown.
  static std::shared_ptr<LocalRoute> create(EnvCore& env, const std::string& name);

  Result<void> send(Outgoing message, const SendOptions& options) override;
  void ask(Outgoing message, const std::shared_ptr<FutureCore>& future, const AskOptions& options) override;
  Future<void> ready() override { return Sender::ready(to_); }
  std::shared_ptr<Route> sibling(const std::string& name, unsigned lane) override;
  [[nodiscard]] std::shared_ptr<Inbox> needs() const override;

 private:
  class LocalCall;

  Result<void> post(Outgoing& message, const std::shared_ptr<FutureCore>& future, const AskTerms* terms,
                    const SendOptions& ofSend = {});
  std::shared_ptr<Inbox> findInbox();
  [[nodiscard]] bool hasRoom(const Destination& to) const override;
  void withdraw(PendingCall& call, std::uint64_t ticket, ErrorCode reason, Aftermath& aftermath) override;

  Destination to_;
  std::size_t putAsideBytes_ = 0;
  std::weak_ptr<Inbox> inbox_;
};

}  // namespace baton::detail
