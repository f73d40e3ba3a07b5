#include <baton/rpc/rpc_env.hpp>
#include <support/checks.hpp>
#include <support/process.hpp>
#include <support/socket.hpp>

#include <nlohmann/json.hpp>

namespace baton::test::stats {

struct Order {
  bool spoiled = false;
  using Reply = void;
};
struct Restock {};

/// A user's own server, with an endpoint whose name is not fit for a terminal.
struct Shop {
  Shop() {
    const auto take = [](Order order) {
      if (order.spoiled) throw std::runtime_error("spoiled");
    };
    const RpcEndpointRef till = env.setupEndpoint("till", take, [](Restock) {});
    env.setupEndpoint("odd\x1b[2J\n\xff", [](Restock) {});
    till.ask(Order{true}).result();
    till.askSync(Order{});
    env.counter("sold_bytes", "Bytes sold") += 3 << 20;
  }

  RpcEnv env{{.name = "shop", .port = 0, .logger = {.level = LogLevel::off}}};
  std::string address = env.address().toString();
};

TEST_CASE_FIXTURE(Shop, "stats shows endpoints with their messages and peers and metrics as safe text") {
  const Outcome outcome = runProgram({BATON_COMMAND, "stats", address});
  CHECK(outcome.status == 0);
  CHECK(mentions(outcome.out,
                 {"shop at " + address, "connections 1", "baton::test::stats::Order\n", "baton::test::stats::Restock\n",
                  "\nodd\\x1b[2J\\n\\xff ", "\n127.0.0.1:", "\nsold_bytes  3 MiB  Bytes sold\n"}));
  CHECK(outcome.out.find('\x1b') == std::string::npos);
}

TEST_CASE_FIXTURE(Shop, "stats --json has the fields of RpcStats") {
  const auto all = nlohmann::json::parse(runProgram({BATON_COMMAND, "stats", address, "--json"}).out);
  CHECK(all["name"].get<std::string>() == "shop");
  CHECK(all["endpoints"][0]["name"].get<std::string>() == "till");
  CHECK(all["endpoints"][0]["messages"].size() == 2);
  CHECK(all["endpoints"][0]["errors"].get<int>() == 1);
  CHECK(all["endpoints"][1]["nameHex"].get<std::string>() == "6f64641b5b324a0aff");
  CHECK(all["peers"][0]["bytesReceived"].get<int>() > 0);
  CHECK(all["metrics"][0]["value"].get<int>() == 3 << 20);
}

TEST_CASE_FIXTURE(Shop, "stats --watch repeats with rates") {
  Process watcher({BATON_COMMAND, "stats", address, "--watch", "--interval", "10ms"});
  const auto nextMetric = [&] {
    std::string line;
    while (!line.starts_with("sold_bytes")) line = watcher.readLine();
    return line;
  };
  CHECK(nextMetric() == "sold_bytes  3 MiB  Bytes sold");
  CHECK(nextMetric() == "sold_bytes  3 MiB (0 B/s)  Bytes sold");
  env.counter("sold_bytes", "Bytes sold") += 1 << 20;
  std::string line;
  for (int round = 0; round < 3000 && !mentions(line, {"4 MiB"}); ++round) line = nextMetric();
  CHECK(mentions(line, {"4 MiB (", "iB/s)"}));
}

TEST_CASE("stats fails without a server but a watch outlives its restart") {
  const ReservedPort reserved;
  const std::string address = "127.0.0.1:" + std::to_string(reserved.port());
  const Outcome refused = runProgram({BATON_COMMAND, "stats", address, "--watch"});
  CHECK(refused.status == 1);
  CHECK(mentions(refused.err, {address, "refused"}));
  CHECK(runProgram({BATON_COMMAND, "stats", address, "--interval", "0"}).status == 2);

  auto server = std::make_unique<RpcEnv>(RpcEnvConfig{.name = "first", .port = reserved.port()});
  Process watcher({BATON_COMMAND, "stats", address, "--json", "--interval", "10ms"});
  const auto nextName = [&] { return nlohmann::json::parse(watcher.readLine())["name"].get<std::string>(); };
  CHECK(nextName() == "first");
  server.reset();
  server = std::make_unique<RpcEnv>(RpcEnvConfig{.name = "second", .port = reserved.port()});
  std::string name;
  for (int round = 0; round < 3000 && name != "second"; ++round) name = nextName();
  CHECK(name == "second");
}

}  // namespace baton::test::stats
