#pragma once

#include <baton/endpoints/block_messages.hpp>
#include <baton/rpc/rpc_env.hpp>

#include <algorithm>

namespace baton::blocks {

inline Error toError(const Refusal& refusal) { return {refusal.code, refusal.message}; }

/// The asks of one stream or upload.
class Conversation {
 public:
  Conversation(RpcEndpointRef endpoint, std::uint64_t id) : endpoint_(std::move(endpoint)), id_(id) {}

  [[nodiscard]] std::uint64_t id() const { return id_; }

  /// The transfer has its own timeout, on lack of progress.
  template <class M, class Callback>
  Future<typename M::Reply> ask(M message, Callback callback) const {
    Future<typename M::Reply> reply = endpoint_.ask(std::move(message), {.timeout = Duration::forever()});
    // Only for cancelling. An ordinary copy would have the reply copied, and its bytes kept for as long as the Future.
    Future<typename M::Reply> handle(reply.state());
    std::move(reply).onComplete(std::move(callback));
    return handle;
  }

  void close() const {
    const DetachedScope detached;
    endpoint_.ask(CloseStream{id_});  // An ask fails quietly, and the lease covers that.
  }

 private:
  RpcEndpointRef endpoint_;
  std::uint64_t id_;
};

/// Asks that are cancelled if they are still unanswered when this is destroyed.
template <class Reply>
class PendingAsks {
 public:
  PendingAsks() = default;
  PendingAsks(const PendingAsks&) = delete;
  PendingAsks& operator=(const PendingAsks&) = delete;
  ~PendingAsks() {
    for (const Future<Reply>& ask : asks_) ask.cancel();
  }

  void add(Future<Reply> ask) {
    asks_.erase(asks_.begin(), std::ranges::find_if_not(asks_, &Future<Reply>::isReady));
    asks_.push_back(std::move(ask));
  }

 private:
  std::vector<Future<Reply>> asks_;
};

}  // namespace baton::blocks
