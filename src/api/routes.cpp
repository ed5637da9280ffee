#include "api/routes.hpp"

#include "api/admin/routes.hpp"
#include "api/e2b/routes.hpp"
#include "api/request.hpp"

namespace space::api {
namespace {

struct AuthenticatedRoute {
  const Services& services;
  Surface surface;
  bool allows_federation;
  std::string audit_action;  // The action's name in the audit log, or "" if it is not audited.
  Routes::Handler handler;
};

Task<> authenticate_and_handle(http::Exchange& exchange, const AuthenticatedRoute& route) {
  control::Accounts& accounts = route.services.accounts;
  if (exchange.parameters.contains("sandbox")) exchange.subject = exchange.parameter("sandbox");
  control::Principal caller;
  std::optional<Error> refusal;
  try {
    caller = co_await accounts.authenticate(
        route.surface == Surface::ecw ? e2b::api_key(exchange) : bearer_token(exchange),
        route.surface);
  } catch (const Error& error) {
    if (route.surface != Surface::admin || error.what() != control::kUnknownToken) throw;
    refusal = error;
  }
  if (refusal) {
    co_await admin::audit_failed_login(exchange, route.services, std::nullopt);
    throw Error{*refusal};
  }
  // Federation headers ask to act for a user of an outside system. A route that does not support
  // them must refuse them: ignoring them would show that user the API key's own resources.
  const auto is_federation = [](const auto& field) {
    return field.first.starts_with("x-space-federated-");
  };
  if (std::ranges::any_of(exchange.request.headers, is_federation)) {
    if (!route.allows_federation)
      throw Error(Code::forbidden,
                  "a federated subject may use only sandboxes, operations, events and templates");
    caller = co_await accounts.federate(
        caller, std::string{exchange.header("x-space-federated-org-id").value_or("")},
        std::string{exchange.header("x-space-federated-user-id").value_or("")});
  }
  ApiCall call{exchange, route.services, std::move(caller)};
  Task<> work = route.audit_action.empty()
                    ? route.handler(call)
                    : admin::audited(call, route.audit_action, route.handler);
  co_await std::move(work);
}

}  // namespace

void Routes::add(const std::string& method, std::string_view path, const Handler& handler,
                 RouteDoc doc) {
  const bool allows_federation =
      surface_ == Surface::native &&
      (path.starts_with("/sandboxes") || path.starts_with("/operations") || path == "/events" ||
       (path.starts_with("/templates") && method == "GET"));
  // A template decides what every later sandbox runs, so its changes are audited in every API.
  const bool is_audited = method != "GET" && (surface_ == Surface::admin ||
                                              path.find("/template") != std::string_view::npos);
  const AuthenticatedRoute route{services_, surface_, allows_federation, is_audited ? doc.id : "",
                                 handler};
  mount(
      AuthMethod::account, method, path,
      [route](http::Exchange& exchange) { return authenticate_and_handle(exchange, route); },
      std::move(doc));
}

void Routes::add_without_account(AuthMethod auth, const std::string& method, std::string_view path,
                                 const OpenHandler& handler, RouteDoc doc) {
  mount(
      auth, method, path,
      [handler, &services = services_](http::Exchange& exchange) {
        return handler(exchange, services);
      },
      std::move(doc));
}

void Routes::mount(AuthMethod auth, const std::string& method, std::string_view path,
                   const http::Handler& handler, RouteDoc doc) {
  for (const std::string& prefix : prefixes_) router_.add(method, cat(prefix, path), handler);
  catalogue_.push_back(
      {surface_, auth, section_, method, prefixes_, std::string{path}, std::move(doc)});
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

}  // namespace space::api
