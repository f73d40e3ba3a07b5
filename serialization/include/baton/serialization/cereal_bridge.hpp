#pragma once

#include <baton/serialization/kind.hpp>

#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/forward_list.hpp>
#include <cereal/types/list.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/unordered_set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <bit>

namespace baton {

static_assert(std::endian::native == std::endian::little, "numbers travel as a little-endian machine stores them");

/// How deep structs may nest in one message.
inline constexpr unsigned kMaxNesting = 256;

class InputArchive;
class OutputArchive;

namespace detail {

/// The archives that cereal and `serialize` functions see. They pass each value back to Baton's own, and are made only
/// when needed, since cereal's tables cost as much to set up as a small message does to write.
/// @{
class CerealOutput : public cereal::OutputArchive<CerealOutput> {
 public:
  explicit CerealOutput(baton::OutputArchive& owner) : cereal::OutputArchive<CerealOutput>(this), archive(owner) {}

  template <class... Values>
  CerealOutput& operator()(const Values&... values);
  template <class T>
  CerealOutput& operator&(const T& value) {
    return (*this)(value);
  }
  /// Has cereal take `value` apart.
  template <class T>
  void expand(const T& value) {
    cereal::OutputArchive<CerealOutput>::operator()(value);
  }

  baton::OutputArchive& archive;
};

class CerealInput : public cereal::InputArchive<CerealInput> {
 public:
  explicit CerealInput(baton::InputArchive& owner) : cereal::InputArchive<CerealInput>(this), archive(owner) {}

  template <class... Values>
  CerealInput& operator()(Values&&... values);
  template <class T>
  CerealInput& operator&(T&& value) {
    return (*this)(value);
  }
  /// Has cereal put `value` together.
  template <class T>
  void expand(T& value) {
    cereal::InputArchive<CerealInput>::operator()(value);
  }

  baton::InputArchive& archive;
};
/// @}

/// cereal writes a class's version once for each archive. A reader that skipped that place would misread the rest, so
/// each such value gets an archive of its own.
template <class T>
inline constexpr bool kIsVersioned =
    std::disjunction_v<cereal::traits::has_member_versioned_serialize<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_serialize<T, CerealOutput>,
                       cereal::traits::has_member_versioned_save<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_save<T, CerealOutput>,
                       cereal::traits::has_member_versioned_save_minimal<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_save_minimal<T, CerealOutput>>;
template <BaseClassWrapper T>
inline constexpr bool kIsVersioned<T> = kIsVersioned<std::remove_pointer_t<decltype(T::base_ptr)>>;

/// cereal's hook for a named value.
template <class Archive, class T>
  requires std::is_same_v<Archive, CerealOutput> || std::is_same_v<Archive, CerealInput>
void serialize(Archive& bridge, cereal::NameValuePair<T>& pair) {
  bridge(pair.value);
}

}  // namespace detail
}  // namespace baton

CEREAL_SETUP_ARCHIVE_TRAITS(baton::detail::CerealInput, baton::detail::CerealOutput)
