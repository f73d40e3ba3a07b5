#pragma once

#include <baton/transport/loop.hpp>
#include <baton/transport/network.hpp>

namespace baton::transport {

/// Takes connections from a bound port.
class Listener final : public Watcher {
 public:
  /// Gets each connection, or the reason why none can be taken for now, from the holder of the loop.
  using Accept = Function<void(Result<std::unique_ptr<Stream>>)>;

  Listener(std::shared_ptr<Loop> loop, std::unique_ptr<Acceptor> acceptor, Accept accept)
      : loop_(std::move(loop)), acceptor_(std::move(acceptor)), accept_(std::move(accept)) {}

  /// Until this, peers wait in the kernel's backlog. Any thread may call it, any number of times.
  void start();
  /// Frees the port soon. Any thread may call it.
  void stop();

 private:
  void onReady(bool readable, bool writable) override;
  void onScheduled() override;
  void onLoopClosed() override;

  std::shared_ptr<Loop> loop_;
  std::unique_ptr<Acceptor> acceptor_;
  Accept accept_;
  std::atomic<bool> started_{false};
  std::atomic<bool> stopped_{false};
};

}  // namespace baton::transport
