// A sandbox's network policy: what the sandbox may connect to. A policy is stored and passed on as
// a JSON document. Every reader rejects unknown fields, because ignoring one might allow traffic
// that the field forbids.
#pragma once

#include "model/destination.hpp"
#include "model/ids.hpp"

namespace space {

// Tells the gateway to inject credentials into the requests that match a host, port, path and
// method.
struct CredentialRule {
  std::string id;
  std::string host;
  int64_t port = 443;
  std::string path_prefix;
  std::vector<std::string> methods;
  // The credential to inject, by the name of the header.
  std::map<std::string, CredentialId> headers;

  // Returns whether a request matches the methods and the path prefix. `target` is the request
  // target as it was sent, not decoded. A target that an upstream server might resolve to a path
  // outside the prefix does not match.
  bool matches(std::string_view method, std::string_view target) const;
};

struct NetworkPolicy {
  bool allows_by_default = false;
  std::vector<Destination> allow;
  std::vector<Destination> deny;
  // Whether the gateway decrypts TLS, which injecting credentials requires.
  bool intercepts = false;
  // Destinations whose TLS is not decrypted. A domain counts only if our DNS server has given the
  // guest the connection's address for that name.
  std::vector<Destination> exemptions;
  std::vector<CredentialRule> credential_rules;
  bool intercepts_only_credential_hosts =
      false;  // Only the hosts in `credential_rules` are intercepted.

  static NetworkPolicy parse(const Field& field);
  static NetworkPolicy of(const json::value& document) {
    return parse(Field{document, "network_policy"});
  }
  json::value document() const;
  // Returns whether any credential rule uses the credential.
  bool names(const CredentialId& credential) const;
};

// Returns the header name in lower case. Throws if the name is invalid, or is that of a header into
// which no credential may be injected.
std::string parse_header_name(const Field& field);

}  // namespace space
