#pragma once

#include <baton/serialization/kind.hpp>

namespace baton::detail {

/// Roughly the memory that `value` holds beyond its own `sizeof`. It runs none of the user's code, so it cannot see
/// into a type with its own `serialize`.
template <class T>
std::size_t heldBytes(const T& value, unsigned depth = 0) {
  constexpr Kind kKind = kKindOf<T>;
  constexpr unsigned kDeepest = 256;
  [[maybe_unused]] const auto ofAll = [depth](const auto&... parts) -> std::size_t {
    return depth > kDeepest ? 0 : (std::size_t{0} + ... + heldBytes(parts, depth + 1));
  };
  if constexpr (std::is_trivially_copyable_v<T> || kKind == Kind::custom) {
    return 0;
  } else if constexpr (kKind == Kind::text) {
    return value.size();
  } else if constexpr (kKind == Kind::buffer) {
    return value.file() != nullptr ? 0 : value.size();
  } else if constexpr (kKind == Kind::optional) {
    return value ? sizeof *value + ofAll(*value) : 0;
  } else if constexpr (kKind == Kind::variant) {
    return std::visit(ofAll, value);
  } else if constexpr (kKind == Kind::tuple) {
    return std::apply(ofAll, value);
  } else if constexpr (kKind == Kind::plain) {
    return withFields(value, ofAll);
  } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
    return static_cast<std::size_t>(std::distance(value.begin(), value.end())) * sizeof(typename T::value_type);
  } else {
    std::size_t total = 0;
    for (const auto& element : value) total += sizeof element + ofAll(element);
    return total;
  }
}

}  // namespace baton::detail
