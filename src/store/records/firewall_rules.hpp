#pragma once

#include "model/egress_records.hpp"

namespace space::store {

class Connection;

// Queries on the operator's firewall rules.
class FirewallRuleRecords {
 public:
  explicit FirewallRuleRecords(Connection& db) : db_(db) {}

  void save(const FirewallRule& rule);
  // Returns all rules, oldest first.
  std::vector<FirewallRule> list();
  // Returns the destinations of the rules that apply to an organisation, as JSON.
  json::array denied_to(const OrgId& org);
  // Returns whether the rule existed.
  bool remove(const FirewallRuleId& id);

 private:
  Connection& db_;
};

}  // namespace space::store
