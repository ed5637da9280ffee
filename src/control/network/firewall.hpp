#pragma once

#include "control/network/egress.hpp"

namespace space::control {

// Manages the operator's firewall rules, which deny destinations whatever a sandbox's own policy
// allows. When a call returns, every reachable node has applied the change.
class Firewall {
 public:
  Firewall(store::Store& store, Egress& egress) : store_(store), egress_(egress) {}

  Task<FirewallRule> add(std::optional<OrgId> org, Destination destination,
                         std::string description);
  Task<std::vector<FirewallRule>> list();
  Task<> remove(FirewallRuleId id);

 private:
  store::Store& store_;
  Egress& egress_;
};

}  // namespace space::control
