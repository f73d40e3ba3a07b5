#pragma once

#include <baton/transport/loop.hpp>
#include <baton/transport/transport_context.hpp>

#include <deque>

namespace baton::transport {

/// Resolves a name and tries its addresses in turn. For the holder of its loop.
class Dialer final : public Watcher {
 public:
  using Done = Function<void(Result<std::unique_ptr<Stream>>)>;

  Dialer(std::shared_ptr<TransportContext> context, std::shared_ptr<Loop> loop, RpcAddress peer, Done done)
      : context_(std::move(context)), loop_(std::move(loop)), peer_(std::move(peer)), done_(std::move(done)) {}

  /// Calls `done` once, unless the loop closes first.
  void start();

 private:
  void onReady(bool readable, bool writable) override;
  void onLoopClosed() override;

  std::shared_ptr<Dialer> self() { return std::static_pointer_cast<Dialer>(shared_from_this()); }
  void resolve();
  void tryNext();
  void giveUpAttempt(const std::string& reason);
  void armTimeout();
  void finish(Result<std::unique_ptr<Stream>> outcome);

  std::shared_ptr<TransportContext> context_;
  std::shared_ptr<Loop> loop_;
  RpcAddress peer_;
  Done done_;
  std::deque<std::string> hosts_;  // The first is being tried.
  std::unique_ptr<Stream> stream_;
  std::string failures_;
  unsigned attempt_ = 0;
  TimerId timer_{};
};

}  // namespace baton::transport
