#pragma once

#include <baton/serialization/input_archive.hpp>
#include <baton/serialization/output_archive.hpp>

#include <typeinfo>

namespace baton {
namespace detail {

/// Spells out a type's layout, as in `{string,i32,list[{f64}]}`. As an archive, it learns a custom type's fields
/// from what its `serialize` passes.
class ShapeArchive : public cereal::OutputArchive<ShapeArchive> {
 public:
  ShapeArchive() : cereal::OutputArchive<ShapeArchive>(this) {}

  template <class... Values>
  ShapeArchive& operator()(const Values&... values) {
    (addValue(values), ...);
    return *this;
  }
  template <class T>
  ShapeArchive& operator&(const T& value) {
    return (*this)(value);
  }

  template <class T, Kind K = kKindOf<T>>
  void add() {
    if constexpr (std::is_enum_v<T>) {
      add<std::underlying_type_t<T>>();
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, char>) {
      word(std::is_same_v<T, bool> ? "bool" : "char");
    } else if constexpr (K == Kind::number) {
      number(std::is_floating_point_v<T>, std::is_signed_v<T>, sizeof(T));
    } else if constexpr (K == Kind::text || K == Kind::buffer) {
      word(K == Kind::text ? "string" : "buffer");
    } else if constexpr (K == Kind::custom || K == Kind::plain) {
      addStruct<T>();
    } else {
      word(opening<T>());
      addParts(typename Anatomy<T>::Parts{});
      text_ += K == Kind::variant ? '>' : ']';
    }
  }

  void word(std::string_view word);
  [[nodiscard]] std::string text() && { return std::move(text_); }

 private:
  using Cereal = cereal::OutputArchive<ShapeArchive>;

  template <class T, Kind K = kKindOf<T>>
  static std::string opening() {
    if constexpr (K == Kind::container) {
      return requires { typename T::key_type; } ? "keyed[" : "list[";
    } else if constexpr (std::is_array_v<T>) {
      return "array" + std::to_string(std::extent_v<T>) + "[";
    } else if constexpr (K == Kind::array) {
      return "array" + std::to_string(std::tuple_size_v<T>) + "[";
    } else if constexpr (K == Kind::time) {
      return "time" + std::to_string(T::period::num) + "/" + std::to_string(T::period::den) + "[";
    } else if constexpr (K == Kind::variant) {
      return "<";
    } else {
      return K == Kind::optional ? "optional[" : "tuple[";
    }
  }

  template <class... Parts>
  void addParts(TypeList<Parts...> /*parts*/) {
    (add<Parts>(), ...);
  }

  template <class T>
  void addStruct() {
    if (!enter(typeid(T))) return;
    if constexpr (kKindOf<T> == Kind::plain) {
      addParts(typename Anatomy<T>::Parts{});
    } else if constexpr (cereal::traits::is_output_serializable<T, ShapeArchive>::value) {
      addFieldsOf(*std::make_unique<T>());
    }
    leave();
  }

  /// With a new archive, for the reason given at kIsVersioned.
  template <class T>
  void addFieldsOf(const T& value) {
    ShapeArchive inner;
    inner.enclosing_ = enclosing_;
    inner.Cereal::operator()(value);
    text_ += inner.text_;
  }

  template <class T>
  void addValue(const T& value) {
    if constexpr (kIsWrapper<T>) {
      Cereal::operator()(value);
    } else if constexpr (BaseClassWrapper<T>) {
      word("{");
      addFieldsOf(value);
      text_ += '}';
    } else {
      add<T>();
    }
  }

  void number(bool floating, bool isSigned, std::size_t bytes);
  /// Opens a struct; or, for one that encloses itself, writes how many levels up it stands and returns false.
  bool enter(const std::type_info& type);
  void leave();

  std::string text_;
  std::vector<const std::type_info*> enclosing_;
};

template <class T>
void serialize(ShapeArchive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}
template <class T>
void save(ShapeArchive& archive, const cereal::SizeTag<T>& /*tag*/) {
  archive.word("length");
}
template <class T>
void save(ShapeArchive& archive, const cereal::BinaryData<T>& /*bytes*/) {
  archive.word("raw");
}
template <class T>
  requires std::is_arithmetic_v<T>
void save(ShapeArchive& archive, const T& number) {
  archive(number);
}

}  // namespace detail

/// The layout of `T` on the wire, as text.
template <class T>
std::string shapeOf() {
  if constexpr (std::is_void_v<T>) {
    return "void";
  } else {
    detail::ShapeArchive archive;
    archive.add<T>();
    return std::move(archive).text();
  }
}

/// Whether two shapes differ at most by fields appended to structs and alternatives appended to variants.
bool shapesAgree(std::string_view first, std::string_view second);

}  // namespace baton
