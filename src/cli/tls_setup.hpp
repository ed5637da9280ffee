#pragma once

#include <vector>

#include "cli/options.hpp"
#include "http/tls.hpp"

namespace space::cli {

// What the server's two ports show to a client that begins with TLS.
struct ServerTls {
  // The operator's certificate, or else one for `names` under an authority in the data folder.
  static ServerTls open(const UpOptions& options, const fs::path& data_dir,
                        const std::vector<std::string>& names);

  http::TlsIdentity identity;
  fs::path trusted_roots;  // The host's and that authority's, for clients. Empty with the
                           // operator's certificate.
};

}  // namespace space::cli
