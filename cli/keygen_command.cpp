#include <baton/transport/security_options.hpp>

#include "output.hpp"
#include "subcommands.hpp"

namespace baton::cli {

void addKeygen(Command& baton) {
  const Command command = baton.subcommand("keygen", "Print a new secret for --secret-file",
                                           "  (umask 077; baton keygen > secret)\n"
                                           "  baton serve --host 0.0.0.0 --secret-file secret");
  const auto json = std::make_shared<bool>(false);
  command.flag("--json", "Print the result as JSON", *json);
  command.action([json] {
    const std::string secret = generateSecret();
    printLine(*json ? R"({"secret":")" + secret + "\"}" : secret);
    return kSuccess;
  });
}

}  // namespace baton::cli
