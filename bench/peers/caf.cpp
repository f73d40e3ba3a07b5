// CAF's remote actors at their quickest: one work-sharing worker, and messages decoded on the I/O thread.
#include "harness/run.hpp"
#include "peers/exchange.hpp"

#include <caf/all.hpp>
#include <caf/io/middleman.hpp>

#include <deque>

namespace bench {
namespace {

struct TunedConfig : caf::actor_system_config {
  TunedConfig() {
    load<caf::io::middleman>();
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
    set("middleman.workers", 0);
  }
};

/// Messages made ahead of time, which CAF shares instead of copying.
class Messages {
 public:
  explicit Messages(Payloads payloads) {
    while (all_.size() < payloads.count()) all_.push_back(caf::make_message(std::string(payloads.next())));
  }
  const caf::message& next() { return all_[taken_++ % all_.size()]; }

 private:
  std::vector<caf::message> all_;
  std::size_t taken_ = 0;
};

void serve(const Settings& settings) {
  const Exchange exchange(settings);
  Messages blocks(exchange.blocks());
  std::vector<std::string> uploads(kUploadsHeld);
  std::size_t uploaded = 0;
  TunedConfig config;
  caf::actor_system system(config);
  const auto server = system.spawn([&]() -> caf::behavior {
    return {[&](std::string& request) {
      if (exchange.fetch) return blocks.next();
      if (exchange.upload) uploads[uploaded++ % kUploadsHeld] = std::exchange(request, {});
      return caf::make_message(std::move(request));
    }};
  });
  const auto port = system.middleman().publish(server, 0, "127.0.0.1");
  expect(static_cast<bool>(port), "cannot listen");
  print({{"port", *port}});
  system.await_all_actors_done();
}

/// An actor system keeps one connection to a peer, so each connection needs its own.
struct Client {
  explicit Client(const Settings& settings) : exchange(settings) {
    const auto found = system.middleman().remote_actor("127.0.0.1", settings.port());
    expect(static_cast<bool>(found), "cannot connect");
    server = *found;
  }

  void issue(caf::event_based_actor* self, Caller& caller) {
    if (!caller.next()) return;
    self->request(server, caf::infinite, requests.next())
        .then(
            [this, self, &caller](const std::string& reply) {
              exchange.checkReply(reply.size());
              issue(self, caller);
            },
            [this](const caf::error& error) { fail(system.render(error)); });
  }

  Exchange exchange;
  Messages requests{exchange.requests()};
  TunedConfig config;
  caf::actor_system system{config};
  caf::actor server;
};

void call(const Settings& settings) {
  const Exchange exchange(settings);
  std::deque<Client> clients;
  while (clients.size() < exchange.connections) clients.emplace_back(settings);
  Run run(settings, exchange.callers);
  for (std::size_t first = 0; first < clients.size(); ++first) {
    clients[first].system.spawn([&, first](caf::event_based_actor* self) {
      for (std::size_t i = first; i < exchange.callers; i += clients.size()) {
        clients[first].issue(self, run.callers()[i]);
      }
    });
  }
  print(run.finish(exchange.size));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::runMode(argc, argv, {{"serve", bench::serve}, {"call", bench::call}}); }
