#include <baton/base/text.hpp>

#include "common_flags.hpp"
#include "output.hpp"
#include "subcommands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace baton::cli {
namespace {

struct PingArguments {
  CommonFlags common;
  int count = 1;
};

int ping(const PingArguments& arguments) {
  const RpcAddress& peer = arguments.common.peer;
  RpcEnv env(arguments.common.config("baton"));
  // Also connects, so that the times are of round trips alone.
  if (!env.speaksBaton(peer).get()) {
    throw Error(ErrorCode::badMessage, peer.toString() + " answers, but as plain Spark, which has no ping");
  }
  std::vector<Duration> times;
  for (int round = 0; round < arguments.count; ++round) {
    const TimePoint start = env.now();
    env.ping(peer).get();
    times.emplace_back(env.now() - start);
  }
  std::ranges::sort(times);
  const Duration median = times[times.size() / 2];
  const Duration p99 = times[times.size() * 99 / 100];
  if (arguments.common.json) {
    printJson({{"address", peer.toString()},
               {"count", arguments.count},
               {"seconds", median.seconds()},
               {"minSeconds", times.front().seconds()},
               {"p99Seconds", p99.seconds()},
               {"maxSeconds", times.back().seconds()}});
  } else if (arguments.count == 1) {
    printLine(fmt::format("reply from {} in {}", printable(peer.toString()), toString(median)));
  } else {
    printLine(fmt::format("{} replies from {}: min {}, median {}, p99 {}, max {}", arguments.count,
                          printable(peer.toString()), toString(times.front()), toString(median), toString(p99),
                          toString(times.back())));
  }
  return kSuccess;
}

}  // namespace

void addPing(Command& baton) {
  const Command command = baton.subcommand("ping", "Time round trips to any Baton process",
                                           "  baton ping localhost:7070\n"
                                           "  baton ping '[::1]:7070' --count 1000 --timeout 200ms");
  const auto arguments = std::make_shared<PingArguments>();
  command.option("-c,--count", "N", "How many (default 1)", into(arguments->count, numberFrom(1, 100'000'000)));
  addClientFlags(command, arguments->common);
  command.action([arguments] { return ping(*arguments); });
}

}  // namespace baton::cli
