#pragma once

#include "control/network/egress.hpp"

namespace space::control {

// An organisation's credential references. A secret goes in, and only ever comes out at the
// gateway.
class Credentials {
 public:
  Credentials(store::Store& store, const SecretSealer& sealer, Egress& egress, OrgId managing_org)
      : store_(store), sealer_(sealer), egress_(egress), managing_org_(std::move(managing_org)) {}

  // A repeat of `request_id` gives the same reference.
  Task<CredentialId> create(OrgId org, std::string request_id, CredentialSpec spec,
                            std::optional<std::string> secret);
  // The value of a header, which may name other credentials. The same text gives the same
  // reference.
  Task<CredentialId> implicit(OrgId org, std::string text);
  Task<std::vector<Credential>> list(OrgId org);
  // Running sandboxes have the new secret when this returns.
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
