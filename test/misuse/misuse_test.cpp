#include <support/checks.hpp>
#include <support/process.hpp>
#include <support/temp_dir.hpp>

#include <algorithm>

namespace baton::test::misuse {

/// What follows `marker` on each line of `text` that has it.
std::vector<std::string> following(std::string_view marker, const std::string& text) {
  std::vector<std::string> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const auto at = line.find(marker); at != std::string::npos) found.push_back(line.substr(at + marker.size()));
  }
  return found;
}

TEST_CASE("each mistake with messages or handlers gives one short compile error") {
  const std::string source = readFile(BATON_MISTAKES);
  std::vector<std::string> expected = following("// error: ", source);
#if !defined(__clang__) && __GNUC__ < 13
  expected.push_back(following("// error on g++ 12: ", source).at(0));
#endif
  const std::string flags = "@" BATON_FLAGS;
  const Outcome outcome = runProgram({BATON_COMPILER, "-std=c++20", "-fsyntax-only", flags, BATON_MISTAKES});
  INFO(outcome.err);

  std::vector<std::string> errors = following(" error: ", outcome.err);
  for (const std::string& text : expected) {
    const auto error =
        std::ranges::find_if(errors, [&](const std::string& line) { return mentions(line, {text}).holds; });
    REQUIRE_MESSAGE(error != errors.end(), "no error says: ", text);
    errors.erase(error);
  }
  CHECK(errors.empty());
  constexpr std::size_t kLinesEach = 12;
  CHECK(std::ranges::count(outcome.err, '\n') <= kLinesEach * expected.size());
}

}  // namespace baton::test::misuse
