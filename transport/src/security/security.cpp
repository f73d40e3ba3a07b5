#include <baton/transport/security.hpp>

#include <array>

#include "security/bootstraps.hpp"
#include "security/crypto.hpp"
#include "security/secret.hpp"

namespace baton::transport {
namespace {

class ConfiguredSecurity final : public Security {
 public:
  explicit ConfiguredSecurity(const SecuritySettings& settings)
      : credentials_(std::make_shared<const Credentials>(settings)) {}

  [[nodiscard]] std::unique_ptr<Bootstrap> clientBootstrap(const RpcAddress& peer) const override {
    return makeClientBootstrap(credentials_, peer.host);
  }
  [[nodiscard]] std::unique_ptr<Bootstrap> serverBootstrap() const override {
    return makeServerBootstrap(credentials_);
  }

 private:
  std::shared_ptr<const Credentials> credentials_;
};

void checkSparkSettings(const SecuritySettings& settings) {
  const auto require = [](bool met, const std::string& rule) {
    if (!met) throw Error(ErrorCode::invalidArgument, rule);
  };
  const SparkAuthOptions& options = settings.sparkAuthOptions;
  require(settings.sparkAuth || !options.encrypt, "SparkAuthOptions::encrypt needs sparkAuth");
  require(!settings.sparkAuth || !settings.secret.empty(), "sparkAuth needs a secret");
  require(options.engineVersion == 1 || options.engineVersion == 2, "SparkAuthOptions::engineVersion is 1 or 2");
  require(options.appId.size() <= kLongestAppId,
          "SparkAuthOptions::appId has at most " + std::to_string(kLongestAppId) + " bytes");
}

}  // namespace

Result<std::shared_ptr<const Security>> Security::create(const SecuritySettings& settings) try {
  checkSparkSettings(settings);
  const TlsOptions& tls = settings.tls;
  if (settings.secret.empty() && tls.certificate.empty() && tls.key.empty() && tls.ca.empty()) return nullptr;
  startOpenSsl();
  if (!settings.secret.empty()) orThrow(checkSecret(settings.secret));
  if (settings.sparkAuth) loadSasl();
  return std::make_shared<const ConfiguredSecurity>(settings);
} catch (const Error& error) {
  return failure(error);
}

void refuseTls(Stream& client, std::string_view firstBytes) {
  if (!firstBytes.starts_with(SSL3_RT_HANDSHAKE)) return;
  // Merely hanging up would look like a server that is restarting.
  constexpr std::array<char, 7> kAlert{SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, TlsStream::kUnprotectedAlert};
  std::ignore = client.write(std::array{std::string_view(kAlert.data(), kAlert.size())}, false);
  throw refusal("the client uses a secret or tls, and this server has neither");
}

}  // namespace baton::transport
