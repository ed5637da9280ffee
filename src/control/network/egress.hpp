#pragma once

#include <optional>
#include <vector>

#include "control/accounts/secret_sealer.hpp"
#include "control/nodes/fleet.hpp"
#include "http/certificates.hpp"
#include "model/egress_profiles.hpp"
#include "node/api/callbacks.hpp"
#include "store/store.hpp"

namespace space::control {

struct EgressSettings {
  EgressProfiles profiles;
  bool profiles_for_all = false;
  std::vector<Destination> exemptions;  // For every policy that intercepts.
};

// What each sandbox may reach, and with which secrets. Its node asks, and tells its gateway.
class Egress {
 public:
  Egress(store::Store& store, Fleet& fleet, const SecretSealer& sealer,
         const http::Certificate& root, EgressSettings settings)
      : store_(store),
        fleet_(fleet),
        sealer_(sealer),
        root_(root),
        settings_(std::move(settings)) {}

  // The profiles of a new sandbox, from its header.
  std::optional<std::vector<std::string>> select_profiles(
      bool is_federated, std::optional<std::string_view> header) const;
  // Throws if the sandbox has a profile that is no longer configured.
  void require_profiles(const Sandbox& sandbox) const;
  // Checks that a policy's credentials are the organisation's, and adds the operator's exemptions.
  void admit(store::Records& records, const OrgId& org, std::optional<json::value>& document) const;
  // With its profiles.
  std::optional<NetworkPolicy> policy_of(const Sandbox& sandbox) const;

  std::string trust_anchor() const { return root_.public_pem(); }
  Task<node::Rules> rules_for(Sandbox sandbox, std::string known_digest);
  // When it returns, what is no longer allowed is being cut.
  Task<> refresh_all();
  Task<gateway::Report> report(SandboxId id, bool with_log);

 private:
  Task<gateway::EgressConfig> config_of(const Sandbox& sandbox, bool& intercepts);
  Task<> refresh(Location node);

  store::Store& store_;
  Fleet& fleet_;
  const SecretSealer& sealer_;
  const http::Certificate& root_;  // Its key never leaves the control plane.
  EgressSettings settings_;
};

}  // namespace space::control
