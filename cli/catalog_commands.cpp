#include <baton/base/text.hpp>

#include "block_client.hpp"
#include "output.hpp"
#include "subcommands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

// `ls` and `rm`.
namespace baton::cli {
namespace {

struct CatalogArguments {
  BlockFlags flags;
  std::string prefix;
  std::vector<std::string> ids;
};

int list(const CatalogArguments& arguments) {
  const BlockClient client(arguments.flags);
  const std::vector<BlockInfo> blocks = client.blocks.listBlocks(client.peer, arguments.prefix).get();
  if (!arguments.flags.common.json) {
    for (const BlockInfo& block : blocks) {
      printLine(fmt::format("{:>12}  {:<15}  {}", block.size, toString(block.level), printable(block.id)));
    }
    return kSuccess;
  }
  auto listing = nlohmann::ordered_json::array();
  for (const BlockInfo& block : blocks) {
    nlohmann::ordered_json& entry = listing.emplace_back();
    setText(entry, "id", block.id);
    entry["size"] = block.size;
    entry["level"] = toString(block.level);
    setText(entry, "metadata", block.metadata);
  }
  printJson(listing);
  return kSuccess;
}

int remove(const CatalogArguments& arguments) {
  const BlockClient client(arguments.flags);
  const std::vector<Result<void>> outcomes = client.blocks.removeBlocks(client.peer, arguments.ids).get();
  int status = kSuccess;
  auto report = nlohmann::ordered_json::array();
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Result<void>& outcome = outcomes[index];
    nlohmann::ordered_json& entry = report.emplace_back();
    setText(entry, "id", arguments.ids[index]);
    entry["removed"] = outcome.has_value();
    if (outcome) continue;
    setOutcome(entry, &outcome.error());
    printError(outcome.error().what());
    status = kFailure;
  }
  if (arguments.flags.common.json) printJson(report);
  return status;
}

}  // namespace

void addList(Command& baton) {
  const Command command = baton.subcommand("ls", "List blocks: size in bytes, level and id",
                                           "  baton ls localhost:7070\n"
                                           "  baton ls localhost:7070 run7/ --json");
  const auto arguments = std::make_shared<CatalogArguments>();
  addClientFlags(command, arguments->flags.common);
  command.argument("PREFIX", "Only the ids that start with this", into(arguments->prefix), false);
  command.action([arguments] { return list(*arguments); });
}

void addRemove(Command& baton) {
  const Command command = baton.subcommand("rm", "Remove blocks",
                                           "  baton rm localhost:7070 model logs/a.log\n"
                                           "  baton rm localhost:7070 -- -starts-with-a-dash");
  const auto arguments = std::make_shared<CatalogArguments>();
  addClientFlags(command, arguments->flags.common);
  command.arguments("ID...", "The blocks to remove", arguments->ids, 1);
  command.action([arguments] { return remove(*arguments); });
}

}  // namespace baton::cli
