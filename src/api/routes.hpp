#pragma once

#include "api/contract.hpp"
#include "api/paging.hpp"
#include "api/services.hpp"
#include "http/router.hpp"

namespace space::api {

// An authenticated request, as its handler sees it.
struct ApiCall {
  http::Exchange& http;
  const Services& services;
  control::Principal caller;
  json::object audit_detail;  // What the audit log should say of it, besides the path.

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

// The routes of one API. Each goes into the catalogue with what guards it, and each that an admin
// changes something through is audited.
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

  // The heading in the documents for those that are added from now on.
  Routes& in_section(std::string section) {
    section_ = std::move(section);
    return *this;
  }
  void add(const std::string& method, std::string_view path, const Handler& handler,
           RouteDoc doc = {});
  // For a caller with no account. Checking `auth` is up to the handler.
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

// Any origin may call, which is safe because no credential is ever sent by a browser on its own.
void allow_any_origin(http::Exchange& exchange);
// The answer, if this is a browser asking whether it may.
std::optional<http::Response> preflight_response(const http::Exchange& exchange);

// What each of the two ports serves.
http::Router management_routes(const Services& services);
http::Router data_plane_routes(const Services& services);

inline json::value time_view(std::optional<Time> time) {
  return time ? json::value(format_time(*time)) : json::value();
}

}  // namespace space::api
