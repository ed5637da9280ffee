#include "store/records/firewall_rules.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<FirewallRule> kFirewallRules{"firewall_rules"};

}  // namespace

void FirewallRuleRecords::save(const FirewallRule& rule) { kFirewallRules.save(db_, rule); }

std::vector<FirewallRule> FirewallRuleRecords::list() {
  return kFirewallRules.all(db_, "ORDER BY created_at");
}

json::array FirewallRuleRecords::denied_to(const OrgId& org) {
  json::array destinations;
  for (const FirewallRule& rule : list()) {
    if (rule.org_id.value_or(org) == org) destinations.push_back(rule.destination);
  }
  return destinations;
}

bool FirewallRuleRecords::remove(const FirewallRuleId& id) {
  return !run(db_, "DELETE FROM firewall_rules WHERE id = ?1 RETURNING id", id).empty();
}

}  // namespace space::store
