#include <support/events.hpp>
#include <support/proxy.hpp>

namespace baton::test {

Proxy::Proxy(int serverPort) : acceptor_([this, serverPort] { acceptAll(serverPort); }) {}

Proxy::~Proxy() {
  listener_.shut();
  acceptor_.join();
  cut();
  for (Link& link : links_) link.pumps = {};
}

void Proxy::acceptAll(int serverPort) try {
  while (true) {
    Socket client = listener_.accept();
    try {
      Socket server = Socket::connect(serverPort);
      const std::scoped_lock lock(mutex_);
      links_.push_back({std::move(client), std::move(server)});
      Link& link = links_.back();
      link.pumps = {std::jthread(&Proxy::pump, this, std::ref(link), Way::toServer),
                    std::jthread(&Proxy::pump, this, std::ref(link), Way::toClient)};
    } catch (const Error&) {  // The server is down, so the client is dropped.
    }
  }
} catch (const Error&) {  // The listener was shut.
}

void Proxy::pump(Link& link, Way way) {
  const Socket& from = way == Way::toServer ? link.client : link.server;
  const Socket& to = way == Way::toServer ? link.server : link.client;
  std::string held;
  while (true) {
    if (held.empty()) held = from.readSome();
    const std::optional<std::string> piece = admit(link, way, held);
    if (!piece) return;
    if (piece->empty()) return to.endWrites();
    if (!to.write(*piece)) return from.reset();
  }
}

std::optional<std::string> Proxy::admit(Link& link, Way way, std::string& held) {
  std::unique_lock lock(mutex_);
  Flow& flow = flows_[static_cast<std::size_t>(way)];
  if (delay_.count() > 0) changed_.wait_for(lock, delay_, [&] { return link.cut; });
  changed_.wait(lock, [&] { return link.cut || flow.stallAt != flow.passed; });
  if (!link.cut && !held.empty() && flow.cutAt == flow.passed) {
    flow.cutAt.reset();
    cutLocked();
  }
  if (link.cut) return std::nullopt;

  std::uint64_t end = flow.passed + held.size();
  end = std::min({end, flow.cutAt.value_or(end), flow.stallAt.value_or(end)});
  std::string piece = held.substr(0, end - flow.passed);
  held.erase(0, piece.size());
  if (flow.flipAt && *flow.flipAt < end) piece[*std::exchange(flow.flipAt, std::nullopt) - flow.passed] ^= 1;
  flow.passed = end;
  changed_.notify_all();
  return piece;
}

void Proxy::cutLocked() {
  for (Link& link : links_) {
    if (std::exchange(link.cut, true)) continue;
    link.client.reset();
    link.server.reset();
  }
  changed_.notify_all();
}

void Proxy::cut() {
  const std::scoped_lock lock(mutex_);
  cutLocked();
}

void Proxy::schedule(Way way, std::optional<std::uint64_t> Flow::* fault, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Flow& flow = flows_[static_cast<std::size_t>(way)];
  flow.*fault = flow.passed + bytes;
  changed_.notify_all();
}

void Proxy::cutAfter(Way way, std::uint64_t bytes) { schedule(way, &Flow::cutAt, bytes); }

void Proxy::stall(Way way, std::uint64_t bytes) { schedule(way, &Flow::stallAt, bytes); }

void Proxy::flipBitAfter(Way way, std::uint64_t bytes) { schedule(way, &Flow::flipAt, bytes); }

void Proxy::resume() {
  const std::scoped_lock lock(mutex_);
  for (Flow& flow : flows_) flow.stallAt.reset();
  changed_.notify_all();
}

void Proxy::delay(std::chrono::milliseconds span) {
  const std::scoped_lock lock(mutex_);
  delay_ = span;
}

std::uint64_t Proxy::passed(Way way) const {
  const std::scoped_lock lock(mutex_);
  return flows_[static_cast<std::size_t>(way)].passed;
}

void Proxy::waitUntilPassed(Way way, std::uint64_t total) const {
  std::unique_lock lock(mutex_);
  const Flow& flow = flows_[static_cast<std::size_t>(way)];
  if (changed_.wait_for(lock, kPatience, [&] { return flow.passed >= total; })) return;
  throw std::runtime_error("only " + std::to_string(flow.passed) + " of " + std::to_string(total) + " bytes passed");
}

std::size_t Proxy::connections() const {
  const std::scoped_lock lock(mutex_);
  return links_.size();
}

}  // namespace baton::test
