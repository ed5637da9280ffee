#include "guest/trust.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace space::guest {
namespace {

// update-ca-certificates reads this folder, so the certificate stays trusted when that tool
// regenerates the bundle.
constexpr const char* kAnchorPath = "/usr/local/share/ca-certificates/space-sandbox-anchor.crt";

const char* ca_bundle_path() {
  constexpr const char* kRedHatBundle = "/etc/pki/tls/certs/ca-bundle.crt";
  return ::access(kRedHatBundle, F_OK) == 0 ? kRedHatBundle : "/etc/ssl/certs/ca-certificates.crt";
}

}  // namespace

void install_trust_anchor(const std::string& pem) {
  if (pem.empty() || read_file_or_empty(kAnchorPath) == pem) return;
  const fs::path roots = ca_bundle_path();
  for (const fs::path& file : {roots, fs::path{kAnchorPath}}) make_folder(file.parent_path());
  write_all(open_file(roots, O_WRONLY | O_CREAT | O_APPEND, 0644).get(), '\n' + pem);
  write_file(kAnchorPath, pem);
}

std::vector<protocol::Variable> trust_variables() {
  const std::string roots = ca_bundle_path();
  return {{"NODE_EXTRA_CA_CERTS", kAnchorPath},
          {"REQUESTS_CA_BUNDLE", roots},
          {"SSL_CERT_FILE", roots}};
}

}  // namespace space::guest
