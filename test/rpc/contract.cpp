#include <rpc/contract.hpp>
#include <support/socket.hpp>

#include <numeric>

namespace baton::contract {

Probe::Probe(Journal& journal, const Script& declare, EndpointOptions options)
    : RpcEndpoint(options), journal_(journal) {
  if (declare) declare(*this);
}

void Probe::onStart() {
  journal_.life.push("start");
  if (atStart) atStart();
}

void Probe::onStop() {
  if (atStop) atStop();
  journal_.life.push("stop");
}

RpcEndpointRef startProbe(RpcEnv& env, const std::string& name, Journal& journal, Probe::Script script) {
  const Probe::Script declare = [&](Probe& probe) {
    probe.atStart = [&probe, script = std::move(script)] { script(probe); };
    probe.receiveAndReply([](Poke /*poke*/) {});
  };
  return env.setupEndpoint<Probe>(name, journal, declare);
}

Pair::Pair(Link link, RpcEnvConfig config) : link_(link), config_(configFor(link, std::move(config))) {
  config_.askTimeout = std::min<Duration>(config_.askTimeout, kPatience);
  config_.lookupTimeout = std::min<Duration>(config_.lookupTimeout, kPatience);
  config_.logger.sink = [this](LogLevel /*level*/, std::string_view line) { log.push(std::string(line)); };
  const auto reservation = std::make_shared<ReservedPort>();
  reservation_ = reservation;
  address_ = loopback(reservation->port());
  restartServer();
  if (link_ == Link::local) return;
  client_ = std::make_unique<RpcEnv>(this->config());
  // The other links are left unmade, so that each case also covers messages that wait for a connection.
  if (link_ == Link::sharedMemory) establish(link_, *client_, address_);
}

void Pair::restartServer() {
  server_.reset();
  server_ = std::make_unique<RpcEnv>(config(address_.port));
  server_->setupEndpoint("first", twice);  // A server without endpoints keeps its peers waiting for a while.
}

RpcEnvConfig Pair::config(std::optional<int> port) {
  RpcEnvConfig config = config_;
  config.name = port ? "server" : "client";
  config.port = port;
  return config;
}

RpcEndpointRef Pair::probe(const std::string& name, Journal& journal, const Probe::Script& declare,
                           EndpointOptions options) {
  server().setupEndpoint<Probe>(name, journal, declare, options);
  return ref(name);
}

std::uint64_t total(const RpcEnv& env, std::uint64_t PeerStats::* figure) {
  std::uint64_t sum = 0;
  for (const PeerStats& peer : env.stats().peers) sum += peer.*figure;
  return sum;
}

EndpointStats statsOfEndpoint(const RpcEnv& env, const std::string& name) {
  for (const EndpointStats& endpoint : env.stats().endpoints) {
    if (endpoint.name == name) return endpoint;
  }
  throw std::runtime_error("the statistics lack the endpoint " + name);
}

void establish(Link link, RpcEnv& client, const RpcAddress& server) {
  const std::uint64_t before = total(client, &PeerStats::sharedMemoryLinks);
  client.ping(server).get();
  if (link != Link::sharedMemory) return;
  for (int round = 0; round < 5000; ++round) {
    client.ping(server).get();
    if (total(client, &PeerStats::sharedMemoryLinks) > before) return;
  }
  throw std::runtime_error("the connection did not move to shared memory");
}

std::vector<std::string> peerCommand(const std::string& role, Link link, int port) {
  return {BATON_RPC_PEER, role, std::to_string(static_cast<int>(link)), std::to_string(port)};
}

std::vector<int> firstNumbers(int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::string pattern(std::size_t size) {
  std::vector<std::uint32_t> words((size / 4) + 1);
  std::iota(words.data(), words.data() + words.size(), 1);
  return {reinterpret_cast<const char*>(words.data()), size};
}

}  // namespace baton::contract
