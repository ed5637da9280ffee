#pragma once

#include <map>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

BOOST_DEFINE_FIXED_ENUM_CLASS(CredentialProvider, uint8_t, stored, file)
// How a secret becomes the value of a header.
BOOST_DEFINE_FIXED_ENUM_CLASS(CredentialScheme, uint8_t, raw, bearer, basic)

// Everything about a credential that may be shown.
struct CredentialSpec {
  CredentialProvider provider = CredentialProvider::stored;
  std::optional<std::string> name;
  std::optional<std::string> file;
  CredentialScheme scheme = CredentialScheme::raw;
  std::string username;                       // For `basic`.
  std::vector<std::string> hosts;             // If there are any, no rule may send it elsewhere.
  std::string header_name = "authorization";  // What clients should bind it to.
  // Not listed, and gone once no sandbox uses it. Its text may name others, as ${e2b.secrets.NAME}.
  std::optional<bool> is_implicit;
  std::optional<std::map<std::string, std::string>> metadata;
  std::optional<int64_t> version;  // From 2, once it has been rotated.
};
BOOST_DESCRIBE_STRUCT(CredentialSpec, (),
                      (provider, name, file, scheme, username, hosts, header_name, is_implicit,
                       metadata, version))

struct Credential {
  CredentialId id;
  OrgId org_id;
  CredentialSpec spec;
  std::string sealed_secret;  // Encrypted, in base64.
  Time created_at;
  Time updated_at;

  bool may_go_to(const std::string& host) const {
    return spec.hosts.empty() || std::ranges::count(spec.hosts, host) > 0;
  }
};
BOOST_DESCRIBE_STRUCT(Credential, (), (id, org_id, spec, sealed_secret, created_at, updated_at))

// An operator's deny, which no policy lifts.
struct FirewallRule {
  FirewallRuleId id;
  std::optional<OrgId> org_id;  // Without one, it is for the whole cluster.
  json::value destination;
  std::string description;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(FirewallRule, (), (id, org_id, destination, description, created_at))

}  // namespace space
