#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace baton::detail {

/// The most fields that a plain struct may have.
inline constexpr std::size_t kMaxFields = 32;

struct AnyField {
  template <class T>
  operator T() const;
};

template <class T, class... Fields>
concept InitialisedBy = requires { T{std::declval<Fields>()...}; };

/// How many initialisers the aggregate takes.
template <class T, class... Fields>
consteval std::size_t countFields() {
  if constexpr (sizeof...(Fields) > kMaxFields ||
                (InitialisedBy<T, Fields...> && !InitialisedBy<T, Fields..., AnyField>)) {
    return sizeof...(Fields);
  } else {
    return countFields<T, Fields..., AnyField>();
  }
}

/// Calls `visit` with every field of the aggregate.
template <class Struct, class Visit>
decltype(auto) withFields(Struct& value, Visit&& visit) {
  constexpr std::size_t kCount = countFields<std::remove_const_t<Struct>>();
  // clang-format off
#define BATON_BIND(count, ...) if constexpr (kCount == (count)) { auto& [__VA_ARGS__] = value; return visit(__VA_ARGS__); } else
  BATON_BIND(1, a)
  BATON_BIND(2, a, b)
  BATON_BIND(3, a, b, c)
  BATON_BIND(4, a, b, c, d)
  BATON_BIND(5, a, b, c, d, e)
  BATON_BIND(6, a, b, c, d, e, f)
  BATON_BIND(7, a, b, c, d, e, f, g)
  BATON_BIND(8, a, b, c, d, e, f, g, h)
  BATON_BIND(9, a, b, c, d, e, f, g, h, i)
  BATON_BIND(10, a, b, c, d, e, f, g, h, i, j)
  BATON_BIND(11, a, b, c, d, e, f, g, h, i, j, k)
  BATON_BIND(12, a, b, c, d, e, f, g, h, i, j, k, l)
  BATON_BIND(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  BATON_BIND(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  BATON_BIND(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  BATON_BIND(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  BATON_BIND(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  BATON_BIND(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  BATON_BIND(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  BATON_BIND(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  BATON_BIND(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  BATON_BIND(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  BATON_BIND(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  BATON_BIND(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  BATON_BIND(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
  BATON_BIND(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
  BATON_BIND(27, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A)
  BATON_BIND(28, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B)
  BATON_BIND(29, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C)
  BATON_BIND(30, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D)
  BATON_BIND(31, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D, E)
  BATON_BIND(32, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D, E, F)
  { return visit(); }
#undef BATON_BIND
  // clang-format on
}

}  // namespace baton::detail
