#pragma once

#include "api/routes.hpp"
#include "model/recipe.hpp"

namespace space::api::admin {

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

// Runs `handler` once the request is on record, so that nothing is done unrecorded, and then adds
// how it ended.
Task<> audited(ApiCall& call, std::string action, Routes::Handler handler);
Task<> get_cluster(ApiCall& call);

// The contract's recipe, as one stage. `may_export` allows its `env_refs`.
void parse_recipe(const Field& recipe, bool may_export, BuildRequest& request);

json::value user_view(const User& user);
json::value org_view(const Org& org);

}  // namespace space::api::admin
