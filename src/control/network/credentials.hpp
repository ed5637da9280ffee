#pragma once

#include "control/network/egress.hpp"

namespace space::control {

// Manages an organisation's credential references: secrets that the gateway adds to a sandbox's
// outgoing requests. A stored secret is never returned to a caller or given to a guest.
class Credentials {
 public:
  Credentials(store::Store& store, const SecretSealer& sealer, Egress& egress, OrgId managing_org)
      : store_(store), sealer_(sealer), egress_(egress), managing_org_(std::move(managing_org)) {}

  // Creates a credential. A repeat of `request_id` returns the same id.
  Task<CredentialId> create(OrgId org, std::string request_id, CredentialSpec spec,
                            std::optional<std::string> secret);
  // Stores the text of a header as an unnamed credential. The text may refer to other credentials
  // as ${e2b.secrets.NAME}. The same text always gets the same id.
  Task<CredentialId> store_header_value(OrgId org, std::string text);
  Task<std::vector<Credential>> list(OrgId org);
  // Replaces the secret. The gateways of all reachable nodes have the new one when this returns.
  Task<Credential> rotate(OrgId org, CredentialId id, std::string secret,
                          std::optional<std::map<std::string, std::string>> metadata = {});
  Task<> remove(OrgId org, CredentialId id);

 private:
  void validate(const OrgId& org, const CredentialSpec& spec, bool has_secret) const;

  store::Store& store_;
  const SecretSealer& sealer_;
  Egress& egress_;
  OrgId managing_org_;
};

}  // namespace space::control
