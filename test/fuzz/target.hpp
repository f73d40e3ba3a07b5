#pragma once

#include <baton/base/error.hpp>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace baton::fuzz {

using Seeds = std::vector<std::string>;

/// One fuzzer. Defining one adds it to the program, which runs the one named by BATON_FUZZ_TARGET.
struct Target {
  Target(const char* name, void (*run)(std::string_view input), Seeds (*seeds)());
};

/// Aborts, which libFuzzer reports with the input, unless a promise `holds`.
void expect(bool holds, std::source_location where = std::source_location::current());

/// Runs what may refuse its input by throwing Error. Any other exception is a finding.
template <class Step>
bool accepts(Step step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Takes a number off the front of an input, padded with zeros.
template <class T>
T draw(std::string_view& input) {
  T value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

/// An empty directory for this process, which run.sh removes.
std::filesystem::path scratchDirectory(const std::string& name);

/// Makes every CRC32C the same, or real again.
void disableChecksums(bool disabled);

}  // namespace baton::fuzz
