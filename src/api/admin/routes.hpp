#pragma once

#include "api/routes.hpp"
#include "model/recipe.hpp"

namespace space::api::admin {

// The admin and login APIs. Each of these functions registers one group of routes.
void add_login_routes(Routes& routes);
void add_overview_routes(Routes& routes);
void add_audit_routes(Routes& routes);
void add_account_routes(Routes& routes);
void add_firewall_routes(Routes& routes);
void add_template_routes(Routes& routes);
void add_build_routes(Routes& routes);
void add_pool_routes(Routes& routes);
void add_node_routes(Routes& routes);
void add_quota_routes(Routes& routes);
void add_usage_routes(Routes& routes);
void add_system_template_routes(Routes& routes);

// Writes an audit event, runs `handler`, and then adds the outcome to the event. The event is
// written first, so that no action can take effect without a record.
Task<> audited(ApiCall& call, std::string action, Routes::Handler handler);
Task<> audit_failed_login(const http::Exchange& http, const Services& services,
                          std::optional<std::string> email);
Task<> get_cluster(ApiCall& call);

// Parses a JSON build recipe into one stage of `request`. `may_export` allows the recipe's
// `env_refs`, which pass secrets from the server's environment to build steps.
void parse_recipe(const Field& recipe, bool may_export, BuildRequest& request);

json::value user_view(const User& user);
json::value org_view(const Org& org);

}  // namespace space::api::admin
