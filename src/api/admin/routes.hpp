#pragma once

#include "api/routes.hpp"

namespace space::api::admin {

void add_login_routes(http::Router& router, const Services& services);
void add_account_routes(Routes& routes);
void add_firewall_routes(Routes& routes);

json::value user_view(const User& user);
json::value org_view(const Org& org);

}  // namespace space::api::admin
