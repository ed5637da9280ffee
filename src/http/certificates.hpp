#pragma once

#include "base/time.hpp"
#include "http/openssl.hpp"

namespace space::http {

// A certificate with its private key, on the curve P-256.
class Certificate {
 public:
  static Certificate make_root(const std::string& name);
  static Certificate from_pem(std::string_view pem);

  // An authority that can issue only leaves.
  Certificate issue_intermediate(const std::string& name) const;
  // For a host name or an IP address. `others`, which are ours, may be wildcards too.
  Certificate issue_leaf(const std::string& host,
                         const std::vector<std::string>& others = {}) const;

  // For one of a cluster's own servers, which both calls and is called.
  Certificate issue_member(const std::string& name) const;

  std::string public_pem() const;
  std::string private_pem() const;  // Both parts.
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
