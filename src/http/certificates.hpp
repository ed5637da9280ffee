#pragma once

#include "base/time.hpp"
#include "http/openssl.hpp"

namespace space::http {

// An X.509 certificate together with its private key, which uses the P-256 curve.
class Certificate {
 public:
  static Certificate make_root(const std::string& name);
  static Certificate from_pem(std::string_view pem);

  // Issues an intermediate CA certificate, which can sign only leaf certificates.
  Certificate issue_intermediate(const std::string& name) const;
  // Issues a server certificate for a host name or an IPv4 address. `others` are further names.
  // They may be wildcards and are not validated, so they must not come from untrusted input.
  Certificate issue_leaf(const std::string& host,
                         const std::vector<std::string>& others = {}) const;

  // Issues a certificate for a server of the cluster, valid both as a TLS server and as a client.
  Certificate issue_cluster_certificate(const std::string& name) const;

  std::string public_pem() const;
  std::string private_pem() const;  // The certificate, followed by its private key.
  X509* x509() const { return x509_.get(); }
  EVP_PKEY* key() const { return key_.get(); }

 private:
  using Extensions = std::vector<std::pair<int, std::string>>;

  static Certificate make(const std::string& name, Duration lifetime, Extensions extensions,
                          const Certificate* issuer);

  Owned<X509> x509_;
  Owned<EVP_PKEY> key_;
};

}  // namespace space::http
