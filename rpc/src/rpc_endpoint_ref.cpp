#include <baton/rpc/rpc_endpoint_ref.hpp>

#include "env_core.hpp"
#include "session.hpp"

#include <ostream>

namespace baton {
namespace {

/// A server that listens on loopback calls itself 127.0.0.1, and its clients often call it localhost.
auto comparable(const detail::EndpointId& id) {
  const std::string_view host = id.address.host == "localhost" ? "127.0.0.1" : std::string_view(id.address.host);
  return std::tuple(std::string_view(id.name), host, id.address.port, id.instance);
}

}  // namespace

std::string RpcEndpointRef::uri() const { return detail::uriOf(route().id); }

std::strong_ordering RpcEndpointRef::operator<=>(const RpcEndpointRef& other) const {
  if (!route_ || !other.route_) return static_cast<bool>(route_) <=> static_cast<bool>(other.route_);
  return comparable(route_->id) <=> comparable(other.route_->id);
}

void RpcEndpointRef::bind(const detail::EndpointId& id, DecodeContext* context) {
  route_.reset();
  if (id.name.empty()) return;
  auto* session = dynamic_cast<detail::Session*>(context);
  if (session == nullptr) throw Error(ErrorCode::badMessage, "a ref can be decoded only by an RpcEnv; store its uri()");
  route_ = session->env().routeTo(id);
}

void RpcEndpointRef::throwEmpty() {
  throw Error(ErrorCode::invalidArgument, "this RpcEndpointRef refers to no endpoint");
}

std::ostream& operator<<(std::ostream& out, const RpcEndpointRef& ref) {
  return out << (ref ? ref.uri() : "no endpoint");
}

}  // namespace baton

std::size_t std::hash<baton::RpcEndpointRef>::operator()(const baton::RpcEndpointRef& ref) const {
  if (!ref) return 0;
  const auto [name, host, port, instance] = baton::comparable(ref.route().id);
  const std::hash<std::string_view> ofText;
  return (((ofText(name) * 31) + ofText(host)) * 31) + static_cast<std::size_t>(port) + instance;
}
