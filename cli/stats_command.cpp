#include "common_flags.hpp"
#include "output.hpp"
#include "stats_report.hpp"
#include "subcommands.hpp"

#include <unistd.h>

#include <cstdio>

namespace baton::cli {
namespace {

struct StatsArguments {
  CommonFlags common;
  bool watch = false;
  std::optional<Duration> interval;
};

Duration parseInterval(const std::string& text) {
  const Duration interval = parseDuration(text);
  if (interval < Duration(std::chrono::milliseconds(10))) throw UsageError("it is shorter than 10ms");
  return interval;
}

void showStats(const CommonFlags& flags, const RpcStats& stats, const EarlierStats* earlier) {
  flags.json ? printStatsJson(flags.peer, stats) : printStatsTables(flags.peer, stats, earlier);
}

/// Goes on until it is interrupted, also while the server is away.
[[noreturn]] void watchStats(RpcEnv& env, const StatsArguments& arguments, Result<RpcStats> stats) {
  const CommonFlags& flags = arguments.common;
  const bool redraws = !flags.json && isatty(STDOUT_FILENO) == 1;
  std::optional<EarlierStats> earlier;
  while (true) {
    const TimePoint takenAt = env.now();
    if (redraws) std::fputs("\x1b[H\x1b[2J", stdout);
    if (stats) showStats(flags, *stats, earlier ? &*earlier : nullptr);
    if (stats && !flags.json) printLine("");
    flushOutput();
    if (!stats) printError(stats.error().what());

    env.sleep(arguments.interval.value_or(std::chrono::seconds(1))).get();
    Result<RpcStats> before = std::exchange(stats, env.statsOf(flags.peer).result());
    earlier.reset();
    if (before) earlier = {std::move(*before), env.now() - takenAt};
  }
}

int runStats(const StatsArguments& arguments) {
  RpcEnv env(arguments.common.config("baton"));
  RpcStats stats = env.statsOf(arguments.common.peer).get();
  if (arguments.watch || arguments.interval) watchStats(env, arguments, std::move(stats));
  showStats(arguments.common, stats, nullptr);
  return kSuccess;
}

}  // namespace

void addStats(Command& baton) {
  const Command command = baton.subcommand("stats", "Show the endpoints, peers and metrics of any Baton process",
                                           "  baton stats localhost:7070\n"
                                           "  baton stats localhost:7070 --watch\n"
                                           "  baton stats localhost:7070 --json --interval 10s >> stats.jsonl");
  const auto arguments = std::make_shared<StatsArguments>();
  command.flag("-w,--watch", "Show them again every second, with rates, until interrupted", arguments->watch);
  command.option("--interval", "TIME", "Watch at this pace, such as 200ms or 5s",
                 into(arguments->interval, parseInterval));
  addClientFlags(command, arguments->common);
  command.action([arguments] { return runStats(*arguments); });
}

}  // namespace baton::cli
