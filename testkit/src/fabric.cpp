#include "fabric.hpp"

#include <baton/base/text.hpp>

#include <sys/eventfd.h>

#include <algorithm>

namespace baton::testkit {
namespace {

Error refused() { return {ErrorCode::unreachable, "Connection refused"}; }

void refresh(End& end) {
  using enum Readiness::State;
  if (end.ending || end.taken < end.arrived.size()) return end.readiness.set(readable);
  end.readiness.set(end.open ? quiet : connecting);
}

void breakWire(Wire& wire) {
  for (End* end : {&wire.dialler, &wire.acceptor}) {
    end->coming.clear();
    if (!end->ending) end->ending = Error(ErrorCode::disconnected, "Connection reset by peer");
    refresh(*end);
  }
  if (!wire.acceptor.open) wire.acceptor.closed = true;
}

}  // namespace

Readiness::Readiness(State state) : fd_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!fd_) throw systemError("make a simulated socket", errno);
  set(state);
}

void Readiness::set(State state) {
  const State before = std::exchange(state_, state);
  if (before == state) return;
  eventfd_t ignored = 0;
  if (before != State::quiet) eventfd_read(fd(), &ignored);
  // An eventfd is readable unless it is 0, and writable unless it is at its largest.
  if (state != State::quiet) eventfd_write(fd(), state == State::readable ? 1 : ~eventfd_t{1});
}

std::shared_ptr<Node> Fabric::addNode(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Node>& node = nodes_[name];
  if (!node || node->killed) node = std::make_shared<Node>(Node{name});
  return node;
}

void Fabric::requireNode(const std::string& name) const {
  if (!nodes_.contains(name)) throw Error(ErrorCode::notFound, "the Simulation has no node named " + inQuotes(name));
}

Fabric::Path& Fabric::pathOf(const std::string& first, const std::string& second) {
  requireNode(first);
  requireNode(second);
  return paths_[std::minmax(first, second)];
}

void Fabric::setDelay(const std::string& first, const std::string& second, Duration delay) {
  const std::scoped_lock lock(mutex_);
  pathOf(first, second).delay = delay;
}

void Fabric::setCut(const std::string& first, const std::string& second, bool cut) {
  const std::scoped_lock lock(mutex_);
  pathOf(first, second).cut = cut;
}

void Fabric::disconnect(const std::string& first, const std::string& second) {
  const std::scoped_lock lock(mutex_);
  const Path* path = &pathOf(first, second);
  for (const auto& [key, wire] : wires_) {
    if (&pathOf(wire->dialler.node->name, wire->acceptor.node->name) == path) breakWire(*wire);
  }
}

void Fabric::kill(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  requireNode(name);
  const std::shared_ptr<Node> node = nodes_[name];
  node->killed = true;
  std::erase_if(ports_, [&](const auto& entry) { return entry.second->node == node; });
  for (const auto& [key, wire] : wires_) {
    for (End* end : {&wire->dialler, &wire->acceptor}) {
      if (end->node != node || (end == &wire->acceptor && !end->open)) continue;
      // Its peers hear of it as of anything else: after the delay, and not across a cut.
      send(*wire, wire->opposite(*end), Packet::Kind::end);
      end->coming.clear();
      end->ending = Error(ErrorCode::disconnected, "this node was killed");
      refresh(*end);
    }
  }
}

std::size_t Fabric::dials(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(mutex_);
  pathOf(from, to);
  return dials_[{from, to}];
}

TimePoint Fabric::arrivalAt(Wire& wire, const End& end) {
  if (end.coming.empty() || pathOf(wire.dialler.node->name, wire.acceptor.node->name).cut) return kNever;
  return end.coming.front().due;
}

TimePoint Fabric::nextArrival() {
  const std::scoped_lock lock(mutex_);
  TimePoint next = kNever;
  for (const auto& [key, wire] : wires_) {
    next = std::min({next, arrivalAt(*wire, wire->dialler), arrivalAt(*wire, wire->acceptor)});
  }
  return next;
}

void Fabric::deliverNext() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(wires_,
                [](const auto& entry) { return entry.second->dialler.closed && entry.second->acceptor.closed; });
  auto next = wires_.upper_bound(lastServed_);
  for (std::size_t looked = 0; looked < wires_.size(); ++looked, ++next) {
    if (next == wires_.end()) next = wires_.begin();
    const auto& [key, wire] = *next;
    End& end = arrivalAt(*wire, wire->dialler) <= now() ? wire->dialler : wire->acceptor;
    if (arrivalAt(*wire, end) > now()) continue;
    while (arrivalAt(*wire, end) <= now()) {
      Packet packet = std::move(end.coming.front());
      end.coming.pop_front();
      arrive(wire, end, packet);
    }
    refresh(end);
    lastServed_ = key;
    return;
  }
}

