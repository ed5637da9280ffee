#pragma once

#include <vector>

#include "http/tls.hpp"
#include "server/options.hpp"

namespace space::server {

// Returns whether `url` is an http:// URL for anything other than localhost or a loopback address.
bool is_unencrypted_remote_url(const std::string& url);

// The TLS certificate that the management and data-plane ports present.
struct ServerTls {
  http::TlsIdentity identity;
  // The bundle of root certificates that clients must trust. It is empty if the operator supplied
  // the certificate.
  fs::path trusted_roots;

  // Loads the certificate in --tls-certificate. Without that flag, `authority` issues a certificate
  // for the host names and addresses in `names`.
  static ServerTls open(const ServerOptions& options, const fs::path& data_dir,
                        const http::Certificate& authority, const std::vector<std::string>& names);
};

}  // namespace space::server
