#include "api/e2b/common.hpp"

#include <memory>

#include "api/e2b/routes.hpp"
#include "api/errors.hpp"
#include "base/log.hpp"
#include "model/lifecycle.hpp"

namespace space::api::e2b {

namespace {

constexpr Duration kOperationTimeout = 20min;

http::Response control_error(const http::Exchange& exchange, const Error& error) {
  const int status = status_of(error);
  json::object more;
  if (error.code() == Code::idempotency_conflict)
    more["error_code"] = "idempotency_request_mismatch";
  if (exchange.request.target.starts_with("/volumecontent/"))
    more["code"] = management_code(error.code()).name;
  // Clients such as Harbor wait for a free slot when they see these words. Waiting frees no
  // storage, and does not help a request that is larger than the whole quota.
  const bool is_full = error.has_detail("quota") && error.detail("quota") != "storage_mib" &&
                       !error.has_reason("larger_than_quota");
  http::Response response = error_response(
      status,
      cat(is_full ? "you have reached the maximum number of concurrent sandboxes: " : "",
          public_message(error)),
      std::move(more));
  // Allow a retry only if nothing was created. Retrying a create that may have succeeded would make
  // a second sandbox.
  const bool may_retry = error.code() == Code::no_capacity;
  response.headers.add("should-retry", may_retry ? "true" : "false");
  if (may_retry) response.headers.add("retry-after", "1");
  return response;
}

Task<> serve_control(http::Exchange& exchange, const http::Router& router) {
  allow_any_origin(exchange);
  if (auto allowed = preflight_response(exchange)) return exchange.respond(std::move(*allowed));
  try {
    return router.dispatch(exchange);
  } catch (const Error& error) {
    return exchange.respond(
        error_response(501, cat("this server does not implement that: ", error.what())));
  }
}

}  // namespace

http::Router::Claim control_api(const Services& services, Catalogue& catalogue) {
  const auto router = std::make_shared<http::Router>();
  Routes routes{*router, catalogue, services, Surface::ecw, {""}};
  routes.add_without_account(
      AuthMethod::none, "GET", "/health",
      [](http::Exchange& exchange, const Services&) { return exchange.respond({204}); });
  add_listing_routes(routes);
  add_sandbox_routes(routes);
  add_snapshot_routes(routes);
  add_template_routes(routes);
  add_secret_routes(routes);
  add_event_routes(routes);
  add_volume_routes(routes);
  return [router](http::Exchange& exchange) -> std::optional<Task<>> {
    const std::string first = exchange.target.segments.empty() ? "" : exchange.target.segments[0];
    const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::count(names, first) > 0;
    };
    if (is_one_of({"v1", "api", "admin", "auth", "healthz", "readyz"})) return std::nullopt;
    if (!exchange.header("x-api-key") &&
        !is_one_of({"events", "health", "sandboxes", "secrets", "snapshots", "templates", "v2",
                    "v3", "volumecontent", "volumes"}))
      return std::nullopt;
    return with_error_response(
        exchange, [&exchange, router] { return serve_control(exchange, *router); },
        [&exchange](const Error& error) { return control_error(exchange, error); });
  };
}

std::string_view api_key(const http::Exchange& exchange) {
  if (!exchange.header("x-api-key") && !exchange.header("authorization"))
    throw Error(Code::unauthorized, "send a key as X-API-Key");
  const std::string_view key =
      exchange.header("x-api-key") ? trim(*exchange.header("x-api-key")) : bearer_token(exchange);
  return key.substr(key.starts_with(control::kE2bKeyPrefix) ? control::kE2bKeyPrefix.size() : 0);
}

http::Response error_response(int status, std::string_view message, json::object more) {
  more.insert({{"code", status}, {"message", message}});
  return http::json_response(status, more);
}

int status_of(const Error& error) {
  const int status = management_code(error.code()).status;
  return status == 412 || status == 415 || status == 422 ? 400 : status;
}

Task<> with_error_response(http::Exchange& exchange, std::function<Task<>()> work,
                           std::function<http::Response(const Error&)> render) {
  http::Response response;
  try {
    co_return co_await work();
  } catch (...) {
    const Error error = Error::from_unless_cancelled();
    if (exchange.has_answered()) throw;
    if (error.code() == Code::internal) log::warn("a request of E2B's API failed: ", error.what());
    response = render(error);
  }
  co_await exchange.respond(std::move(response));
}

std::optional<SandboxId> parse_id(std::string_view text) {
  const std::optional<std::string> uuid = uuid_of_compact('i', text);
  return uuid ? std::optional{SandboxId::parse(cat(SandboxTag::kPrefix, *uuid))} : std::nullopt;
}

