#include "guest/trust.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace space::guest {
namespace {

// update-ca-certificates reads this folder, so the certificate stays trusted when that tool
// regenerates the bundle.
constexpr const char* kAnchorPath = "/usr/local/share/ca-certificates/space-sandbox-anchor.crt";

}  // namespace

const char* trust_anchor_path() { return kAnchorPath; }

const char* ca_bundle_path() {
  constexpr const char* kRedHatBundle = "/etc/pki/tls/certs/ca-bundle.crt";
  return ::access(kRedHatBundle, F_OK) == 0 ? kRedHatBundle : "/etc/ssl/certs/ca-certificates.crt";
}

void install_trust_anchor(const std::string& pem) {
  if (pem.empty() || read_file_or_empty(kAnchorPath) == pem) return;
  // A bundle of this certificate alone would make programs ignore the roots that they ship with.
  if (fs::exists(ca_bundle_path()))
    write_all(open_file(ca_bundle_path(), O_WRONLY | O_APPEND).get(), '\n' + pem);
  make_folder(fs::path{kAnchorPath}.parent_path());
  write_file(kAnchorPath, pem);
}

void remove_trust_anchor(const std::string& pem) {
  std::string roots = read_file_or_empty(ca_bundle_path());
  const size_t size = roots.size();
  for (size_t at = roots.find(pem); at != std::string::npos; at = roots.find(pem)) {
    const size_t blank_line = at == 1 || (at > 1 && roots[at - 2] == '\n') ? 1 : 0;
    roots.erase(at - blank_line, pem.size() + blank_line);
  }
  if (roots.size() != size) write_file(ca_bundle_path(), roots);
  // update-ca-certificates links to each certificate by its name, and to that link by a hash.
  std::error_code missing;
  std::vector<fs::path> files{kAnchorPath};
  if (fs::is_symlink("/etc/ssl/certs/space-sandbox-anchor.pem", missing)) {
    for (const fs::path& link : fs::directory_iterator{"/etc/ssl/certs"}) {
      if (fs::equivalent(link, kAnchorPath, missing)) files.push_back(link);
    }
  }
  for (const fs::path& file : files) fs::remove(file, missing);
}

bool has_public_roots() {
  constexpr uintmax_t kMoreThanAFewCertificates = 16 * kKiB;
  std::error_code missing;
  return fs::file_size(ca_bundle_path(), missing) > kMoreThanAFewCertificates && !missing;
}

std::vector<protocol::Variable> trust_variables() {
  if (!has_public_roots()) return {{"NODE_EXTRA_CA_CERTS", kAnchorPath}};
  const std::string roots = ca_bundle_path();
  return {{"NODE_EXTRA_CA_CERTS", kAnchorPath},
          {"REQUESTS_CA_BUNDLE", roots},
          {"SSL_CERT_FILE", roots}};
}

}  // namespace space::guest
