#pragma once

#include "control/network/egress.hpp"

namespace space::control {

// The operator's denies. A change has reached every running sandbox when its call returns.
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
