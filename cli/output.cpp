#include "output.hpp"

#include <baton/base/text.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cerrno>
#include <cstdio>

namespace baton::cli {

void printLine(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void printJson(const nlohmann::ordered_json& value) {
  printLine(value.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
}

void setText(nlohmann::ordered_json& object, const std::string& key, std::string_view text) {
  try {
    (object[key] = text).dump();
  } catch (const nlohmann::ordered_json::type_error&) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    object[key + "Hex"] = fmt::format("{:02x}", fmt::join(bytes, bytes + text.size(), ""));
  }
}

void setOutcome(nlohmann::ordered_json& object, const Error* error) {
  if (error != nullptr) object["error"] = {{"code", toString(error->code())}, {"message", error->what()}};
}

void flushOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw systemError("write to standard output", errno);
}

void printError(std::string_view text) { std::fputs(("baton: " + printable(text) + "\n").c_str(), stderr); }

}  // namespace baton::cli
