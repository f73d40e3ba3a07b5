#include <baton/transport/network.hpp>
#include <baton/transport/send_queue.hpp>

#include <support/checks.hpp>
#include <support/socket.hpp>
#include <support/temp_dir.hpp>

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <array>

namespace baton::transport::send_queue_test {

TEST_CASE("bytes that use up the budget leave at once, since the file behind them may take a ring") {
  const test::TempDir directory;
  test::writeFile(directory / "file", "text");
  const test::Listener listener;
  const auto stream = orThrow(Network().connect({"127.0.0.1", listener.port()}));
  const test::Socket peer = listener.accept();

  SendQueue queue;
  const std::uint64_t budget = queue.append({"marker"});
  queue.append({"head"}, std::array{Buffer::fromFile(directory / "file")});
  REQUIRE(queue.writeTo(*stream, budget, true) == SendQueue::Stop::budget);
  int heldBack = -1;
  REQUIRE(ioctl(stream->fd(), SIOCOUTQNSD, &heldBack) == 0);
  CHECK(heldBack == 0);
  CHECK(peer.read(budget) == "marker");
}

}  // namespace baton::transport::send_queue_test
