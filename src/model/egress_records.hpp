#pragma once

#include <map>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// Where a credential's secret comes from: the database, or a file on the server.
BOOST_DEFINE_FIXED_ENUM_CLASS(CredentialProvider, uint8_t, stored, file)
// How a secret is formatted as the value of an HTTP header.
BOOST_DEFINE_FIXED_ENUM_CLASS(CredentialScheme, uint8_t, raw, bearer, basic)

// The parts of a credential that are not secret, and that the API may show.
struct CredentialSpec {
  CredentialProvider provider = CredentialProvider::stored;
  std::optional<std::string> name;
  std::optional<std::string> file;
  CredentialScheme scheme = CredentialScheme::raw;
  std::string username;            // Used only by the `basic` scheme.
  std::vector<std::string> hosts;  // If not empty, the secret may be sent only to these hosts.
  // The header in which clients should have the secret injected.
  std::string header_name = "authorization";
  // Set if the server created the credential on behalf of a request. It is hidden from listings,
  // and deleted once no sandbox uses it. Its secret may refer to other credentials as
  // ${e2b.secrets.NAME}.
  std::optional<bool> is_implicit;
  std::optional<std::map<std::string, std::string>> metadata;
  std::optional<int64_t> version;  // Unset, which means 1, until the secret is first rotated.
};
BOOST_DESCRIBE_STRUCT(CredentialSpec, (),
                      (provider, name, file, scheme, username, hosts, header_name, is_implicit,
                       metadata, version))

// A secret that the egress gateway adds to a sandbox's HTTP requests, so that the sandbox itself
// never holds it.
struct Credential {
  CredentialId id;
  OrgId org_id;
  CredentialSpec spec;
  std::string sealed_secret;  // Encrypted, in base64.
  Time created_at;
  Time updated_at;

  bool allows_host(const std::string& host) const {
    return spec.hosts.empty() || std::ranges::count(spec.hosts, host) > 0;
  }
};
BOOST_DESCRIBE_STRUCT(Credential, (), (id, org_id, spec, sealed_secret, created_at, updated_at))

// A destination that the operator has blocked. No network policy can override the rule.
struct FirewallRule {
  FirewallRuleId id;
  std::optional<OrgId> org_id;  // If unset, the rule applies to all organisations.
  json::value destination;
  std::string description;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(FirewallRule, (), (id, org_id, destination, description, created_at))

}  // namespace space
