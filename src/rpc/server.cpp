#include "rpc/server.hpp"

#include "base/log.hpp"
#include "rpc/wire.hpp"

namespace space::rpc {

namespace {

constexpr size_t kMaxUnauthenticatedBytes = 64 * kKiB;

Task<> handle_call(http::Exchange& exchange, const Service& service) {
  const std::string name = join(exchange.target.segments, "/");
  if (name == "healthz" || name == "readyz") {
    const bool is_ok = name == "healthz" || service.is_ready();
    co_return co_await exchange.respond(
        http::text_response(is_ok ? 200 : 503, is_ok ? "ok" : "not ready"));
  }
  const std::string caller = exchange.peer_name();
  const std::string body =
      co_await exchange.read_body(caller.empty() ? kMaxUnauthenticatedBytes : kMaxMessageBytes);
  const Incoming incoming{name, parse_json(body.empty() ? "{}" : body, "a call"), caller,
                          parse_number<int64_t>(exchange.header(kTermHeader).value_or("")),
                          exchange};
  co_await service.handle(incoming);
}

http::Response error_response(http::Exchange& /*exchange*/, const Error& error) {
  return http::json_response(kErrorStatus,
                             to_json(RemoteError{Failure::of(error), error.system_errno()}));
}

}  // namespace

Task<> Incoming::reply(Task<json::value> work) const {
  std::optional<json::value> result;
  co_await exchange.while_connected(store_result(std::move(work), result));
  if (!result) throw Cancelled{"the caller has gone"};
  co_await exchange.respond(http::json_response(200, *result));
}

Task<Stream*> Incoming::accept_tunnel(json::value greeting) const {
  Stream& stream = exchange.take_over();
  const std::string head =
      cat("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: space\r\n",
          kGreetingHeader, ": ", to_text(greeting), "\r\n\r\n");
  co_await stream.write(head);
  co_return &stream;
}

Task<> serve(Listener& listener, const http::PrivateTls& tls, Service service) {
  enable_tcp_keepalive(listener.fd());  // Accepted connections inherit the setting.
  const http::Service over_http{
      [&](http::Exchange& exchange) { return handle_call(exchange, service); }, error_response,
      [&](Stream& stream) { return tls.accept(stream); }};
  co_await http::serve(listener, over_http);
}

}  // namespace space::rpc
