#include "api/admin/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::admin {
namespace {

Task<> log_in(http::Exchange& exchange, const Services& services) {
  const json::value body = co_await read_json(exchange, 16 * kKiB);
  const Field request{body};
  const auto email = request["email"].as<std::string>();
  auto password = request["password"].as<std::string>();
  const auto granted =
      co_await services.accounts.log_in(email, std::move(password), exchange.peer_ip());
  if (!granted) {
    co_await audit_failed_login(exchange, services, email);
    throw Error(Code::unauthorized, "wrong email or password");
  }
  const control::Accounts::LoggedIn& session = *granted;
  exchange.always.add("cache-control", "no-store");
  const json::object view{
      {"token", session.token}, {"user", user_view(session.user)}, {"org", org_view(session.org)}};
  ApiCall call{exchange, services, {session.user}};
  co_await audited(call, "logIn",
                   [&view](ApiCall& logged_in) { return logged_in.reply(200, view); });
}

Task<> log_out(ApiCall& call) {
  co_await call.services.accounts.log_out(bearer_token(call.http));
  co_await call.http.respond({204});
}

Task<> who_am_i(ApiCall& call) {
  const Org org = co_await call.services.accounts.org(call.caller.org());
  co_await call.reply(200, json::object{{"user", user_view(call.caller.user)},
                                        {"org", org_view(org)},
                                        {"substrate", "space"}});
}

Task<> get_config(http::Exchange& exchange, const Services& services) {
  const bool has_passwords = co_await services.accounts.has_any_password();
  const json::object view{{"password_login_enabled", has_passwords},
                          {"data_plane_url", services.data_plane.url_for(exchange)}};
  exchange.always.add("cache-control", "no-store");
  co_await exchange.respond(http::json_response(200, view));
}

}  // namespace

Task<> get_cluster(ApiCall& call) {
  const Cluster& cluster = call.services.accounts.cluster();
  return call.reply(200, json::object{{"id", cluster.id},
                                      {"name", cluster.name},
                                      {"managing_org_id", cluster.managing_org_id.str()},
                                      {"created_at", time_view(cluster.created_at)},
                                      {"updated_at", time_view(cluster.created_at)}});
}

void add_login_routes(Routes& routes) {
  routes.add_without_account(
      AuthMethod::none, "POST", "/sessions", log_in,
      {"logIn", "Log in, for a token that lasts 7 days", "Login", 200, "LoggedIn"});
  routes.add_without_account(
      AuthMethod::none, "GET", "/config", get_config,
      {"getLoginConfig", "Say how to log in, and where the data plane is", "", 200, "LoginConfig"});
  routes.add("DELETE", "/session", log_out, {"logOut", "End this login", "", 204});
  routes.add("GET", "/me", who_am_i, {"getMe", "Say whose login this is", "", 200, "Me"});
  routes.add("GET", "/cluster", get_cluster,
             {"getOwnCluster", "Describe this installation", "", 200, "Cluster"});
}

}  // namespace space::api::admin
