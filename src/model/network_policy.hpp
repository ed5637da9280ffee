// What a sandbox may reach. It is stored and passed on as its document, and every reader parses
// that strictly: to skip an unknown field might be to allow what it forbids.
#pragma once

#include "model/destination.hpp"
#include "model/ids.hpp"

namespace space {

struct CredentialRule {
  std::string id;
  std::string host;
  int64_t port = 443;
  std::string path_prefix;
  std::vector<std::string> methods;
  std::map<std::string, CredentialId> headers;

  // `target` is the request's, as it was sent. One that a site might read as lying outside the
  // prefix does not match.
  bool matches(std::string_view method, std::string_view target) const;
};

struct NetworkPolicy {
  bool allows_by_default = false;
  std::vector<Destination> allow;
  std::vector<Destination> deny;
  bool intercepts = false;
  std::vector<Destination> exemptions;
  std::vector<CredentialRule> credential_rules;
  bool spares_other_hosts = false;  // Only the hosts of those rules are intercepted.

  static NetworkPolicy parse(const Field& field);
  static NetworkPolicy of(const json::value& document) {
    return parse(Field{document, "network_policy"});
  }
  json::value document() const;
  bool names(const CredentialId& credential) const;
};

// In lower case. Throws if it is no header name, or one that must not be injected.
std::string parse_header_name(const Field& field);

}  // namespace space
