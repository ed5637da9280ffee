#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "api/e2b/common.hpp"
#include "api/e2b/envd.hpp"
#include "api/e2b/routes.hpp"
#include "api/errors.hpp"
#include "api/native/port_proxy.hpp"
#include "base/crypto.hpp"
#include "http/proxy.hpp"

namespace space::api::e2b {

namespace {

// The sandbox and port that a request is addressed to. `sandbox` is empty if the request does not
// name a valid one.
struct SandboxEndpoint {
  std::optional<SandboxId> sandbox;
  int64_t port = kEnvdPort;
  // Whether the request came to the port's own host name, and not to the shared data-plane host.
  bool has_own_origin = false;
  // Whether the Basic auth user name named the port. See `domain_for` in sandboxes.cpp.
  bool is_from_basic_auth = false;
};

// Parses a host name of the form "PORT-ID.ANYTHING". Returns nullopt for any other name.
std::optional<SandboxEndpoint> parse_host(std::string_view host) {
  const size_t dash = host.find('-');
  const size_t dot = host.find('.');
  if (dot == std::string::npos || dash > dot) return std::nullopt;
  const auto port = parse_number<uint16_t>(host.substr(0, dash));
  const auto id = parse_id(to_lower(host.substr(dash + 1, dot - dash - 1)));
  return port && id ? std::optional{SandboxEndpoint{id, *port}} : std::nullopt;
}

std::string first_segment(const http::Exchange& exchange) {
  return exchange.target.segments.empty() ? "" : exchange.target.segments[0];
}

// Finds the request's target in its Host, its Basic auth user name, its E2B headers or its access
// token, in that order. Returns nullopt if the request is not E2B traffic.
std::optional<SandboxEndpoint> endpoint_of(const http::Exchange& exchange) {
  std::optional<SandboxEndpoint> endpoint = parse_host(exchange.header("host").value_or(""));
  if (endpoint)
    return SandboxEndpoint{
        .sandbox = endpoint->sandbox, .port = endpoint->port, .has_own_origin = true};
  endpoint = parse_host(basic_user(exchange));
  if (endpoint)
    return SandboxEndpoint{
        .sandbox = endpoint->sandbox, .port = endpoint->port, .is_from_basic_auth = true};
  if (const auto id = exchange.header("e2b-sandbox-id"))
    return SandboxEndpoint{parse_id(*id),
                           parse_number<uint16_t>(exchange.header("e2b-sandbox-port").value_or(""))
                               .value_or(kEnvdPort)};
  const std::string first = first_segment(exchange);
  if (const auto token = exchange.header("x-access-token"); token && first != "v1")
    return SandboxEndpoint{
        parse_id(cat('i', token->substr(0, 32))),
        first == "execute" || first == "contexts" ? kInterpreterPort : kEnvdPort};
  return first == "files" || first == "health" ? std::optional{SandboxEndpoint{}} : std::nullopt;
}

bool is_signed_with(const http::Exchange& exchange, const std::string& token) {
  const auto expiry = exchange.query("signature_expiration");
  const std::string text = cat(
      exchange.query("path").value_or(""), exchange.request.method == "POST" ? ":write:" : ":read:",
      exchange.query("username").value_or(""), ':', token, expiry ? cat(':', *expiry) : "");
  std::string expected = "v1_";
  append_base64(expected, sha256(text));
  expected.pop_back();  // E2B's signatures omit the base64 padding.
  std::string given = cat(exchange.query("signature").value_or(""));
  std::ranges::replace(given, ' ', '+');
  return secrets_equal(given, expected);
}

SignedTokens::IsShown link_signature_check(const http::Exchange& exchange) {
  return std::bind_front(is_signed_with, std::cref(exchange));
}

// Finds the sandbox whose token signed a file link, for links that do not name their sandbox. The
// link's fields are hashed once for each candidate sandbox, so their lengths are limited first.
Task<std::optional<SandboxId>> signer_of(const http::Exchange& exchange, const Services& services) {
  check_text("path", exchange.query("path").value_or(""), 4096);
  for (const char* name : {"username", "signature", "signature_expiration"})
    check_text(name, exchange.query(name).value_or(""), 256);
  std::optional<SandboxId> signer;
  if (exchange.query("signature"))
    signer =
        co_await services.tokens.find_sandbox(link_signature_check(exchange), exchange.peer_ip());
  if (!signer) throw Error(Code::unauthorized, "the signature is not that of any sandbox");
  co_return signer;
}

bool is_signed_link(const http::Exchange& exchange) {
  return !exchange.header("x-access-token") && first_segment(exchange) == "files";
}

// A health check needs no token. Without a token, it wakes a sandbox only if that sandbox's ports
// are public.
bool is_anonymous_health_check(const http::Exchange& exchange) {
  return first_segment(exchange) == "health" && !exchange.header("x-access-token");
}

// Whether the request runs code in the interpreter, and so needs the access token. The sandbox id
// is part of every preview link, so it must not be enough on its own. /contexts is exempt, because
// none of E2B's SDKs sends the token there. /health and OPTIONS requests are exempt too.
bool runs_code(const http::Exchange& exchange, const SandboxEndpoint& endpoint) {
  return endpoint.port == kInterpreterPort && first_segment(exchange) != "contexts" &&
         first_segment(exchange) != "health" && exchange.request.method != "OPTIONS";
}

SignedTokens::Check access_check(const http::Exchange& exchange, const SandboxEndpoint& endpoint,
                                 const SandboxId& id) {
  return {TokenPurpose::envd, id.str(),
          endpoint.port == kEnvdPort && is_signed_link(exchange)
              ? link_signature_check(exchange)
              : SignedTokens::equal_to(exchange.header("x-access-token").value_or("")),
          Error(Code::unauthorized,
                "this needs the sandbox's X-Access-Token from a key that is still valid, or a link "
                "that is signed with it")};
}

SignedTokens::Check traffic_check(const http::Exchange& exchange, const SandboxId& id) {
  return {TokenPurpose::traffic, id.str(),
          SignedTokens::equal_to(exchange.header("e2b-traffic-access-token").value_or("")),
          Error(Code::forbidden, "this sandbox's ports need its e2b-traffic-access-token")};
}

Task<> serve_envd(http::Exchange& exchange, const Services& services, const Sandbox& sandbox) {
  const dataplane::SandboxRef target{sandbox.org_id, sandbox.id};
  const std::vector<std::string>& path = exchange.target.segments;
  const std::string first = first_segment(exchange);
  if (const auto expiry = exchange.query("signature_expiration");
      is_signed_link(exchange) && expiry &&
      parse_number<int64_t>(*expiry) < now().time_since_epoch() / 1s)
    throw Error(Code::unauthorized, "signature is already expired");
  if (first == "health") {
    co_await services.sandboxes.until_running(
        target.org, target.sandbox,
        is_anonymous_health_check(exchange) && sandbox.spec.e2b->is_private ? Use::inspection
                                                                            : Use::access);
    co_return co_await exchange.respond({204});
  }
  if (first == "files" && path.size() == 1)
    co_return co_await serve_files(exchange, services, target);
  if (first == "envs")
    co_return co_await exchange.respond(
        http::json_response(200, to_json(services.sealer.environment_of(sandbox))));
  const Methods& methods = first == "process.Process" ? process_methods() : filesystem_methods();
  if (path.size() != 2 || (first != "process.Process" && first != "filesystem.Filesystem") ||
      !methods.contains(path[1]))
    co_return co_await exchange.respond(
        error_response(501, "this server does not implement " + quote(join(path, "/"))));
  ConnectRpc rpc{exchange, services, target};
  co_await rpc.serve(methods.at(path[1]));
}

// Connects to a guest's port, retrying briefly because the service may be just about to listen. The
// code interpreter of a sandbox that has just booted gets much longer to start.
Task<dataplane::GuestConnection> dial_with_retry(const Services& services, const Sandbox& sandbox,
                                                 int64_t port,
                                                 dataplane::StreamOwner stream_owner) {
  const bool is_booting = port == kInterpreterPort && now() - sandbox.updated_at < 1min &&
                          system_template_name(sandbox.spec.e2b->template_id) != "base";
  const dataplane::SandboxRef target{sandbox.org_id, sandbox.id};
  const Time deadline = now() + (is_booting ? 30'000ms : 300ms);
  for (;;) {
    try {
      co_return co_await services.guests.dial(target, port, stream_owner);
    } catch (const Error& error) {
      if (error.code() != Code::bad_upstream) throw;
      if (now() > deadline)
        throw Error(Code::bad_upstream, "The sandbox is running but port is not open");
    }
    co_await sleep_for(50ms);
  }
}

Task<> serve_port(http::Exchange& exchange, const Services& services, const Sandbox& sandbox,
                  const SandboxEndpoint& endpoint) {
  const E2bProfile& profile = *sandbox.spec.e2b;
  http::Forwarding forwarding{co_await native::without_our_tokens(exchange, services)};
  http::Headers& headers = forwarding.request.headers;
  for (const char* name : {"e2b-traffic-access-token", "e2b-sandbox-id", "e2b-sandbox-port"})
    headers.remove(name);
  // Remove X-Access-Token only if it holds this sandbox's token. The service in the guest may use
  // the same header for tokens of its own.
  if (const std::string_view token = headers.get("x-access-token").value_or("");
      token.size() == 64 && token.starts_with(SignedTokens::prefix_for(sandbox.id.str())))
    headers.remove("x-access-token");
  if (endpoint.is_from_basic_auth) headers.remove("authorization");
  if (std::optional<std::string> mask = profile.host_mask) {
    if (const size_t at = mask->find("${PORT}"); at != std::string::npos)
      mask->replace(at, 7, cat(endpoint.port));
    headers.remove("host");
    headers.add("host", *mask);
  }
  // Without a host name of its own, a guest's page would share its origin with every other
  // sandbox. This header makes the browser isolate the page.
  if (!endpoint.has_own_origin) exchange.always.add("content-security-policy", "sandbox");
  const auto stream_owner = runs_code(exchange, endpoint) ? dataplane::StreamOwner::owner
                                                          : dataplane::StreamOwner::visitor;
  const dataplane::GuestConnection connection =
      co_await dial_with_retry(services, sandbox, endpoint.port, stream_owner);
  co_await http::forward(exchange, connection->channel().raw(), std::move(forwarding));
}

Task<> serve_traffic(http::Exchange& exchange, const Services& services,
                     SandboxEndpoint& endpoint) {
  if (endpoint.port == kEnvdPort) {
    allow_any_origin(exchange);
    if (auto allowed = preflight_response(exchange))
      co_return co_await exchange.respond(std::move(*allowed));
  }
  if (!endpoint.sandbox && first_segment(exchange) == "files")
    endpoint.sandbox = co_await signer_of(exchange, services);
  const std::optional<Sandbox> sandbox =
      co_await services.sandboxes.find(endpoint.sandbox.value_or(SandboxId{}));
  if (!sandbox || !state_view(*sandbox)) throw Error(Code::not_found, "there is no such sandbox");
  const bool is_envd = endpoint.port == kEnvdPort;
  Task<> work = is_envd ? serve_envd(exchange, services, *sandbox)
                        : serve_port(exchange, services, *sandbox, endpoint);
  if (is_envd ? !is_anonymous_health_check(exchange) : runs_code(exchange, endpoint))
    work = services.tokens.guard(access_check(exchange, endpoint, sandbox->id), std::move(work));
  if (!is_envd && sandbox->spec.e2b->is_private)
    work = services.tokens.guard(traffic_check(exchange, sandbox->id), std::move(work));
  co_await std::move(work);
}

http::Response traffic_error(const Error& error, const SandboxEndpoint& endpoint) {
  json::object more;
  if (is_sandbox_gone(error) || error.code() == Code::bad_upstream)
    more["sandboxId"] = endpoint.sandbox ? id_view(*endpoint.sandbox) : "";
  if (is_sandbox_gone(error))
    return error_response(502, "The sandbox was not found", std::move(more));
  if (error.code() == Code::bad_upstream) more["port"] = endpoint.port;
  const int number = error.system_errno();
  http::Response response =
      error_response(number == EUSERS                       ? 401
                     : number == ENOSPC || number == EDQUOT ? 507
                                                            : status_of(error),
                     envd_message(error), std::move(more));
  if (response.status == 429 || response.status == 503) response.headers.add("retry-after", "1");
  return response;
}

}  // namespace

http::Router::Claim sandbox_traffic(const Services& services) {
  return [&services](http::Exchange& exchange) -> std::optional<Task<>> {
    const std::optional<SandboxEndpoint> found = endpoint_of(exchange);
    if (!found) return std::nullopt;
    const auto endpoint = std::make_shared<SandboxEndpoint>(*found);
    return with_error_response(
        exchange,
        [&exchange, &services, endpoint] { return serve_traffic(exchange, services, *endpoint); },
        [endpoint](const Error& error) { return traffic_error(error, *endpoint); });
  };
}

}  // namespace space::api::e2b
