#pragma once

#include <baton/transport/security_options.hpp>

namespace baton::test {

inline const std::string kSecret = "5B0D7E1C9A4F42E8B36D10C7F5A9E2843D6C1B07A8F94E52C03B7D19E6F4A285";
inline const std::string kOtherSecret = "another secret that is long enough";

/// One of the certificates of make-certificates.sh, trusting "ca".
inline TlsOptions certificate(const std::string& name) {
  const std::filesystem::path folder = BATON_TEST_CERTIFICATES;
  return {.certificate = folder / (name + ".pem"), .key = folder / (name + ".key"), .ca = folder / "ca.pem"};
}

}  // namespace baton::test
