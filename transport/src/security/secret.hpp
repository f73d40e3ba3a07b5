#pragma once

#include <baton/transport/security_options.hpp>

#include <string_view>

namespace baton::transport {

/// Fails with `invalidArgument`, and without showing it, if the secret's length is outside the limits.
Result<void> checkSecret(std::string_view secret);

}  // namespace baton::transport
