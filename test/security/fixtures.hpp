#pragma once

#include <baton/baton.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <support/checks.hpp>
#include <support/events.hpp>
#include <support/socket.hpp>

#include "credentials.hpp"

namespace baton::test {

struct WhoAmI {
  using Reply = std::string;
};

/// An RpcEnv that notes all that reaches its endpoint or its log.
class Witness {
 public:
  explicit Witness(RpcEnvConfig config) : env(listening(std::move(config))) {
    env.setupEndpoint<Endpoint>("witness", seen);
  }

  [[nodiscard]] int port() const { return env.address().port; }
  /// The identity that it sees in an ask from `client`.
  Result<std::string> askFrom(RpcEnv& client) const {
    return client.endpointRef(env.address(), "witness").ask(WhoAmI{}).result();
  }

  Events<std::string> seen;
  Events<std::string> log;
  RpcEnv env;

 private:
  class Endpoint final : public RpcEndpoint {
   public:
    explicit Endpoint(Events<std::string>& seen) : seen_(seen) {
      receiveAndReply([this](WhoAmI /*ask*/, RpcCallContext<std::string> call) {
        seen_.push("ask");
        call.reply(call.caller().identity);
      });
    }
    void onConnected(const RpcAddress& /*peer*/) override { seen_.push("connected"); }

   private:
    Events<std::string>& seen_;
  };

  RpcEnvConfig listening(RpcEnvConfig config) {
    config.port = 0;
    config.logger = {LogLevel::debug,
                     [this](LogLevel /*level*/, std::string_view line) { log.push(std::string(line)); }};
    return config;
  }
};

/// The start of a frame that claims `size` bytes.
inline std::string claimOf(std::int64_t size) { return SparkWriter().i64(size).u8(3).i64(1).i32(0).u8(0).take(); }

/// Waits for a line that has `words` in it.
inline std::string lineWith(Events<std::string>& log, Words words) {
  for (;;) {
    if (std::string line = log.next(); mentions(line, words)) return line;
  }
}

}  // namespace baton::test
