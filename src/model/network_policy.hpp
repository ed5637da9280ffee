// A sandbox's network policy: what the sandbox may connect to. A policy is stored and passed on as
// a JSON document. Every reader rejects unknown fields, because ignoring one might allow traffic
// that the field forbids.
#pragma once

#include "base/enums.hpp"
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

// Which TLS connections the gateway decrypts.
BOOST_DEFINE_FIXED_ENUM_CLASS(Interception, uint8_t, on, off, credential_hosts)

struct NetworkPolicy {
  bool allows_by_default = false;
  std::vector<Destination> allow;
  std::vector<Destination> deny;
  std::optional<Interception> interception;  // Unset if nobody has chosen, and nothing needs it.
  // Destinations whose TLS is not decrypted. A domain counts only if our DNS server has given the
  // guest the connection's address for that name.
  std::vector<Destination> exemptions;
  std::vector<CredentialRule> credential_rules;
  // The names of the recordings to add the traffic to, or to answer it from. At most one is set.
  std::string record;
  std::string replay;

  // Reads a policy that a caller has sent, and applies `intercept_if_needed`.
  static NetworkPolicy parse(const Field& field);
  // Reads a stored policy. One from version 0.1 does not start to intercept.
  static NetworkPolicy of(const json::value& document);
  json::value document() const;

  bool intercepts() const { return interception.value_or(Interception::off) != Interception::off; }
  // Returns whether a host's name can decide if it is allowed.
  bool restricts_by_name() const;
  // Turns interception on, unless it is explicitly off, if names matter or traffic is recorded.
  // Inside TLS that is not read, a guest could ask an allowed server for any other of its sites.
  void intercept_if_needed();
  // Returns whether any credential rule uses the credential.
  bool names(const CredentialId& credential) const;
};

// Returns the header name in lower case. Throws if the name is invalid, or is that of a header into
// which no credential may be injected.
std::string parse_header_name(const Field& field);

}  // namespace space
