#pragma once

#include "api/contract.hpp"
#include "api/paging.hpp"
#include "api/services.hpp"
#include "http/router.hpp"

namespace space::api {

// An authenticated API request, with everything that its handler needs.
struct ApiCall {
  http::Exchange& http;
  const Services& services;
  control::Principal caller;
  json::object audit_detail;  // Extra fields that the handler adds to the audit log's entry.

  template <class SomeId>
  SomeId id(std::string_view parameter) const {
    return SomeId::parse(http.parameter(parameter));
  }

  Pager pager(std::string_view collection) const {
    return {http, services.accounts.cluster().cursor_key, cat(caller.org(), ' ', collection)};
  }

  Task<> reply(int status, const json::value& body) const {
    return http.respond(http::json_response(status, body));
  }
};

// Registers the routes of one API under each of its URL prefixes. It adds authentication, lists
// each route in the catalogue, and writes an audit event for every authenticated request that
// changes a template, or anything through the admin API. The event's action is the route's id.
class Routes {
 public:
  using Handler = std::function<Task<>(ApiCall&)>;

  using OpenHandler = std::function<Task<>(http::Exchange&, const Services&)>;

  Routes(http::Router& router, Catalogue& catalogue, const Services& services, Surface surface,
         std::vector<std::string> prefixes)
      : router_(router),
        catalogue_(catalogue),
        services_(services),
        surface_(surface),
        prefixes_(std::move(prefixes)) {}

  // Sets the OpenAPI section (tag) for the routes that are added after this call.
  Routes& in_section(std::string section) {
    section_ = std::move(section);
    return *this;
  }
  void add(const std::string& method, std::string_view path, const Handler& handler,
           RouteDoc doc = {});
  // Adds a route that takes no API key or login. `auth` is only documentation: the handler must do
  // the check itself.
  void add_without_account(AuthMethod auth, const std::string& method, std::string_view path,
                           const OpenHandler& handler, RouteDoc doc = {});

 private:
  void mount(AuthMethod auth, const std::string& method, std::string_view path,
             const http::Handler& handler, RouteDoc doc);

  http::Router& router_;
  Catalogue& catalogue_;
  const Services& services_;
  Surface surface_;
  std::vector<std::string> prefixes_;
  std::string section_;
};

// Adds CORS headers that allow every origin. This is safe because the APIs use no credential that a
// browser sends automatically, such as a cookie.
void allow_any_origin(http::Exchange& exchange);
// Returns the response to a CORS preflight request, or nullopt for any other request.
std::optional<http::Response> preflight_response(const http::Exchange& exchange);

// Build the routers of the server's two HTTP ports.
http::Router management_routes(const Services& services);
http::Router data_plane_routes(const Services& services);

inline json::value time_view(std::optional<Time> time) {
  return time ? json::value(format_time(*time)) : json::value();
}

}  // namespace space::api
