#include <baton/metrics/metrics_server.hpp>
#include <baton/rpc/rpc_env.hpp>
#include <support/checks.hpp>
#include <support/process.hpp>
#include <support/socket.hpp>

#include <csignal>

namespace baton::test::metrics {

std::string scrape(int port) {
  const Socket socket = Socket::connect(port);
  socket.write("GET /metrics HTTP/1.0\r\n\r\n");
  return socket.readToEnd();
}

TEST_CASE("a scrape shows the RpcEnv as it is now and is safe after its end") {
  auto env = std::make_unique<RpcEnv>(RpcEnvConfig{.name = "shop", .port = 0});
  const MetricsServer server(*env, {.port = 0});
  CHECK(server.address().host == "127.0.0.1");
  env->counter("orders", "Orders taken.") += 3;
  CHECK(mentions(scrape(server.address().port),
                 {"200 OK", "# TYPE baton_orders_total counter\n", "baton_orders_total{env=\"shop\"} 3\n"}));

  RpcEnv client;
  client.ping(env->address()).get();
  CHECK(mentions(scrape(server.address().port), {"baton_connections{env=\"shop\"} 1\n",
                                                 "baton_peer_sent_bytes_total{env=\"shop\",peer=\"127.0.0.1:"}));
  env.reset();
  CHECK(mentions(scrape(server.address().port), {"baton_connections{env=\"shop\"} 0\n"}));
}

TEST_CASE("every figure has its own series") {
  const std::string page = toPrometheusText({.name = "e",
                                             .endpoints = {{"store", {}, 1, 2, 3, 4.5, 5.5}},
                                             .peers = {{{"::1", 7}, 6, 7, 8, 9, 10, 11, 12}},
                                             .metrics = {{"blocks.open-streams", "", false, -13}},
                                             .threads = 14,
                                             .connections = 15,
                                             .refusedConnections = 16});
  const auto has = [&](const std::string& name, const std::string& label, const std::string& value) {
    return mentions(page, {"\nbaton_" + name + "{env=\"e\"" + label + "} " + value + "\n"});
  };
  const std::string store = ",endpoint=\"store\"";
  const std::string peer = ",peer=\"[::1]:7\"";
  CHECK(has("endpoint_inbox_depth", store, "1"));
  CHECK(has("endpoint_handled_total", store, "2"));
  CHECK(has("endpoint_errors_total", store, "3"));
  CHECK(has("endpoint_queue_seconds_total", store, "4.5"));
  CHECK(has("endpoint_handler_seconds_total", store, "5.5"));
  CHECK(has("peer_connections", peer, "6"));
  CHECK(has("peer_shared_memory_links", peer, "7"));
  CHECK(has("peer_sent_bytes_total", peer, "8"));
  CHECK(has("peer_received_bytes_total", peer, "9"));
  CHECK(has("peer_reconnects_total", peer, "10"));
  CHECK(has("peer_pending_asks", peer, "11"));
  CHECK(has("peer_outbox_bytes", peer, "12"));
  CHECK(has("blocks_open_streams", "", "-13"));
  CHECK(has("threads", "", "14"));
  CHECK(has("connections", "", "15"));
  CHECK(has("refused_connections_total", "", "16"));
}

TEST_CASE("names and help from users stay text") {
  const std::string page =
      toPrometheusText({.name = "e",
                        .endpoints = {{.name = "a\"} 1\nforged 2\xff", .handled = 1}},
                        .peers = {{.address = {"h", 1}, .bytesSent = 1}, {.address = {"h", 1}, .bytesSent = 2}},
                        .metrics = {{"x 1\nforged", "line\nforged 3 \\", false, 4}}});
  CHECK(page.find("\nforged") == std::string::npos);
  CHECK(mentions(page, {R"(baton_endpoint_handled_total{env="e",endpoint="a\"} 1\\nforged 2\\xff"} 1)",
                        "# HELP baton_x_1_forged line/nforged 3 /\n", "sent_bytes_total{env=\"e\",peer=\"h:1\"} 3\n"}));
}

TEST_CASE("a place that is open to others or taken or malformed is refused with the reason") {
  const RpcEnv env;
  const Listener taken;
  const auto refusal = [&](const MetricsOptions& options, ErrorCode code, Words words) {
    return fails([&] { const MetricsServer server(env, options); }, code, words);
  };
  CHECK(refusal({.host = "0.0.0.0", .port = 0}, ErrorCode::invalidArgument, {"0.0.0.0", "insecure"}));
  CHECK(refusal({.port = taken.port()}, ErrorCode::alreadyExists, {std::to_string(taken.port()), "in use"}));
  CHECK(refusal({.port = 70'000}, ErrorCode::invalidArgument, {"65535"}));
  CHECK(refusal({.host = "127.0.0.1:1,127.0.0.1"}, ErrorCode::invalidArgument, {"number"}));
}

TEST_CASE("baton serve --metrics shows the block store and ends at SIGTERM") {
  Process server({BATON_COMMAND, "serve", "--port", "0", "--metrics", "0"});
  const std::string address = "127.0.0.1:" + std::to_string(server.readPort());
  const std::string url = server.readLine();
  CHECK(runProgram({BATON_COMMAND, "put", address, "id", "-"}, "12345").status == 0);
  CHECK(mentions(scrape(std::stoi(url.substr(url.rfind(':') + 1))),
                 {"baton_block_store_blocks{env=\"baton-serve\"} 1\n", "baton_block_open_streams{"}));
  server.signal(SIGTERM);
  CHECK(server.wait().status == 0);

  const Outcome open = runProgram({BATON_COMMAND, "serve", "--port", "0", "--metrics", "0.0.0.0:9464"});
  CHECK(open.status == 1);
  CHECK(mentions(open.err, {"insecure"}));
}

}  // namespace baton::test::metrics
