#pragma once

#include <baton/base/buffer.hpp>
#include <baton/serialization/fields.hpp>

#include <cereal/cereal.hpp>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>

namespace baton {

namespace detail {

class CerealOutput;

/// How a type travels.
enum class Kind : std::uint8_t {
  number,
  text,
  buffer,
  container,
  array,
  optional,
  variant,
  tuple,
  time,
  custom,  ///< Has cereal's `serialize`, or `save` and `load`.
  plain,
  unsupported,
};

template <class... Types>
struct TypeList {};

template <Kind K, class... Types>
struct Described {
  static constexpr Kind kKind = K;
  using Parts = TypeList<Types...>;
};

template <class T>
inline constexpr bool kStandardContainer = false;
template <template <class...> class Container, class... Args>
  requires requires(Container<Args...> container) {
    typename Container<Args...>::value_type;
    container.get_allocator();
  }
inline constexpr bool kStandardContainer<Container<Args...>> = true;

struct ListFields {
  template <class... Fields>
  Described<Kind::plain, Fields...> operator()(const Fields&... /*fields*/) const {
    return {};
  }
};

template <class T>
auto describe() {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    return Described<Kind::number>{};
  } else if constexpr (kStandardContainer<T>) {
    return Described<Kind::container, typename T::value_type>{};
  } else if constexpr (!std::is_class_v<T> || !std::is_default_constructible_v<T>) {
    return Described<Kind::unsupported>{};
  } else if constexpr (cereal::traits::is_output_serializable<T, CerealOutput>::value) {
    return Described<Kind::custom>{};
  } else if constexpr (std::is_aggregate_v<T>) {
    if constexpr (countFields<T>() <= kMaxFields) {
      return decltype(withFields(std::declval<T&>(), ListFields{})){};
    } else {
      return Described<Kind::unsupported>{};
    }
  } else {
    return Described<Kind::unsupported>{};
  }
}

/// The Kind of `T` and the types that it is made of.
template <class T>
struct Anatomy : decltype(describe<T>()) {};
template <>
struct Anatomy<std::string> : Described<Kind::text> {};
template <>
struct Anatomy<Buffer> : Described<Kind::buffer> {};
template <class T, std::size_t N>
struct Anatomy<std::array<T, N>> : Described<Kind::array, T> {};
template <class T, std::size_t N>
struct Anatomy<T[N]> : Described<Kind::array, T> {};  // NOLINT(*-avoid-c-arrays)
template <class T>
struct Anatomy<std::optional<T>> : Described<Kind::optional, T> {};
template <class T>
struct Anatomy<std::unique_ptr<T>> : Described<std::is_polymorphic_v<T> ? Kind::unsupported : Kind::optional, T> {};
/// cereal's ids for shared objects carry no type, so input could alias one type as another.
template <class T>
struct Anatomy<std::shared_ptr<T>> : Described<Kind::unsupported> {};
template <class T>
struct Anatomy<std::weak_ptr<T>> : Described<Kind::unsupported> {};
template <class... Types>
struct Anatomy<std::variant<Types...>> : Described<Kind::variant, Types...> {};
template <class... Types>
struct Anatomy<std::tuple<Types...>> : Described<Kind::tuple, Types...> {};
template <class First, class Second>
struct Anatomy<std::pair<First, Second>> : Described<Kind::tuple, std::remove_const_t<First>, Second> {};
template <class Rep, class Period>
struct Anatomy<std::chrono::duration<Rep, Period>> : Described<Kind::time, Rep> {};
template <class Clock, class Span>
struct Anatomy<std::chrono::time_point<Clock, Span>> : Described<Kind::time, Span> {};

template <class T>
inline constexpr Kind kKindOf = Anatomy<T>::kKind;

/// cereal's wrappers, which `serialize` functions pass in place of values.
template <class T>
inline constexpr bool kIsWrapper = false;
template <class T>
inline constexpr bool kIsWrapper<cereal::NameValuePair<T>> = true;
template <class T>
inline constexpr bool kIsWrapper<cereal::SizeTag<T>> = true;
template <class T>
inline constexpr bool kIsWrapper<cereal::BinaryData<T>> = true;
template <class Key, class Value>
inline constexpr bool kIsWrapper<cereal::MapItem<Key, Value>> = true;

template <class T>
concept BaseClassWrapper = requires(T wrapper) { wrapper.base_ptr; };

template <class T, class... Enclosing>
consteval bool isSerializable();

template <class... Enclosing, class... Parts>
consteval bool allSerializable(TypeList<Parts...> /*parts*/) {
  return (isSerializable<Parts, Enclosing...>() && ...);
}

template <class T, class... Enclosing>
consteval bool isSerializable() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else {
    return kKindOf<T> != Kind::unsupported && allSerializable<T, Enclosing...>(typename Anatomy<T>::Parts{});
  }
}

template <class T>
consteval void requireSupported() {
  static_assert(kKindOf<T> != Kind::unsupported,
                "Baton cannot serialize this type. Pointers, shared_ptr and views cannot travel: use a value, "
                "std::optional, std::variant or baton::Buffer");
}

}  // namespace detail

/// A type that can be, or be part of, a message.
template <class T>
concept Serializable = detail::isSerializable<T>();

}  // namespace baton
