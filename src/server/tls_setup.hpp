#pragma once

#include <vector>

#include "http/tls.hpp"
#include "server/options.hpp"

namespace space::server {

// Whether it is a plain HTTP URL that may lead to another host.
bool is_unencrypted_remote_url(const std::string& url);

// What the public ports show.
struct ServerTls {
  http::TlsIdentity identity;
  fs::path trusted_roots;  // For clients, if the certificate is one of our own.

  // Unless the operator has named one, `authority` issues one for `names`.
  static ServerTls open(const ServerOptions& options, const fs::path& data_dir,
                        const http::Certificate& authority, const std::vector<std::string>& names);
};

}  // namespace space::server
