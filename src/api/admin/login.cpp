#include "api/admin/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::admin {
namespace {

Task<> log_in(http::Exchange& exchange, const Services& services) {
  const json::value body = co_await read_json(exchange, 16 * kKiB);
  const Field request{body};
  auto email = request["email"].as<std::string>();
  auto password = request["password"].as<std::string>();
  const auto session = co_await services.accounts.log_in(std::move(email), std::move(password));
  exchange.always.add("cache-control", "no-store");
  co_await exchange.respond(http::json_response(200, json::object{{"token", session.token},
                                                                  {"user", user_view(session.user)},
                                                                  {"org", org_view(session.org)}}));
}

Task<> log_out(Call& call) {
  co_await call.services.accounts.log_out(bearer_token(call.http));
  co_await call.http.respond({204});
}

Task<> who_am_i(Call& call) {
  const Org org = co_await call.services.accounts.org(call.caller.org());
  co_await call.reply(200, json::object{{"user", user_view(call.caller.user)},
                                        {"org", org_view(org)},
                                        {"substrate", "space"}});
}

Task<> get_cluster(Call& call) {
  const Cluster& cluster = call.services.accounts.cluster();
  return call.reply(200, json::object{{"id", cluster.id},
                                      {"name", cluster.name},
                                      {"managing_org_id", cluster.managing_org_id.str()},
                                      {"created_at", time_view(cluster.created_at)},
                                      {"updated_at", time_view(cluster.created_at)}});
}

Task<> get_config(http::Exchange& exchange) {
  exchange.always.add("cache-control", "no-store");
  return exchange.respond(http::json_response(200, json::object{{"password_login_enabled", true}}));
}

}  // namespace

void add_login_routes(http::Router& router, const Services& services) {
  router.add("POST", "/auth/v1/sessions",
             [&services](http::Exchange& exchange) { return log_in(exchange, services); });
  router.add("GET", "/auth/v1/config", get_config);
  Routes routes{router, services, Surface::auth, {"/auth/v1"}};
  routes.add("DELETE", "/session", log_out);
  routes.add("GET", "/me", who_am_i);
  routes.add("GET", "/cluster", get_cluster);
}

}  // namespace space::api::admin
