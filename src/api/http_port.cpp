#include "api/http_port.hpp"

#include "api/errors.hpp"
#include "api/routes.hpp"
#include "telemetry/requests.hpp"
#include "telemetry/traces.hpp"

namespace space::api {
namespace {

std::string request_id_of(const http::Exchange& exchange) {
  std::string_view given = exchange.header("x-request-id").value_or("");
  if (given.empty()) given = exchange.header("x-correlation-id").value_or("");
  const bool usable = !given.empty() && given.size() <= 128 && is_alphanumeric_or(given, "._:-");
  return usable ? std::string{given} : "req_" + new_uuid();
}

void add_common_headers(http::Exchange& exchange) {
  if (exchange.always.get("x-request-id")) return;
  exchange.always.add("x-request-id", request_id_of(exchange));
  allow_any_origin(exchange);
}

}  // namespace

Listener listen_on(const Address& address, std::string_view flag) {
  try {
    return Listener{address};
  } catch (const Error& error) {
    const char* advice = error.system_errno() == EADDRINUSE ? "stop what uses it, or " : "";
    throw Error(Code::failed_precondition, "cannot ", error.what(), ": ", advice,
                "choose another address with ", flag);
  }
}

HttpPort::HttpPort(Kind kind, const Address& address, std::string_view flag)
    : kind_(kind), listener_(listen_on(address, flag)) {}

Task<> HttpPort::serve(http::TlsIdentity& tls, bool requires_tls) {
  return http::serve(
      listener_,
      {[this, requires_tls](http::Exchange& exchange) { return handle(exchange, requires_tls); },
       [this](http::Exchange& exchange, const Error& error) {
         return render_error(exchange, error);
       },
       [&tls](Stream& stream) { return tls.accept(stream); }, telemetry::observe_request});
}

std::string HttpPort::url() const {
  const Address address = listener_.address();
  const bool everywhere = address.ip() == "0.0.0.0" || address.ip() == "::";
  return "http://" + (everywhere ? Address::of_ip("127.0.0.1", address.port()) : address).str();
}

Task<> HttpPort::handle(http::Exchange& exchange, bool requires_tls) const {
  exchange.span = telemetry::begin_span(exchange.header("traceparent").value_or(""));
  const bool lacks_tls = requires_tls && !exchange.is_secure() && !exchange.is_local();
  // A request for an exposed port's host name belongs entirely to the guest, and E2B's API has its
  // own conventions. So the router's claims on both are dispatched before the server's own paths
  // and response headers apply.
  const bool is_open = routes_ && !is_closed_ && !lacks_tls;
  if (auto claimed = is_open ? routes_->dispatch_claimed(exchange) : std::nullopt)
    return std::move(*claimed);
  add_common_headers(exchange);
  const std::string path = join(exchange.target.segments, "/");
  if (path == "healthz" || path == "readyz") {
    exchange.route = path == "healthz" ? "/healthz" : "/readyz";
    return exchange.respond(path == "healthz" ? http::text_response(200, "ok") : readiness());
  }
  // Refuse instead of redirecting. A client would follow a redirect silently, and keep sending its
  // token unencrypted.
  if (lacks_tls)
    throw Error(Code::forbidden,
                "this server takes only TLS from other hosts: use https://, or "
                "start it with --allow-plain-http if a proxy in front terminates TLS");
  if (auto allowed = preflight_response(exchange)) return exchange.respond(std::move(*allowed));
  if (!routes_) throw Error(Code::not_ready, "the server is warming up");
  if (is_closed_) throw Error(Code::not_ready, "the server is going down");
  return routes_->dispatch(exchange);
}

http::Response HttpPort::readiness() const {
  if (!routes_ || is_closed_)
    return http::text_response(503, routes_ ? "going down" : "warming up");
  try {
    if (readiness_check_) readiness_check_();
  } catch (const Error& error) {
    return http::text_response(503, error.what());
  }
  return http::text_response(200, "ok");
}

http::Response HttpPort::render_error(http::Exchange& exchange, const Error& error) const {
  add_common_headers(exchange);
  if (kind_ == Kind::data_plane) return data_plane_error(error);
  if (has_plain_errors(exchange.request.target)) return plain_error(error);
  return management_error(error, exchange.always.get("x-request-id").value_or(""));
}

}  // namespace space::api
