#include "api/routes.hpp"

#include "api/admin/routes.hpp"
#include "api/e2b/routes.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api {
namespace {

Task<> authenticate_and_handle(http::Exchange& exchange, const Services& services, Surface surface,
                               bool takes_subjects, const Routes::Handler& handler) {
  control::Principal caller = co_await services.accounts.authenticate(
      surface == Surface::ecw ? e2b::api_key(exchange) : bearer_token(exchange), surface);
  // Ignoring these would show the caller's own sandboxes to whoever it meant to act for.
  const auto is_federation = [](const auto& field) {
    return field.first.starts_with("x-space-federated-");
  };
  if (std::ranges::any_of(exchange.request.headers, is_federation)) {
    if (!takes_subjects)
      throw Error(Code::forbidden,
                  "a federated subject may use only sandboxes, operations and templates");
    caller = co_await services.accounts.federate(
        caller, std::string{exchange.header("x-space-federated-org-id").value_or("")},
        std::string{exchange.header("x-space-federated-user-id").value_or("")});
  }
  Call call{exchange, services, std::move(caller)};
  co_await handler(call);
}

}  // namespace

void Routes::add(const std::string& method, std::string_view path, const Handler& handler) {
  const bool takes_subjects = surface_ == Surface::native &&
                              (path.starts_with("/sandboxes") || path.starts_with("/operations") ||
                               (path.starts_with("/templates") && method == "GET"));
  for (const std::string& prefix : prefixes_) {
    router_.add(method, cat(prefix, path),
                [&services = services_, surface = surface_, takes_subjects,
                 handler](http::Exchange& exchange) {
                  return authenticate_and_handle(exchange, services, surface, takes_subjects,
                                                 handler);
                });
  }
}

std::string Whereabouts::public_port() const {
  const auto parts = split(public_url, '/');
  if (parts.size() < 2) return cat(':', port);
  const size_t colon = parts[1].ends_with(']') ? std::string::npos : parts[1].rfind(':');
  return cat(parts[1].substr(std::min(colon, parts[1].size())));
}

void allow_any_origin(http::Exchange& exchange) {
  exchange.always.add("access-control-allow-origin", "*");
  if (exchange.header("origin")) exchange.always.add("access-control-expose-headers", "*");
}

std::optional<http::Response> preflight_response(const http::Exchange& exchange) {
  if (exchange.request.method != "OPTIONS" || !exchange.header("access-control-request-method"))
    return std::nullopt;
  return http::Response{204,
                        {{"access-control-allow-methods", "GET, HEAD, POST, PUT, PATCH, DELETE"},
                         {"access-control-allow-headers", "authorization, *"},
                         {"access-control-max-age", "7200"}}};
}

http::Router management_routes(const Services& services) {
  http::Router router;
  router.claim(e2b::control_api(services));
  Routes native{router, services, Surface::native, {"/v1", "/api/v1"}};
  native::add_action_routes(native);  // First, since what is left of POST ~ is an unknown action.
  native::add_sandbox_routes(native);
  native::add_snapshot_routes(native);
  native::add_operation_routes(native);
  native::add_session_routes(native);
  native::add_process_routes(native);
  native::add_file_routes(native);
  native::add_change_routes(native);
  native::add_port_routes(native);
  native::add_stats_routes(native);
  native::add_network_routes(native);
  native::add_credential_routes(native);
  native::add_volume_routes(native);
  admin::add_usage_routes(native);
  admin::add_login_routes(router, services);
  Routes admin{router, services, Surface::admin, {"/admin/api/v1"}};
  admin::add_account_routes(admin);
  admin::add_firewall_routes(admin);
  admin::add_pool_routes(admin);
  admin::add_node_routes(admin);
  admin::add_quota_routes(admin);
  admin::add_system_template_routes(admin);
  // Members look after their own organisation's templates, through the same routes.
  for (Routes* routes : {&native, &admin}) {
    admin::add_template_routes(*routes);
    admin::add_build_routes(*routes);
  }
  return router;
}

http::Router data_plane_routes(const Services& services) {
  http::Router router;
  native::add_attachment_routes(router, services);
  router.claim(e2b::sandbox_traffic(services));
  return router;
}

}  // namespace space::api
