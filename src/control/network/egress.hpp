#pragma once

#include <optional>
#include <vector>

#include "control/accounts/secret_sealer.hpp"
#include "control/nodes/fleet.hpp"
#include "http/certificates.hpp"
#include "model/egress_profiles.hpp"
#include "model/egress_rules.hpp"
#include "node/api/callbacks.hpp"
#include "store/store.hpp"

namespace space::control {

struct EgressSettings {
  EgressProfiles profiles;
  bool profiles_for_all = false;
  // Destinations that are exempt from TLS interception. They are added to every policy that
  // intercepts.
  std::vector<Destination> exemptions;
  PlatformPolicy platform;  // As far as this server knows it. Only a node's gateway enforces it.
};

// Works out what each sandbox may reach on the network, and with which secrets. A node asks for
// these rules, and passes them to its gateway.
class Egress {
 public:
  Egress(store::Store& store, Fleet& fleet, const SecretSealer& sealer,
         const http::Certificate& root, EgressSettings settings)
      : store_(store),
        fleet_(fleet),
        sealer_(sealer),
        root_(root),
        settings_(std::move(settings)) {}

  // Returns the egress profiles of a new sandbox, given its request's X-Space-Egress-Profiles
  // header, or nullopt if no profile applies.
  std::optional<std::vector<std::string>> select_profiles(
      bool is_federated, std::optional<std::string_view> header) const;
  // Throws if the sandbox has a profile that is no longer configured.
  void require_profiles(const Sandbox& sandbox) const;
  // Validates a policy document that a caller has sent. Checks that its credentials belong to the
  // organisation and may go to their hosts, and adds the operator's exemptions to the document.
  void admit(store::Records& records, const OrgId& org, std::optional<json::value>& document) const;
  // Returns the sandbox's policy with its profiles applied, or nullopt if it has neither.
  std::optional<NetworkPolicy> policy_of(const Sandbox& sandbox) const;

  // Returns the entries of the sandbox's allowlist that allow nothing, each with the rule that
  // wins.
  Task<std::vector<std::pair<Destination, std::string>>> overruled_entries(Sandbox sandbox);

  std::string trust_anchor() const { return root_.public_pem(); }
  // Returns the sandbox's rules for its node. The gateway's configuration is left out if its digest
  // is `known_digest`.
  Task<node::Rules> rules_for(Sandbox sandbox, std::string known_digest);
  // Makes every reachable node fetch its rules again. When this returns, those nodes are closing
  // the connections that are no longer allowed.
  Task<> refresh_all();
  Task<gateway::Report> report(SandboxId id, bool with_log);
  // Copies the sandbox's log from its node to the database. Call it before the sandbox leaves.
  Task<> store_log(Sandbox sandbox);

 private:
  // Also sets what `rules` says beside the configuration.
  Task<gateway::EgressConfig> config_of(const Sandbox& sandbox, node::Rules& rules);
  Task<> refresh(Location node);

  store::Store& store_;
  Fleet& fleet_;
  const SecretSealer& sealer_;
  const http::Certificate& root_;  // The CA for TLS interception. Its key stays here; nodes get an
                                   // intermediate for each sandbox.
  EgressSettings settings_;
};

}  // namespace space::control
