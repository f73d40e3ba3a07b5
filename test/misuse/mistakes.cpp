// Each mistake stands under the error that it must give. Each has its own types, as a template complains only once.
#include <baton/rpc/rpc_env.hpp>

using baton::RpcCallContext;
using baton::Task;

template <int Unique>
struct Sent {};
template <int Unique>
struct Asked {
  std::string text;
  using Reply = int;
};
struct WithPointer {
  std::vector<int*> pointers;
};
struct WithShared {
  std::shared_ptr<int> shared;
  using Reply = int;
};
struct WithViewAsReply {
  using Reply = std::string_view;
};
struct WithView {
  std::string_view view;
};

void calls(const baton::RpcEndpointRef& ref) {
  // error: use ask() or askSync(), not send()
  ref.send(Asked<1>{});
  // error: this message names no Reply: use send()
  ref.ask(Sent<1>{});
  // error: this message names no Reply: use send()
  ref.askSync(Sent<2>{});
  // error: Baton cannot serialize this message. Make it
  ref.send(WithPointer{});
  // error: Baton cannot serialize this message. Make it
  ref.ask(WithShared{});
  // error: Baton cannot serialize this message's Reply
  ref.ask(WithViewAsReply{});
  // error: a callback cannot be a coroutine
  ref.ask(Asked<2>{}).onComplete([](baton::Result<int>) -> Task<> { co_return; });
  // error: then() cannot take a coroutine
  ref.ask(Asked<2>{}).then([](int) -> Task<int> { co_return 1; });
}

Task<int> awaits(baton::RpcEndpointRef ref) {
  // error on g++ 12: Write: auto reply = ref.ask(Message{...}); co_await reply;
  co_await ref.ask(Asked<3>{"a temporary"});
  auto named = ref.ask(Asked<3>{"is fine"});
  co_return co_await named;
}

void handlers(baton::RpcEnv& env) {
  // error: It cannot take auto
  env.setupEndpoint("a", [](auto) {});
  // error: a handler names its message's type
  env.setupEndpoint("b", [] {});
  // error: the handler does not return its message's Reply
  env.setupEndpoint("c", [](Asked<4>) { return "text"; });
  // error: the handler does not return its message's Reply
  env.setupEndpoint("d", [](Asked<5>) {});
  // error: so its handler cannot answer
  env.setupEndpoint("e", [](Sent<3>) { return 1; });
  // error: takes RpcCallContext<Message::Reply> and returns void
  env.setupEndpoint("f", [](Asked<6>, RpcCallContext<long>) {});
  // error: a coroutine handler takes its message by value
  env.setupEndpoint("g", [](const Asked<7>&) -> Task<int> { co_return 1; });
  // error: Baton cannot serialize this message. Make it
  env.setupEndpoint("h", [](WithView) {});
  // error: an endpoint derives from baton::RpcEndpoint
  env.setupEndpoint<Sent<4>>("i");
}

struct Confused : baton::RpcEndpoint {
  Confused() {
    // error: use receiveAndReply(), not receive()
    receive([](Asked<8>) {});
    // error: use receive(), not receiveAndReply()
    receiveAndReply([](Sent<5>) { return 1; });
  }
};
