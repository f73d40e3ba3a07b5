#include <baton/transport/security.hpp>

namespace baton::transport {

Result<std::shared_ptr<const Security>> Security::create(const SecuritySettings& settings) {
  if (settings.secret.empty() && settings.tls.certificate.empty() && !settings.sparkAuth) return nullptr;
  return failure(ErrorCode::invalidArgument, "this build cannot authenticate");
}

}  // namespace baton::transport