void Fabric::arrive(const std::shared_ptr<Wire>& wire, End& end, Packet& packet) {
  if (end.ending) return;
  switch (packet.kind) {
    case Packet::Kind::dial: return answerDial(wire);
    case Packet::Kind::answer: end.open = true; return;
    case Packet::Kind::bytes: end.arrived += packet.bytes; return;
    case Packet::Kind::end: end.ending = end.open ? transport::peerClosed() : refused(); return;
  }
}

void Fabric::answerDial(const std::shared_ptr<Wire>& wire) {
  Port* port = portAt(wire->acceptor.address);
  if (port == nullptr || wire->dialler.closed) {
    wire->acceptor.closed = true;
    return send(*wire, wire->dialler, Packet::Kind::end);
  }
  wire->dialler.address = {"127.0.0.1", nextPort_++};
  wire->acceptor.node = port->node;
  wire->acceptor.open = true;
  port->backlog.push_back(wire);
  port->readiness.set(Readiness::State::readable);
  send(*wire, wire->dialler, Packet::Kind::answer);
}

void Fabric::send(Wire& wire, End& to, Packet::Kind kind, std::string bytes) {
  if (to.closed) return;
  const Duration delay = pathOf(wire.dialler.node->name, wire.acceptor.node->name).delay;
  to.coming.push_back({kind, delay.after(now()), std::move(bytes)});
}

Port* Fabric::portAt(const RpcAddress& address) {
  for (const std::string& host : {address.host, std::string("0.0.0.0"), std::string("::")}) {
    if (const auto found = ports_.find({host, address.port}); found != ports_.end()) return found->second.get();
  }
  return nullptr;
}

Result<std::shared_ptr<Port>> Fabric::listen(const std::shared_ptr<Node>& node, RpcAddress address) {
  const std::scoped_lock lock(mutex_);
  if (address.port == 0) address.port = nextPort_++;
  if (portAt(address) != nullptr) return failure(ErrorCode::alreadyExists, "Address already in use");
  lastOwners_[address] = node;
  return ports_[address] = std::make_shared<Port>(Port{node, address});
}

void Fabric::unbind(Port& port) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(ports_, [&](const auto& entry) { return entry.second.get() == &port; });
  for (const std::shared_ptr<Wire>& wire : std::exchange(port.backlog, {})) {
    wire->acceptor.closed = true;
    send(*wire, wire->dialler, Packet::Kind::end);
  }
}

std::shared_ptr<Wire> Fabric::accept(Port& port) {
  const std::scoped_lock lock(mutex_);
  if (port.backlog.empty()) return nullptr;
  std::shared_ptr<Wire> wire = std::move(port.backlog.front());
  port.backlog.pop_front();
  if (port.backlog.empty()) port.readiness.set(Readiness::State::quiet);
  return wire;
}

Result<std::shared_ptr<Wire>> Fabric::dial(const std::shared_ptr<Node>& node, const RpcAddress& address) {
  const std::scoped_lock lock(mutex_);
  // A port that has closed is still behind the delays and cuts of the node that had it.
  const Port* port = portAt(address);
  const auto former = lastOwners_.find(address);
  if (node->killed || (port == nullptr && former == lastOwners_.end())) return failure(refused());
  auto wire = std::make_shared<Wire>();
  wire->dialler.node = node;
  wire->acceptor.node = port != nullptr ? port->node : former->second;
  wire->acceptor.address = address;
  const std::string& target = wire->acceptor.node->name;
  wires_[{node->name, target, ++dials_[{node->name, target}]}] = wire;
  send(*wire, wire->acceptor, Packet::Kind::dial);
  return wire;
}

Result<bool> Fabric::connected(const End& end) {
  const std::scoped_lock lock(mutex_);
  if (!end.open && end.ending) return failure(ErrorCode::unreachable, end.ending->what());
  return end.open;
}

Result<std::size_t> Fabric::read(End& end, std::span<char> into) {
  const std::scoped_lock lock(mutex_);
  const std::size_t count = end.arrived.copy(into.data(), into.size(), end.taken);
  if (count == 0 && end.ending) return failure(*end.ending);
  end.taken += count;
  if (end.taken == end.arrived.size()) end.arrived.erase(0, std::exchange(end.taken, 0));
  refresh(end);
  return count;
}

void Fabric::write(Wire& wire, End& from, Packet::Kind kind, std::string bytes) {
  const std::scoped_lock lock(mutex_);
  if (!from.node->killed) send(wire, wire.opposite(from), kind, std::move(bytes));
}

void Fabric::close(Wire& wire, End& end) {
  const std::scoped_lock lock(mutex_);
  end.closed = true;
  end.coming.clear();
  send(wire, wire.opposite(end), Packet::Kind::end);
}

}  // namespace baton::testkit
