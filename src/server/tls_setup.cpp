#include "server/tls_setup.hpp"

#include <boost/url/parse.hpp>
#include <openssl/x509.h>

namespace space::server {

bool is_unencrypted_remote_url(const std::string& url) {
  const auto parts = boost::urls::parse_uri(url);
  if (!parts || parts->scheme_id() != boost::urls::scheme::http) return false;
  return to_lower(parts->host_address()) != "localhost" &&
         !parts->host_ipv4_address().is_loopback() && !parts->host_ipv6_address().is_loopback();
}

ServerTls ServerTls::open(const ServerOptions& options, const fs::path& data_dir,
                          const http::Certificate& authority,
                          const std::vector<std::string>& names) {
  // With an http:// URL, clients would send their tokens unencrypted, and the server would then
  // refuse the request anyway.
  if (options.requires_tls() && is_unencrypted_remote_url(options.data_plane_public_url))
    throw Error(Code::invalid_argument,
                "with --tls-certificate, --data-plane-public-url must begin with https://");
  if (!options.tls_certificate.empty())
    return {{options.tls_certificate,
             options.tls_key.empty() ? options.tls_certificate : options.tls_key}};
  if (!options.tls_key.empty())
    throw Error(Code::invalid_argument, "--tls-key needs --tls-certificate");

  // `space env` points a client's SSL_CERT_FILE at this file. That variable replaces the client's
  // usual root certificates, so the file must hold them as well as our authority.
  const char* chosen = std::getenv("SSL_CERT_FILE");
  std::string roots = read_file_or_empty(
      chosen != nullptr && *chosen != '\0' ? chosen : X509_get_default_cert_file());
  if (roots.find(authority.public_pem()) == std::string::npos)
    roots += '\n' + authority.public_pem();
  const fs::path file = data_dir / "trusted-roots.pem";
  replace_file(file, roots, {.mode = 0644, .durable = false});
  return {http::TlsIdentity{authority.issue_leaf("localhost", names)}, file};
}

}  // namespace space::server
