#include <baton/base/error.hpp>

#include <array>
#include <cerrno>
#include <ostream>
#include <system_error>

namespace baton {

std::string_view toString(ErrorCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"timeout", "cancelled", "notFound", "unreachable", "disconnected", "stopped", "overloaded", "remote",
       "badMessage", "tooLarge", "corrupt", "alreadyExists", "unauthenticated", "deadlock", "io", "invalidArgument"});
  const auto index = static_cast<std::size_t>(code);
  return index < kNames.size() ? kNames[index] : "unknown";
}

std::ostream& operator<<(std::ostream& out, ErrorCode code) { return out << toString(code); }

Error Error::within(std::string_view context) const { return {code_, std::string(context) + ": " + what()}; }

Error systemError(std::string_view action, int errorNumber) {
  const ErrorCode code = errorNumber == ENOENT ? ErrorCode::notFound : ErrorCode::io;
  return Error(code, std::generic_category().message(errorNumber)).within(action);
}

Error currentError(ErrorCode otherwise) {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& exception) {
    return {otherwise, exception.what()};
  } catch (...) {
    return {otherwise, "an exception that is not a std::exception"};
  }
}

}  // namespace baton
