#include <baton/serialization/shape.hpp>

#include <algorithm>

namespace baton {
namespace {

bool opens(char c) { return c == '{' || c == '<' || c == '['; }
bool closes(char c) { return c == '}' || c == '>' || c == ']'; }

/// If `shorter` ends a struct or variant where `longer` goes on, skips what `longer` has appended.
bool skipAppended(std::string_view shorter, std::string_view& longer, char previous) {
  if (shorter.front() != '}' && shorter.front() != '>') return false;
  if (longer.front() != ',' && !opens(previous)) return false;
  int depth = 0;
  for (std::string_view rest = longer; !rest.empty(); rest.remove_prefix(1)) {
    if (opens(rest.front())) ++depth;
    if (!closes(rest.front()) || depth-- > 0) continue;
    if (rest.front() != shorter.front()) return false;
    longer = rest;
    return true;
  }
  return false;
}

}  // namespace

bool shapesAgree(std::string_view first, std::string_view second) {
  for (char previous = 0; !first.empty() && !second.empty(); first.remove_prefix(1), second.remove_prefix(1)) {
    const bool inStep = first.front() == second.front() || skipAppended(first, second, previous) ||
                        skipAppended(second, first, previous);
    if (!inStep) return false;
    previous = first.front();
  }
  return first.empty() && second.empty();
}

namespace detail {

void ShapeArchive::word(std::string_view word) {
  if (!text_.empty() && !opens(text_.back())) text_ += ',';
  text_ += word;
}

void ShapeArchive::number(bool floating, bool isSigned, std::size_t bytes) {
  const char* integer = isSigned ? "i" : "u";
  word(floating ? "f" : integer);
  text_ += std::to_string(bytes * 8);
}

bool ShapeArchive::enter(const std::type_info& type) {
  const auto self = std::ranges::find_if(enclosing_, [&](const std::type_info* outer) { return *outer == type; });
  if (self != enclosing_.end()) {
    word("^");
    text_ += std::to_string(enclosing_.end() - self);
    return false;
  }
  enclosing_.push_back(&type);
  word("{");
  return true;
}

void ShapeArchive::leave() {
  enclosing_.pop_back();
  text_ += '}';
}

}  // namespace detail
}  // namespace baton
