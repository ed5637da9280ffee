#include "api/routes.hpp"

#include "api/admin/routes.hpp"
#include "api/e2b/routes.hpp"
#include "api/request.hpp"

namespace space::api {
namespace {

struct Guarded {
  const Services& services;
  Surface surface;
  bool takes_subjects;
  std::string audited_as;  // Empty if it is not audited.
  Routes::Handler handler;
};

Task<> authenticate_and_handle(http::Exchange& exchange, const Guarded& route) {
  control::Accounts& accounts = route.services.accounts;
  if (exchange.parameters.contains("sandbox")) exchange.subject = exchange.parameter("sandbox");
  control::Principal caller = co_await accounts.authenticate(
      route.surface == Surface::ecw ? e2b::api_key(exchange) : bearer_token(exchange),
      route.surface);
  // Ignoring these would show the caller's own sandboxes to whoever it meant to act for.
  const auto is_federation = [](const auto& field) {
    return field.first.starts_with("x-space-federated-");
  };
  if (std::ranges::any_of(exchange.request.headers, is_federation)) {
    if (!route.takes_subjects)
      throw Error(Code::forbidden,
                  "a federated subject may use only sandboxes, operations and templates");
    caller = co_await accounts.federate(
        caller, std::string{exchange.header("x-space-federated-org-id").value_or("")},
        std::string{exchange.header("x-space-federated-user-id").value_or("")});
  }
  Call call{exchange, route.services, std::move(caller)};
  Task<> work = route.audited_as.empty() ? route.handler(call)
                                         : admin::audited(call, route.audited_as, route.handler);
  co_await std::move(work);
}

}  // namespace

void Routes::add(const std::string& method, std::string_view path, const Handler& handler,
                 Contract contract) {
  const bool takes_subjects = surface_ == Surface::native &&
                              (path.starts_with("/sandboxes") || path.starts_with("/operations") ||
                               (path.starts_with("/templates") && method == "GET"));
  const bool is_audited = surface_ == Surface::admin && method != "GET";
  const Guarded route{services_, surface_, takes_subjects, is_audited ? contract.id : "", handler};
  mount(
      Guard::account, method, path,
      [route](http::Exchange& exchange) { return authenticate_and_handle(exchange, route); },
      std::move(contract));
}

void Routes::add_open(Guard guard, const std::string& method, std::string_view path,
                      const OpenHandler& handler, Contract contract) {
  mount(
      guard, method, path,
      [handler, &services = services_](http::Exchange& exchange) {
        return handler(exchange, services);
      },
      std::move(contract));
}

void Routes::mount(Guard guard, const std::string& method, std::string_view path,
                   const http::Handler& handler, Contract contract) {
  for (const std::string& prefix : prefixes_) router_.add(method, cat(prefix, path), handler);
  catalogue_.push_back(
      {surface_, guard, topic_, method, prefixes_, std::string{path}, std::move(contract)});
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
