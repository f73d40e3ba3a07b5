#pragma once

#include <baton/base/error.hpp>

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace baton::cli {

/// Writes a line of the result to standard output. Text from elsewhere must have gone through `printable`.
void printLine(std::string_view line);
/// Writes one line of JSON, in ASCII, to standard output.
void printJson(const nlohmann::ordered_json& value);
/// Sets `object[key]`. Bytes that are not UTF-8, which JSON cannot hold, also go to `<key>Hex`.
void setText(nlohmann::ordered_json& object, const std::string& key, std::string_view text);
/// Sets `object["error"]` to the code and text of `error`, unless that is null.
void setOutcome(nlohmann::ordered_json& object, const Error* error);
/// Throws Error if standard output has not taken everything.
void flushOutput();

/// Writes "baton: ..." to standard error, escaped.
void printError(std::string_view text);

}  // namespace baton::cli
