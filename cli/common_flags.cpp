#include "common_flags.hpp"

#include <baton/metrics/metrics_server.hpp>

#include "output.hpp"

#include <nlohmann/json.hpp>

namespace baton::cli {
namespace {

void addCommonFlags(const Command& command, CommonFlags& flags, const std::string& timeoutHelp) {
  command.option("--timeout", "TIME", timeoutHelp, into(flags.timeout, parseDuration));
  command.flag("--tcp-only", "Do not move to shared memory with a peer on this host", flags.tcpOnly);
  command.flag("--json", "Print the result as JSON", flags.json);

  RpcEnvConfig& settings = flags.settings;
  const Command security = command.group("Security");
  security.option("--secret-file", "FILE", "Authenticate and encrypt with the secret that `baton keygen` made",
                  into(flags.secretFile));
  security.option("--tls-cert", "FILE", "Use mutual TLS with this PEM certificate", into(settings.tls.certificate));
  security.option("--tls-key", "FILE", "The certificate's private key", into(settings.tls.key));
  security.option("--tls-ca", "FILE", "The authorities whose certificates are accepted", into(settings.tls.ca));
  security.flag("--insecure", "Listen beyond loopback with neither a secret nor certificates", settings.insecure);

  SparkAuthOptions& auth = settings.sparkAuthOptions;
  const Command spark = command.group("Spark");
  spark.flag("--spark-auth", "Use the secret with Spark's own handshakes (spark.authenticate)", settings.sparkAuth);
  spark.flag("--spark-encrypt", "Require Spark's AES engine (spark.network.crypto.enabled)", auth.encrypt);
  spark.option("--spark-cipher", "ctr|gcm", "spark.network.crypto.cipher (default ctr)",
               into(auth.cipher, oneOf<SparkCipher>({{"ctr", SparkCipher::ctr}, {"gcm", SparkCipher::gcm}})));
  spark.option("--spark-engine-version", "1|2", "spark.network.crypto.authEngineVersion (default 1)",
               into(auth.engineVersion, numberFrom(1, 2)));
}

RpcAddress parsePeer(const std::string& text) {
  const Result<RpcAddress> address = RpcAddress::parse(text);
  if (!address) throw UsageError(address.error().what());
  return *address;
}

RpcAddress parseMetricsAddress(const std::string& text) {
  return text.find(':') != std::string::npos ? parsePeer(text) : RpcAddress("127.0.0.1", numberFrom(0, 65535)(text));
}

}  // namespace

RpcEnvConfig CommonFlags::config(const std::string& name) const {
  RpcEnvConfig config = settings;
  config.name = name;
  config.sameHost = !tcpOnly;
  if (secretFile) config.secret = orThrow(readSecretFile(*secretFile));
  if (!config.sparkAuth) config.sparkAuthOptions.appId.clear();  // Then it only names whose blocks to fetch.
  if (!timeout) return config;
  if (config.port) {
    config.drainTimeout = *timeout;
  } else {
    config.askTimeout = config.lookupTimeout = config.connectTimeout = *timeout;
    config.handshakeTimeout = std::max(config.handshakeTimeout, *timeout);
  }
  return config;
}

void addServerFlags(const Command& command, CommonFlags& flags, int defaultPort) {
  flags.settings.port = defaultPort;
  command.option("--host", "HOST", "Where to listen (default 127.0.0.1; beyond it, see Security)",
                 into(flags.settings.host));
  command.option("--port", "PORT",
                 "The port to listen on; 0 takes a free one (default " + std::to_string(defaultPort) + ")",
                 into(flags.settings.port, numberFrom(0, 65535)));
  command.option("--metrics", "[HOST:]PORT", "Serve Prometheus at /metrics; beyond 127.0.0.1 it needs --insecure",
                 into(flags.metrics, parseMetricsAddress));
  addCommonFlags(command, flags, "How long accepted work may take to finish at SIGTERM (default 10s)");
}

void addClientFlags(const Command& command, CommonFlags& flags) {
  command.argument("HOST:PORT", "The server; an IPv6 host goes in brackets", into(flags.peer, parsePeer));
  addCommonFlags(command, flags, "Give up after this long without progress, such as 5s or 200ms (default 2m)");
  command.group("Spark").option("--spark-app-id", "ID", "The Spark application to speak for",
                                into(flags.settings.sparkAuthOptions.appId));
}

int serveUntilSignal(RpcEnv& env, const CommonFlags& flags) {
  env.shutdownOnSignal();
  std::optional<MetricsServer> metrics;
  if (flags.metrics)
    metrics.emplace(env, MetricsOptions{flags.metrics->host, flags.metrics->port, env.config().insecure});
  const RpcAddress bound(env.config().host, env.address().port);
  if (flags.json) {
    printJson({{"listening", bound.toString()}, {"host", bound.host}, {"port", bound.port}});
  } else {
    printLine("listening on " + bound.toString());
  }
  if (metrics) {
    const std::string url = "http://" + metrics->address().toString() + "/metrics";
    flags.json ? printJson({{"metrics", url}}) : printLine("metrics at " + url);
  }
  flushOutput();
  env.awaitTermination();
  return kSuccess;
}

}  // namespace baton::cli
