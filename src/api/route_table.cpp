// Lists the routes of the management port and of the data-plane port.
#include "api/admin/routes.hpp"
#include "api/e2b/routes.hpp"
#include "api/native/port_proxy.hpp"
#include "api/native/routes.hpp"
#include "api/web/routes.hpp"

namespace space::api {
namespace {

void add_native_api(Routes routes) {
  // The action routes must come first, because add_sandbox_routes ends with a catch-all that
  // reports any other POST /sandboxes/{id}:ACTION as an unknown action.
  native::add_action_routes(routes.in_section("Lifecycle"));
  native::add_sandbox_routes(routes.in_section("Sandboxes"));
  native::add_stats_routes(routes);
  admin::add_usage_routes(routes);
  native::add_snapshot_routes(routes.in_section("Snapshots"));
  native::add_operation_routes(routes.in_section("Operations"));
  native::add_session_routes(routes.in_section("Commands and sessions"));
  native::add_history_routes(routes);
  native::add_process_routes(routes.in_section("Processes"));
  native::add_event_routes(routes.in_section("Events and webhooks"));
  native::add_webhook_routes(routes);
  native::add_file_routes(routes.in_section("Files"));
  native::add_change_routes(routes);
  native::add_port_routes(routes.in_section("Ports"));
  native::add_image_routes(routes.in_section("Containers"));
  native::add_network_routes(routes.in_section("Network"));
  native::add_credential_routes(routes);
  native::add_recording_routes(routes.in_section("Recordings"));
  native::add_volume_routes(routes.in_section("Volumes"));
  // Ordinary members manage their own organisation's templates, with the admin API's handlers.
  admin::add_template_routes(routes.in_section("Templates"));
  admin::add_build_routes(routes);
}

void add_admin_api(Routes routes, const std::shared_ptr<const Catalogue>& catalogue) {
  admin::add_account_routes(routes.in_section("Accounts"));
  admin::add_quota_routes(routes);
  admin::add_overview_routes(routes.in_section("Oversight"));
  admin::add_audit_routes(routes);
  web::add_catalogue_routes(routes, catalogue);
  admin::add_firewall_routes(routes.in_section("Firewall"));
  admin::add_pool_routes(routes.in_section("Pools"));
  admin::add_node_routes(routes.in_section("Nodes"));
  admin::add_system_template_routes(routes.in_section("Templates"));
  admin::add_template_routes(routes);
  admin::add_build_routes(routes);
}

http::Router data_plane_routes(const Services& services, Catalogue& catalogue) {
  http::Router router;
  Routes routes{router, catalogue, services, Surface::native, {"/v1"}};
  native::add_attachment_routes(routes.in_section("Data plane"));
  router.claim([&services](http::Exchange& http) { return native::proxy_by_host(http, services); });
  router.claim(e2b::sandbox_traffic(services));
  return router;
}

}  // namespace

http::Router management_routes(const Services& services) {
  http::Router router;
  const auto catalogue = std::make_shared<Catalogue>();
  const auto under = [&](Surface surface, std::vector<std::string> prefixes) {
    return Routes{router, *catalogue, services, surface, std::move(prefixes)};
  };
  router.claim(e2b::control_api(services, *catalogue));
  add_native_api(under(Surface::native, {"/v1", "/api/v1"}));
  admin::add_login_routes(under(Surface::auth, {"/auth/v1"}).in_section("Signing in"));
  add_admin_api(under(Surface::admin, {"/admin/api/v1"}), catalogue);
  web::add_description_routes(under(Surface::native, {"", "/api"}), catalogue);
  web::add_admin_description_routes(under(Surface::admin, {"/admin/api"}), catalogue);
  web::add_page_routes(under(Surface::native, {""}), services);
  // The router is discarded. This call only adds the data plane's routes to the catalogue, so that
  // the management port can document them.
  data_plane_routes(services, *catalogue);
  return router;
}

http::Router data_plane_routes(const Services& services) {
  Catalogue unused;
  return data_plane_routes(services, unused);
}

}  // namespace space::api
