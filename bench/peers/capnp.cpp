// Cap'n Proto at its quickest: one event loop at each end, sized messages, and blocks sent without a copy.
#include <kj/string.h>

#ifdef __clang__
// Cap'n Proto 0.9's headers use these, and count on C++20 to supply them. clang rightly does not.
namespace kj {
inline bool operator==(const char* a, const StringPtr& b) { return StringPtr(a) == b; }
inline bool operator!=(const char* a, const StringPtr& b) { return StringPtr(a) != b; }
}  // namespace kj
#endif

#include "harness/run.hpp"
#include "peer.capnp.h"
#include "peers/exchange.hpp"

#include <capnp/rpc-twoparty.h>
#include <kj/async-io.h>

#include <deque>

namespace bench {
namespace {

// Below this size, a copy is cheaper than another segment.
constexpr std::size_t kCopyBelow = 4096;
constexpr capnp::MessageSize kSmallMessage{32, 0};

template <class Builder>
void attach(Builder builder, std::string_view bytes) {
  const capnp::Data::Reader data(reinterpret_cast<const kj::byte*>(bytes.data()), bytes.size());
  if (bytes.size() < kCopyBelow) {
    builder.setBytes(data);
  } else {
    builder.adoptBytes(capnp::Orphanage::getForMessageContaining(builder).referenceExternalData(data));
  }
}

class PeerServer final : public Peer::Server {
 public:
  explicit PeerServer(const Settings& settings) : exchange_(settings), blocks_(exchange_.blocks()) {}

  kj::Promise<void> exchange(ExchangeContext context) override {
    const auto request = context.getParams().getBytes();
    if (exchange_.fetch) {
      attach(context.getResults(kSmallMessage), blocks_.next());
    } else if (exchange_.upload) {
      uploads_[uploaded_++ % kUploadsHeld].assign(request.asChars().begin(), request.size());
    } else {
      context.getResults(capnp::MessageSize{request.size() / sizeof(capnp::word) + 8, 0}).setBytes(request);
    }
    return kj::READY_NOW;
  }

 private:
  Exchange exchange_;
  Payloads blocks_;
  std::vector<std::string> uploads_{kUploadsHeld};
  std::size_t uploaded_ = 0;
};

void serve(const Settings& settings) {
  auto io = kj::setupAsyncIo();
  auto listener = io.provider->getNetwork().parseAddress("127.0.0.1").wait(io.waitScope)->listen();
  capnp::TwoPartyServer server(kj::heap<PeerServer>(settings));
  print({{"port", listener->getPort()}});
  server.listen(*listener).wait(io.waitScope);
}

struct Connection {
  explicit Connection(kj::Own<kj::AsyncIoStream> connected) : stream(kj::mv(connected)) {}

  kj::Own<kj::AsyncIoStream> stream;
  capnp::TwoPartyClient client{*stream};
  Peer::Client peer = client.bootstrap().castAs<Peer>();
};

kj::Promise<void> chain(Peer::Client& peer, Caller& caller, const Exchange& exchange, Payloads& requests) {
  if (!caller.next()) return kj::READY_NOW;
  auto request = peer.exchangeRequest(kSmallMessage);
  attach<Peer::ExchangeParams::Builder>(request, requests.next());
  return request.send().then([&](const capnp::Response<Peer::ExchangeResults>& reply) {
    exchange.checkReply(reply.getBytes().size());
    return chain(peer, caller, exchange, requests);
  });
}

void call(const Settings& settings) {
  const Exchange exchange(settings);
  Payloads requests = exchange.requests();
  auto io = kj::setupAsyncIo();
  auto address = io.provider->getNetwork().parseAddress("127.0.0.1", settings.port()).wait(io.waitScope);
  std::deque<Connection> connections;
  while (connections.size() < exchange.connections) connections.emplace_back(address->connect().wait(io.waitScope));

  Run run(settings, exchange.callers);
  auto chains = kj::heapArrayBuilder<kj::Promise<void>>(exchange.callers);
  for (Caller& caller : run.callers()) {
    chains.add(chain(connections[chains.size() % connections.size()].peer, caller, exchange, requests));
  }
  kj::joinPromises(chains.finish()).wait(io.waitScope);
  print(run.finish(exchange.size));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::runMode(argc, argv, {{"serve", bench::serve}, {"call", bench::call}}); }
