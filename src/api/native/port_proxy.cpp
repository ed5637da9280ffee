#include "api/native/port_proxy.hpp"

#include "api/native/tokens.hpp"
#include "http/proxy.hpp"

namespace space::api::native {
namespace {

using control::Sessions;

struct ProxyTarget {
  SandboxId sandbox;
  int64_t port = 0;
  std::optional<Session> session;  // The session whose token came with the request, if any.
};

bool is_secure(const http::Exchange& exchange, const Services& services) {
  return exchange.is_secure() || services.data_plane.public_url.starts_with("https:");
}

// Returns an Authorization header's value without its scheme, such as "Bearer ".
std::string_view credential_in(std::string_view header) {
  return header.substr(header.rfind(' ') + 1);
}

// Removes the preview cookie from the headers, and returns its value if it was present.
std::optional<std::string> take_cookie(http::Headers& headers) {
  std::optional<std::string> token;
  std::vector<std::string> others;
  for (const auto& [name, value] : headers) {
    if (name != "cookie") continue;
    for (const std::string_view item : split(value, ';')) {
      const std::string_view cookie = trim(item);
      if (cookie.starts_with(cat(kPreviewName, '='))) {
        token = cookie.substr(kPreviewName.size() + 1);
      } else {
        others.emplace_back(cookie);
      }
    }
  }
  headers.remove("cookie");
  if (!others.empty()) headers.add("cookie", join(others, "; "));
  return token;
}

// Returns the request target without the query parameters that hold an attachment token. The rest
// of the target is unchanged.
std::string without_tokens(std::string_view target) {
  const size_t question = std::min(target.find('?'), target.size());
  std::vector<std::string_view> parameters =
      split(target.substr(std::min(question + 1, target.size())), '&');
  const auto holds_token = [](std::string_view parameter) {
    return Sessions::looks_like_token(parameter.substr(parameter.find('=') + 1));
  };
  if (std::erase_if(parameters, holds_token) == 0) return std::string{target};
  return cat(target.substr(0, question), parameters.empty() ? "" : "?",
             join({parameters.begin(), parameters.end()}, "&"));
}

Task<> end_if_revoked(const Services& services, const std::optional<Session>& session) {
  if (!session) co_return co_await sleep_forever();
  co_await services.sessions.until_revoked(*session);
  throw Error(Code::unauthorized, "the session has been revoked");
}

Task<> forward_to_port(http::Exchange& exchange, const Services& services, const ProxyTarget& to,
                       http::Forwarding forwarding) {
  const Subprotocols offered = Subprotocols::of(exchange.request.headers);
  forwarding.edit_response = [&](http::Headers& headers) {
    for (const auto& [name, value] : exchange.always) headers.remove(name);
    // A browser closes a WebSocket unless the response selects one of the subprotocols that it
    // offered. The guest never saw the token's subprotocol, so select that one on its behalf.
    if (offered.token && !headers.get("sec-websocket-protocol"))
      headers.add("sec-websocket-protocol", *offered.token);
  };
  const bool has_token = to.session.has_value();
  const OrgId org = co_await services.ports.admit(to.sandbox, to.port, has_token);
  const dataplane::SandboxRef target{org, to.sandbox};
  const dataplane::GuestConnection connection =
      co_await services.guests.dial(target, to.port, dataplane::StreamOwner::visitor);
  if (to.session && to.session->state == SessionState::pending)
    services.processes.record_attachment(*to.session);
  Task<> access_revoked = race(services.ports.throw_when_refused(to.sandbox, to.port, has_token),
                               end_if_revoked(services, to.session));
  co_await race(http::forward(exchange, connection->channel().raw(), std::move(forwarding)),
                std::move(access_revoked));
}

// A browser's DevTools endpoint lists its pages with WebSocket URLs that work only inside the
// guest. Rewrites those URLs so that they go through the proxy, and adds `query` to the plain ones.
void rewrite_debugger_urls(json::value& value, const std::string& guest_address,
                           const std::string& public_address, bool secure, std::string_view query) {
  if (json::array* pages = value.if_array()) {
    for (json::value& page : *pages)
      rewrite_debugger_urls(page, guest_address, public_address, secure, query);
  }
  for (const auto& [key, separator] :
       {std::pair{"webSocketDebuggerUrl", "://"}, {"devtoolsFrontendUrl", "="}}) {
    json::value* field = value.is_object() ? value.get_object().if_contains(key) : nullptr;
    if (field == nullptr || !field->is_string()) continue;
    std::string url{field->get_string()};
    const std::string old_start = cat("ws", separator, guest_address);
    if (const size_t at = url.find(old_start); at != std::string::npos) {
      if (at == 0) url += query;
      *field =
          url.replace(at, old_start.size(), cat(secure ? "wss" : "ws", separator, public_address));
    }
  }
}

bool lists_debugger_urls(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  if (path.ends_with('/')) path.remove_suffix(1);
  return path == "/json" || path == "/json/list" || path == "/json/version" || path == "/json/new";
}

// Returns the redirect that moves a preview link's token from the URL into a cookie. The browser
// then sends the token with every later request, including a dev server's hot-reload WebSocket.
http::Response preview_redirect(const http::Exchange& exchange, const Services& services,
                                const Session& session, std::string_view token) {
  // The location is relative, so that it also works through a tunnel on another port. Leading
  // slashes are collapsed, because "//host" would redirect to another host.
  const std::string target = without_tokens(exchange.request.target);
  const std::string location =
      '/' + target.substr(std::min(target.find_first_not_of("/\\"), target.size()));
  const std::string cookie =
      cat(kPreviewName, '=', token,
          "; Path=/; HttpOnly; SameSite=Lax; Max-Age=", (session.token_expires_at - now()) / 1s + 1,
          is_secure(exchange, services) ? "; Secure" : "");
  return {303,
          {{"location", location},
           {"set-cookie", cookie},
           {"cache-control", "no-store"},
           {"referrer-policy", "no-referrer"}}};
}

Task<Session> session_for(const Services& services, const ProxyTarget& to, std::string token) {
  Session session = co_await services.sessions.authenticate(token);
  if (session.sandbox_id != to.sandbox || session.spec.port != to.port)
    throw Error(Code::forbidden, "the token is for another port");
  co_return session;
}

// Whether the request was made by a page of another origin. Browsers treat all sandboxes' host
// names as the same site, so SameSite does not keep one sandbox's page from sending another's
// cookie.
bool is_cross_origin(const http::Exchange& exchange) {
  const auto origin = exchange.header("origin");
  return (origin && !origin->ends_with(cat("//", exchange.header("host").value_or("")))) ||
         (exchange.header("sec-fetch-site") == "same-site" &&
          exchange.header("sec-fetch-mode") != "navigate");
}

Task<> serve_host(http::Exchange& exchange, const Services& services, ProxyTarget to) {
  if (const auto link = exchange.query(kPreviewName)) {
    const Session session = co_await session_for(services, to, std::string{*link});
    co_return co_await exchange.respond(preview_redirect(exchange, services, session, *link));
  }
  std::optional<std::string> token = Subprotocols::of(exchange.request.headers).token;
  for (const char* name : {"authorization", "x-space-token"}) {
    const std::string_view credential = credential_in(exchange.header(name).value_or(""));
    if (Sessions::looks_like_token(credential)) token = credential;
  }
  if (token) to.session = co_await session_for(services, to, *token);
  http::Headers headers = exchange.request.headers;
  if (const auto cookie = take_cookie(headers); cookie && !token && !is_cross_origin(exchange)) {
    try {
      to.session = co_await session_for(services, to, *cookie);
    } catch (const Error& error) {
      // Ignore an invalid cookie, which must not block access to a port that is now public.
      if (error.code() != Code::unauthorized && error.code() != Code::forbidden) throw;
    }
  }
  http::Forwarding forwarding{co_await without_our_tokens(exchange, services)};
  co_await forward_to_port(exchange, services, to, std::move(forwarding));
}

}  // namespace

Task<http::Request> without_our_tokens(const http::Exchange& exchange, const Services& services) {
  http::Request request = exchange.request;
  request.target = without_tokens(request.target);
  http::Headers& headers = request.headers;
  take_cookie(headers);
  // Remove only SPACE's credentials. The service in the guest may use these headers for its own.
  for (const char* name : {"authorization", "x-api-key"}) {
    const std::string credential{credential_in(headers.get(name).value_or(""))};
    if (Sessions::looks_like_token(credential) ||
        co_await services.accounts.is_credential(credential))
      headers.remove(name);
  }
  const Subprotocols offered = Subprotocols::of(headers);
  for (const char* name :
       {"sec-websocket-protocol", "x-space-token", "x-forwarded-host", "x-forwarded-proto"})
    headers.remove(name);
  if (!offered.others.empty()) headers.add("sec-websocket-protocol", join(offered.others, ", "));
  headers.add("x-forwarded-host", std::string{exchange.header("host").value_or("")});
  headers.add("x-forwarded-proto", is_secure(exchange, services) ? "https" : "http");
  co_return request;
}

std::string port_origin(const PublicEndpoints& data_plane, const SandboxId& sandbox, int64_t port) {
  const std::string host = cat(port, '-', sandbox.uuid(), '.', data_plane.domain);
  const std::string& url = data_plane.public_url;
  // Names under localhost resolve only to this host and no operator's certificate covers them, so
  // they use plain HTTP. If there is a public URL, its scheme is used instead.
  const char* scheme =
      data_plane.requires_tls && data_plane.domain != "localhost" ? "https:" : "http:";
  return cat(url.empty() ? scheme : url.substr(0, url.find('/')), "//", host,
             data_plane.public_port());
}

Task<> proxy_by_session(http::Exchange& exchange, const Services& services,
                        const Session& session) {
  if (!session.spec.port || session.spec.protocol == PortProtocol::tcp) {
    throw Error(Code::invalid_argument,
                "this session has no HTTP proxy: use a WebSocket on /v1/sessions/", session.id,
                "/attach");
  }
  const ProxyTarget to{session.sandbox_id, *session.spec.port, session};
  http::Forwarding forwarding{co_await without_our_tokens(exchange, services)};
  std::string& target = forwarding.request.target;
  // Strip the four segments of /v1/sessions/{id}/proxy.
  for (int segment = 0; segment < 4; ++segment) target.erase(0, target.find_first_of("/?", 1));
  if (!target.starts_with('/')) target.insert(0, "/");
  // DevTools endpoints and development servers refuse any Host other than localhost.
  const std::string guest_address = cat("localhost:", to.port);
  forwarding.request.headers.remove("host");
  forwarding.request.headers.add("host", guest_address);

  // Chromium refuses a WebSocket from any web page. Here the session's token has admitted it.
  if (session.spec.protocol == PortProtocol::cdp) forwarding.request.headers.remove("origin");

  if (session.spec.protocol == PortProtocol::cdp && lists_debugger_urls(target)) {
    const std::string& public_url = services.data_plane.public_url;
    const std::string base = public_url.empty() ? std::string{exchange.header("host").value_or("")}
                                                : public_url.substr(public_url.find("//") + 2);
    forwarding.request.headers.remove("accept-encoding");
    forwarding.rewrite_body = [&, base](const std::string& body) {
      json::value pages = parse_json(body, "the list of pages");
      const auto link = exchange.query(kPreviewName);
      rewrite_debugger_urls(pages, guest_address, cat(base, "/v1/sessions/", session.id, "/proxy"),
                            is_secure(exchange, services),
                            link ? cat('?', kPreviewName, '=', *link) : "");
      return to_text(pages);
    };
  }
  // The /proxy paths of all sandboxes share one origin. This header makes the browser isolate a
  // guest's page, so that it does not get that origin's privileges.
  exchange.always.add("content-security-policy", "sandbox");
  co_await forward_to_port(exchange, services, to, std::move(forwarding));
}

std::optional<Task<>> proxy_by_host(http::Exchange& exchange, const Services& services) {
  const std::string_view header = exchange.header("host").value_or("");
  const std::string host = to_lower(header.substr(0, header.find(':')));
  const size_t dash = host.find('-');
  const size_t dot = host.find('.');
  if (dot == std::string::npos || dash > dot || host.substr(dot + 1) != services.data_plane.domain)
    return std::nullopt;
  const auto port = parse_number<uint16_t>(std::string_view{host}.substr(0, dash));
  const std::string id = cat(SandboxTag::kPrefix, host.substr(dash + 1, dot - dash - 1));
  if (!port || !SandboxId::is_valid(id)) return std::nullopt;
  return serve_host(exchange, services, {SandboxId::parse(id), *port});
}

}  // namespace space::api::native
