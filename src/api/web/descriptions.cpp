#include "api/web/assets.hpp"
#include "api/web/openapi.hpp"
#include "api/web/routes.hpp"

namespace space::api::web {
namespace {

Task<> send_document(http::Exchange& exchange, std::function<json::value()> make) {
  http::Response response = co_await offload([&] { return http::json_response(200, make()); });
  co_await exchange.respond(std::move(response));
}

Task<> send_native(http::Exchange& exchange, const Services& services, SharedCatalogue catalogue,
                   Tier tier) {
  return send_document(exchange, [catalogue = std::move(catalogue), tier,
                                  data_plane = services.data_plane.url_for(exchange)] {
    return native_document(*catalogue, tier, data_plane);
  });
}

json::value catalogue_view(const Catalogue& catalogue) {
  json::array routes;
  for (const CatalogueEntry& entry : catalogue) {
    for (const std::string& prefix : entry.prefixes)
      routes.push_back(json::object{{"api", name_of(entry.surface)},
                                    {"guard", name_of(entry.auth)},
                                    {"method", entry.method},
                                    {"path", prefix + entry.path}});
  }
  return routes;
}

}  // namespace

void add_description_routes(Routes routes, const SharedCatalogue& catalogue) {
  for (const auto& [path, tier] :
       {std::pair{"/openapi-m1.json", Tier::supported}, {"/openapi.json", Tier::incubating}})
    routes.add_without_account(
        AuthMethod::none, "GET", path,
        [catalogue, tier](http::Exchange& exchange, const Services& services) {
          return send_native(exchange, services, catalogue, tier);
        });
  routes.add("GET", "/openapi-full.json", [catalogue](ApiCall& call) {
    return send_native(call.http, call.services, catalogue, Tier::hidden);
  });
  routes.add_without_account(
      AuthMethod::none, "GET", "/llms.txt", [](http::Exchange& exchange, const Services&) {
        return exchange.respond(
            http::text_response(200, cat(asset("src/api/web/llms.txt").value())));
      });
}

void add_admin_description_routes(Routes routes, const SharedCatalogue& catalogue) {
  routes.add_without_account(AuthMethod::none, "GET", "/openapi.json",
                             [catalogue](http::Exchange& exchange, const Services&) {
                               return send_document(
                                   exchange, [catalogue] { return admin_document(*catalogue); });
                             });
}

void add_catalogue_routes(Routes& routes, const SharedCatalogue& catalogue) {
  routes.add(
      "GET", "/routes",
      [catalogue](ApiCall& call) {
        return send_document(call.http, [catalogue] { return catalogue_view(*catalogue); });
      },
      {"listRoutes", "List every route of every API, with what guards it", "", 200, "Route[]"});
}

}  // namespace space::api::web
