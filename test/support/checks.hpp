#pragma once

#include <baton/base/result.hpp>

#include <doctest/doctest.h>

#include <initializer_list>
#include <ostream>
#include <string>
#include <vector>

namespace baton::test {

/// A condition for CHECK that shows what it saw.
struct Verdict {
  explicit operator bool() const { return holds; }

  bool holds = false;
  std::string seen{};
};

inline std::ostream& operator<<(std::ostream& out, const Verdict& verdict) { return out << verdict.seen; }

using Words = std::initializer_list<std::string_view>;

/// Whether `text` has all of `words` in it.
inline Verdict mentions(std::string_view text, Words words) {
  for (const std::string_view word : words) {
    if (text.find(word) == std::string_view::npos) return {false, "no " + std::string(word) + " in " += text};
  }
  return {true, std::string(text)};
}

/// Whether `error` has `code`, and all of `words` in its text.
inline Verdict fails(const Error& error, ErrorCode code, Words words = {}) {
  Verdict verdict = mentions(error.what(), words);
  return {verdict.holds && error.code() == code, std::string(toString(error.code())) + ": " + verdict.seen};
}

/// The same for a Result.
template <class T>
Verdict fails(const Result<T>& result, ErrorCode code, Words words = {}) {
  return result ? Verdict{false, "success"} : fails(result.error(), code, words);
}

/// The same for what `action` throws.
template <std::invocable Action>
Verdict fails(Action&& action, ErrorCode code, Words words = {}) {
  try {
    static_cast<void>(action());
    return {false, "success"};
  } catch (const Error& error) {
    return fails(error, code, words);
  }
}

/// Whether `result` has a value.
template <class T>
Verdict succeeds(const Result<T>& result) {
  return {result.has_value(), result ? "success" : result.error().what()};
}

}  // namespace baton::test
