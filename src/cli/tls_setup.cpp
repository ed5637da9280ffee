#include "cli/tls_setup.hpp"

#include <openssl/x509.h>

namespace space::cli {

ServerTls ServerTls::open(const UpOptions& options, const fs::path& data_dir,
                          const http::Certificate& authority,
                          const std::vector<std::string>& names) {
  if (!options.tls_certificate.empty())
    return {{options.tls_certificate,
             options.tls_key.empty() ? options.tls_certificate : options.tls_key}};
  if (!options.tls_key.empty())
    throw Error(Code::invalid_argument, "--tls-key needs --tls-certificate");

  // SSL_CERT_FILE takes the place of a client's roots, so the file must have those too.
  const char* chosen = std::getenv("SSL_CERT_FILE");
  std::string roots = read_file_or_empty(
      chosen != nullptr && *chosen != '\0' ? chosen : X509_get_default_cert_file());
  if (roots.find(authority.public_pem()) == std::string::npos)
    roots += '\n' + authority.public_pem();
  const fs::path file = data_dir / "trusted-roots.pem";
  replace_file(file, roots, {.mode = 0644, .durable = false});
  return {http::TlsIdentity{authority.issue_leaf("localhost", names)}, file};
}

}  // namespace space::cli
