#include "security/secret.hpp"

#include <baton/base/file.hpp>
#include <baton/base/text.hpp>

#include <fcntl.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "security/crypto.hpp"

namespace baton {

Result<void> transport::checkSecret(std::string_view secret) {
  if (secret.size() >= kShortestSecret && secret.size() <= kLongestSecret) return {};
  const std::string fault = secret.size() < kShortestSecret
                                ? "too short to be safe: it needs at least " + std::to_string(kShortestSecret)
                                : "too long: it may have at most " + std::to_string(kLongestSecret);
  return failure(ErrorCode::invalidArgument, "the secret is " + fault + " bytes (`baton keygen` makes one)");
}

std::string generateSecret() {
  constexpr std::size_t kSize = 32;
  const std::string bits = transport::randomBytes(kSize);
  std::array<char, (2 * kSize) + 1> digits{};
  OPENSSL_buf2hexstr_ex(digits.data(), digits.size(), nullptr, transport::asOctets(bits), kSize, '\0');
  return digits.data();
}

Result<std::string> readSecretFile(const std::filesystem::path& path) {
  const std::string action = "read the secret file " + inQuotes(path.native());
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return failure(systemError(action, errno));
  // Bounded, since the path may name a device that never ends.
  std::string secret(2 * kLongestSecret, '\0');
  std::size_t size = 0;
  while (size < secret.size()) {
    const ssize_t got = read(file.get(), &secret[size], secret.size() - size);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return failure(systemError(action, errno));
    if (got > 0) size += static_cast<std::size_t>(got);
  }
  if (size == secret.size()) return failure(transport::checkSecret(secret).error().within(action));
  secret.resize(size);
  // Editors change these unseen, and Base64 comes wrapped in lines.
  if (secret.starts_with("\xEF\xBB\xBF")) secret.erase(0, 3);
  std::erase_if(secret, [](char c) { return c == '\r' || c == '\n'; });
  secret.resize(secret.find_last_not_of(" \t") + 1);
  secret.erase(0, secret.find_first_not_of(" \t"));
  if (auto checked = transport::checkSecret(secret); !checked) return failure(checked.error().within(action));
  return secret;
}

}  // namespace baton
