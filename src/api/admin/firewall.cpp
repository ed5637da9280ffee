#include "api/admin/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {
namespace {

json::value rule_view(const FirewallRule& rule) {
  return json::object{{"id", rule.id.str()},
                      {"org_id", to_json(rule.org_id)},
                      {"destination", rule.destination},
                      {"description", rule.description},
                      {"created_at", time_view(rule.created_at)}};
}

Task<> add_rule(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"org_id", "destination", "description"});
  std::optional<OrgId> org;
  if (request["org_id"]) org = OrgId::parse(request["org_id"].as<std::string>());
  const FirewallRule rule =
      co_await call.services.firewall.add(org, Destination::parse(request["destination"]),
                                          request["description"].value_or(std::string{}));
  call.audit_detail = rule_view(rule).as_object();
  co_await call.reply(201, rule_view(rule));
}

Task<> list_rules(ApiCall& call) {
  json::array rules;
  for (const FirewallRule& rule : co_await call.services.firewall.list())
    rules.push_back(rule_view(rule));
  co_await call.reply(200, rules);
}

Task<> remove_rule(ApiCall& call) {
  co_await call.services.firewall.remove(call.id<FirewallRuleId>("rule"));
  co_await call.http.respond({204});
}

}  // namespace

void add_firewall_routes(Routes& routes) {
  routes.add("GET", "/firewall-rules", list_rules,
             {"listFirewallRules", "List what no policy may allow", "", 200, "FirewallRule[]"});
  routes.add("POST", "/firewall-rules", add_rule,
             {"createFirewallRule", "Deny a destination, whatever policies say",
              "CreateFirewallRule", 201, "FirewallRule"});
  routes.add("DELETE", "/firewall-rules/{rule}", remove_rule,
             {"deleteFirewallRule", "Remove a firewall rule", "", 204});
}

}  // namespace space::api::admin
