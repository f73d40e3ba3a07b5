#pragma once

#include "delivery.hpp"
#include "inbound_route.hpp"

namespace baton::detail {

/// A message type as a peer has declared it.
struct DeclaredType {
  DeclareType declaration;
  std::uint64_t hash = 0;
  mutable std::atomic<const MessageType*> agreesWith{nullptr};  ///< The last local type that its shapes matched.
};

/// A request whose header has been read.
struct IncomingRequest {
  const transport::LinkMessage& message;
  const DeclaredType& type;
  bool isAsk;
  TimePoint deadline;
  std::optional<TraceContext> trace;
  std::string_view body;  ///< The payload, then the attachments.
  std::uint32_t payloadSize;
  std::uint32_t cost;  ///< 0 if it came on a loan.
  InboxBudget::Loan loan{};
};

/// Answers an ask with `error`, and returns its credit.
void sendFailure(InboundRoute& route, std::int64_t requestId, std::uint32_t cost, const Error& error);

/// A message that came over a connection. It is decoded only when its handler runs.
class RemoteCall final : public Delivery {
 public:
  RemoteCall(std::shared_ptr<InboundRoute> route, std::shared_ptr<Inbox> inbox, IncomingRequest& request);
  ~RemoteCall() override;

  void dispatch() override;

  const std::int64_t requestId;
  RemoteCall* nextInTable = nullptr;  ///< Belongs to the CallTable.

 private:
  void run() override;
  const Handler& findHandler() override;
  void* localMessage() override { return nullptr; }
  bool decode(void (*read)(InputArchive&, void*), void* into) override;
  [[nodiscard]] const Caller& caller() const override;
  void succeed(const ReplyValue* reply) override;
  void refuse(const Error& error) override;
  void leave();

  std::shared_ptr<InboundRoute> route_;
  const DeclaredType& type_;
  InboxBudget::Loan loan_;
  Buffer body_;  // Empty when the payload is inline.
  std::uint32_t payloadSize_;
  std::uint32_t cost_;
  bool begun_ = false;
  std::array<char, 103> inline_;  // NOLINT(*-member-init): saves small messages an allocation.
};

}  // namespace baton::detail
