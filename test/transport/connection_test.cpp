#include <baton/transport/connection.hpp>

#include <support/checks.hpp>
#include <support/socket.hpp>

namespace baton::transport::connection_test {

/// The test's own thread turns the loop, and no timer falls due.
struct ManualHost final : LoopHost {
  void ensureAttended() override {}
  [[nodiscard]] bool isOwnTurn() const override { return true; }
  [[nodiscard]] bool isOwnThread() const override { return false; }
  void offload(Function<void()> work) override { work(); }
  void detach(Function<void()> work) override { work(); }
  [[nodiscard]] TimePoint now() const override { return {}; }
  TimerId startTimer(TimePoint due, Function<void()> /*action*/) override { return {due, 1}; }
  void cancelTimer(TimerId /*timer*/) override {}
};

struct CloseCounter final : ConnectionHandler {
  void onFrame(const RawFrame& /*frame*/) override {}
  void onBytes(Buffer /*piece*/, bool /*last*/) override {}
  void onClose(const Error& /*reason*/) override { ++closes; }

  int closes = 0;
};

TEST_CASE("a connection that is finished before it is started tells its handler once") {
  const test::Listener listener;
  ManualHost host;
  const auto loop = std::make_shared<Loop>(host);
  const auto context = std::make_shared<TransportContext>();
  context->network = std::make_shared<Network>();
  const auto connection = std::make_shared<Connection>(context, loop);
  connection->finish();
  loop->runQueued();

  const auto handler = std::make_shared<CloseCounter>();
  connection->dial({"127.0.0.1", listener.port()}, handler);
  loop->runQueued();
  loop->runQueued();
  CHECK(handler->closes == 1);
  loop->close();
  CHECK(handler->closes == 1);
  CHECK(context->connections == 0);
}

}  // namespace baton::transport::connection_test
