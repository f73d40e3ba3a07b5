// gRPC at its quickest: one completion queue on one thread at each end, handlers inline, the minimal filter stack, and
// raw byte buffers in place of protobuf, so that blocks are neither copied nor parsed.
#include "harness/run.hpp"
#include "peers/exchange.hpp"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>

#include <deque>
#include <optional>

namespace bench {
namespace {

constexpr const char* kMethod = "/bench.Peer/Exchange";
constexpr std::size_t kWaitingCalls = 256;

using Responder = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;

grpc::ByteBuffer borrow(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
  return {&slice, 1};
}

/// What protoc would generate for one raw unary method.
class RawService : public grpc::Service {
 public:
  RawService() {
    AddMethod(new grpc::internal::RpcServiceMethod(kMethod, grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(0);
  }
  using grpc::Service::RequestAsyncUnary;
};

struct ServerCall {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  Responder responder{&context};
  bool answered = false;
};

std::shared_ptr<grpc::ServerCredentials> serverCredentials(const Settings& settings) {
  if (!settings.flag("encrypted")) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({settings.text("key"), settings.text("certificate")});
  return grpc::SslServerCredentials(options);
}

void serve(const Settings& settings) {
  const Exchange exchange(settings);
  Payloads blocks = exchange.blocks();
  std::vector<grpc::ByteBuffer> uploads(kUploadsHeld);
  std::size_t uploaded = 0;

  RawService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", serverCredentials(settings), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();

  std::vector<std::optional<ServerCall>> calls(kWaitingCalls);
  const auto await = [&](std::optional<ServerCall>& slot) {
    ServerCall& call = slot.emplace();
    service.RequestAsyncUnary(0, &call.context, &call.request, &call.responder, queue.get(), queue.get(), &slot);
  };
  std::ranges::for_each(calls, await);
  print({{"port", port}});

  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    auto& slot = *static_cast<std::optional<ServerCall>*>(tag);
    if (!ok || std::exchange(slot->answered, true)) {
      await(slot);
    } else if (exchange.upload) {
      uploads[uploaded++ % kUploadsHeld].Swap(&slot->request);
      slot->responder.Finish(borrow(""), grpc::Status::OK, tag);
    } else {
      slot->responder.Finish(exchange.fetch ? borrow(blocks.next()) : slot->request, grpc::Status::OK, tag);
    }
  }
}

std::shared_ptr<grpc::Channel> connect(const Settings& settings) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or all channels would share one connection.
  const auto credentials = settings.flag("encrypted") ? grpc::SslCredentials({settings.text("certificate"), "", ""})
                                                      : grpc::InsecureChannelCredentials();
  auto channel = grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(settings.port()), credentials, arguments);
  expect(channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10)), "cannot connect");
  return channel;
}

struct Chain {
  Caller* caller;
  grpc::GenericStub* stub;
  std::optional<grpc::ClientContext> context{};
  grpc::ByteBuffer reply{};
  grpc::Status status{};
};

void call(const Settings& settings) {
  const Exchange exchange(settings);
  Payloads requests = exchange.requests();
  std::deque<grpc::GenericStub> stubs;
  while (stubs.size() < exchange.connections) stubs.emplace_back(connect(settings));
  grpc::CompletionQueue queue;
  const std::string method = kMethod;

  const auto issue = [&](Chain& chain) {
    if (!chain.caller->next()) return;
    const auto reader = chain.stub->PrepareUnaryCall(&chain.context.emplace(), method, borrow(requests.next()), &queue);
    reader->StartCall();
    reader->Finish(&chain.reply, &chain.status, &chain);
  };
  Run run(settings, exchange.callers);
  std::deque<Chain> chains;
  for (Caller& caller : run.callers()) {
    Chain& chain = chains.emplace_back();
    chain.caller = &caller;
    chain.stub = &stubs[chains.size() % stubs.size()];
    issue(chain);
  }
  void* tag = nullptr;
  for (bool ok = false; !run.over() && queue.Next(&tag, &ok);) {
    auto& chain = *static_cast<Chain*>(tag);
    if (!chain.status.ok()) fail(chain.status.error_message());
    exchange.checkReply(chain.reply.Length());
    issue(chain);
  }
  print(run.finish(exchange.size));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::runMode(argc, argv, {{"serve", bench::serve}, {"call", bench::call}}); }
