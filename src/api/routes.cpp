#include "api/routes.hpp"

#include "api/admin/routes.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api {
namespace {

Task<> authenticate_and_handle(http::Exchange& exchange, const Services& services, Surface surface,
                               const Routes::Handler& handler) {
  control::Principal caller =
      co_await services.accounts.authenticate(bearer_token(exchange), surface);
  for (const auto& [name, value] : exchange.request.headers) {
    // Ignoring these would show the caller's own sandboxes to whoever it meant to act for.
    if (name.starts_with("x-space-federated-"))
      throw Error(Code::forbidden, "this caller may not send ", name);
  }
  Call call{exchange, services, std::move(caller)};
  co_await handler(call);
}

}  // namespace

void Routes::add(const std::string& method, std::string_view path, const Handler& handler) {
  for (const std::string& prefix : prefixes_) {
    router_.add(method, cat(prefix, path),
                [&services = services_, surface = surface_, handler](http::Exchange& exchange) {
                  return authenticate_and_handle(exchange, services, surface, handler);
                });
  }
}

http::Router management_routes(const Services& services) {
  http::Router router;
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
  admin::add_login_routes(router, services);
  Routes admin{router, services, Surface::admin, {"/admin/api/v1"}};
  admin::add_account_routes(admin);
  return router;
}

http::Router data_plane_routes(const Services& services) {
  http::Router router;
  native::add_attachment_routes(router, services);
  return router;
}

}  // namespace space::api
