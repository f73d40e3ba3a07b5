#pragma once

#include <baton/base/error.hpp>

#include <tl/expected.hpp>

#include <type_traits>
#include <utility>

namespace baton {

/// A value or an Error.
template <class T>
using Result = tl::expected<T, Error>;

/// Converts to a failed Result of any type.
inline tl::unexpected<Error> failure(Error error) { return tl::unexpected<Error>(std::move(error)); }
/// Converts to a failed Result of any type.
inline tl::unexpected<Error> failure(ErrorCode code, const std::string& message) { return failure({code, message}); }

/// The value, or throws the Error.
template <class T>
T orThrow(Result<T> result) {
  if (!result) throw Error(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace baton