std::optional<std::string_view> state_view(const Sandbox& sandbox) {
  using enum SandboxState;
  const SandboxState state = sandbox.state;
  if (!sandbox.spec.e2b || !sandbox.template_digest || state == failed || state == deleting ||
      state == deleted)
    return std::nullopt;
  return sandbox.seems_running() ? "running" : "paused";
}

Task<Sandbox> sandbox_of(const ApiCall& call) {
  const std::string& given = call.http.parameter("sandbox");
  std::optional<Sandbox> sandbox;
  if (const auto id = parse_id(given)) sandbox = co_await call.services.sandboxes.find(*id);
  if (sandbox && sandbox->org_id != call.caller.org()) sandbox.reset();
  if (sandbox && state_view(*sandbox) && !is_stable(sandbox->state)) {
    co_await call.services.sandboxes.until_stable(sandbox->org_id, sandbox->id);
    sandbox = co_await call.services.sandboxes.find(sandbox->id);
  }
  if (!sandbox || !state_view(*sandbox))
    throw Error(Code::not_found, "Sandbox \"", given.substr(0, 64),
                "\" doesn't exist or you don't have access to it",
                sandbox && sandbox->failure ? ": it failed, since " + *sandbox->failure : "");
  call.http.subject = sandbox->id.str();
  co_return std::move(*sandbox);
}

Task<Sandbox> running_sandbox_of(const ApiCall& call) {
  Sandbox sandbox = co_await sandbox_of(call);
  if (state_view(sandbox) != "running")
    throw Error(Code::not_found, "sandbox ", id_view(sandbox.id),
                " is paused: connect to it first");
  co_return sandbox;
}

control::RequestKey unique_request_key() { return {"e2b", new_uuid(), 0s}; }

Task<Operation> await_success(const Services& services, Operation operation) {
  operation = co_await services.sandboxes.await(std::move(operation), kOperationTimeout);
  if (operation.state == OperationState::succeeded) co_return operation;
  if (!is_terminal(operation.state))
    throw Error(Code::deadline, "the ", verb_of(operation.kind), " is taking longer than ",
                format_duration(kOperationTimeout));
  const Failure& failure = operation.failure.value();
  const bool is_missing =
      failure.details.contains("reason") && failure.details.at("reason").starts_with("template_");
  const bool is_ours = failure.code == Code::cancelled || failure.code == Code::internal;
  Failure shown = failure;
  shown.code = is_missing ? Code::not_found : is_ours ? Code::unavailable : failure.code;
  throw shown.error();
}

Task<Operation> run_operation(const Services& services, Sandbox sandbox, OperationKind kind,
                              Arguments arguments) {
  Operation operation = co_await services.sandboxes.act(sandbox.org_id, unique_request_key(),
                                                        sandbox.id, kind, std::move(arguments));
  co_return co_await await_success(services, std::move(operation));
}

std::string swap_default_tag(const std::string& tag) {
  return tag == "default" ? "latest" : tag == "latest" ? "default" : tag;
}

TemplateRef parse_reference(std::string_view text) {
  const std::string name = to_lower(trim(text.substr(text.rfind('/') + 1)));
  TemplateRef ref = TemplateRef::parse(name);
  if (ref.name != name) ref.tag = swap_default_tag(ref.tag);
  return ref;
}

Error no_template_error(const std::string& name) {
  return Error(Code::not_found, "template '", name, "' not found");
}

Error no_tag_error(const TemplateRef& ref) {
  return Error(Code::not_found, "tag '", ref.tag.empty() ? ref.digest : swap_default_tag(ref.tag),
               "' does not exist for template '", ref.name, "'");
}

Task<Release> release_named(const ApiCall& call, TemplateRef ref) {
  try {
    co_return (co_await call.services.templates.resolve(call.caller.org(), ref)).release;
  } catch (const Error& error) {
    if (error.code() == Code::not_found) throw no_template_error(ref.name);
    if (!error.detail("reason").value_or("").starts_with("template_")) throw;
    throw no_tag_error(ref);
  }
}

std::pair<size_t, store::Position> page_of(const http::Exchange& exchange) {
  const uint32_t limit =
      parse_number<uint32_t>(exchange.query("limit").value_or("100")).value_or(0);
  check_range("limit", limit, 1, 100);
  const std::string_view token = exchange.query("nextToken").value_or("");
  if (token.empty()) return {limit, {}};
  const auto time = parse_number<int64_t>(token.substr(0, token.find('-')));
  if (!time || token.find('-') == std::string::npos)
    throw invalid_field("nextToken", "is not one that this server gave");
  return {limit, {Time{Duration{*time}}, cat(token.substr(token.find('-') + 1))}};
}

}  // namespace space::api::e2b
