#include "control/network/firewall.hpp"

namespace space::control {

using store::Records;

Task<FirewallRule> Firewall::add(std::optional<OrgId> org, Destination destination,
                                 std::string description) {
  constexpr size_t kMaxRules = 1000;
  check_text("description", description, 1024);
  const FirewallRule rule{FirewallRuleId::generate(), org, destination.document(), description,
                          now()};
  co_await store_.write([&](Records& records) {
    if (org && !records.orgs.find(*org))
      throw Error(Code::not_found, "there is no organisation ", *org);
    if (records.firewall_rules.list().size() >= kMaxRules)
      throw Error(Code::conflict, "there are ", kMaxRules, " firewall rules, which is the limit");
    records.firewall_rules.save(rule);
  });
  co_await egress_.refresh_all();
  co_return rule;
}

Task<std::vector<FirewallRule>> Firewall::list() {
  return store_.read([](Records& records) { return records.firewall_rules.list(); });
}

Task<> Firewall::remove(FirewallRuleId id) {
  if (!co_await store_.write([&](Records& records) { return records.firewall_rules.remove(id); }))
    throw Error(Code::not_found, "there is no firewall rule ", id);
  co_await egress_.refresh_all();
}

}  // namespace space::control
