#include "api/native/port_proxy.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::native {
namespace {

int64_t port_of(const ApiCall& call) {
  const auto port = parse_number<uint16_t>(call.http.parameter("port"));
  if (!port || *port == 0) throw invalid_field("port", "must be from 1 to 65535");
  return *port;
}

json::value exposure_view(const ApiCall& call, const ExposedPort& exposure) {
  // A change takes effect as soon as it is stored, so "apply_state" is always "applied". The
  // "bridge" fields exist only for compatibility, and are always null.
  return json::object{
      {"port", exposure.port},
      {"protocol", "tcp"},
      {"visibility", exposure.visibility == Visibility::to_anyone ? "public" : "private"},
      {"desired_state", exposure.is_open ? "open" : "closed"},
      {"apply_state", "applied"},
      {"url", port_origin(call.services.data_plane, exposure.sandbox_id, exposure.port)},
      {"last_error", nullptr},
      {"last_bridge_status", nullptr},
      {"last_applied_bridge_generation", nullptr},
      {"last_observed_at", time_view(exposure.updated_at)},
      {"created_at", time_view(exposure.created_at)},
      {"updated_at", time_view(exposure.updated_at)}};
}

void check_protocol(const Field& request) {
  if (request["protocol"].value_or<std::string>("tcp") != "tcp")
    throw request["protocol"].wrong_shape(R"("tcp")");
}

Task<> list_ports(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  json::array exposures;
  for (const ExposedPort& exposure : co_await call.services.ports.list(org, sandbox))
    exposures.push_back(exposure_view(call, exposure));
  co_await call.reply(200, json::object{{"exposures", std::move(exposures)}});
}

Task<> open_port(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes/{id}/ports/{port}/open");
  const json::value body = co_await read_optional_json(call.http);
  const Field request{body};
  check_protocol(request);
  const auto visibility = request["visibility"].value_or<std::string>("private");
  if (visibility != "private" && visibility != "public")
    throw request["visibility"].wrong_shape(R"("private" or "public")");
  const ExposedPort exposure = co_await call.services.ports.open(
      org, std::move(key), sandbox, port_of(call),
      visibility == "public" ? Visibility::to_anyone : Visibility::by_token);
  co_await call.reply(200, json::object{{"exposure", exposure_view(call, exposure)}});
}

Task<> close_port(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes/{id}/ports/{port}/close");
  const json::value body = co_await read_optional_json(call.http);
  check_protocol(Field{body});
  const ExposedPort exposure =
      co_await call.services.ports.close(org, std::move(key), sandbox, port_of(call));
  co_await call.reply(200, json::object{{"exposure", exposure_view(call, exposure)}});
}

// A preview link is an ordinary port session with a longer-lived token, so it is listed and revoked
// like any other session.
Task<> create_preview(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes/{id}/ports/{port}/preview");
  const json::value body = co_await read_optional_json(call.http);
  const int64_t port = port_of(call);
  SessionSpec spec{.port = port,
                   .protocol = PortProtocol::http,
                   .token_lifetime = parse_token_lifetime(Field{body}, 1h)};
  const auto issued = co_await call.services.sessions.create(
      org, std::move(key), sandbox, SessionKind::port, std::move(spec), call.caller.issuer);
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(
      201, json::object{{"url", cat(port_origin(call.services.data_plane, sandbox, port), "/?",
                                    kPreviewName, '=', issued.token)},
                        {"session_id", issued.session.id.str()},
                        {"expires_at", time_view(issued.session.token_expires_at)}});
}

}  // namespace

Duration parse_token_lifetime(const Field& request, Duration by_default) {
  const Duration lifetime = request["expires_in"].value_or(by_default);
  if (lifetime > kSessionLifetime) throw invalid_field("expires_in", "must be 24h or less");
  return lifetime;
}

void add_port_routes(Routes& routes) {
  routes.add("GET", "/sandboxes/{sandbox}/ports", list_ports,
             {"listPorts", "List a sandbox's exposed ports", "", 200, "Exposures"});
  routes.add("POST", "/sandboxes/{sandbox}/ports/{port}/open", open_port,
             {"openPort", "Expose a port", "Idempotency-Key OpenPort?", 200, "PortChange"});
  routes.add("POST", "/sandboxes/{sandbox}/ports/{port}/close", close_port,
             {"closePort", "Close a port", "Idempotency-Key", 200, "PortChange"});
  routes.add("POST", "/sandboxes/{sandbox}/ports/{port}/preview", create_preview,
             {"createPreview", "Make a link to a port, for a browser",
              "Idempotency-Key CreatePreview?", 201, "Preview"});
}

}  // namespace space::api::native
