#include "http/proxy.hpp"

#include "http/relay.hpp"

namespace space::http {
namespace {

// This is long because a service may use long polling.
constexpr Duration kResponseTimeout = 1h;
constexpr size_t kMaxRewrittenBytes = kMiB;

// Forwards the request body, then waits for the client to disconnect and throws Cancelled. It never
// returns, so the response decides when the race in `forward` ends.
Task<> send_body(Exchange& exchange, Stream& upstream, Framing framing) {
  const BodyPipe pipe{.has_more = [&] { return exchange.has_body(); },
                      .read = [&] { return exchange.read_some(); },
                      .write = [&](std::string_view bytes) { return upstream.write(bytes); }};
  co_await stream_request_body(pipe, framing);
  co_await exchange.while_connected(sleep_forever());
  throw Cancelled{"the client has gone"};
}

Task<Response> read_upstream_response(Reader& reader, const Request& request,
                                      const Forwarding& forwarding) {
  try {
    Response head = co_await read_final_response(reader, request, kResponseTimeout);
    if (forwarding.rewrite_body && head.status == 200)
      head.body = forwarding.rewrite_body(co_await reader.read_body(kMaxRewrittenBytes));
    co_return head;
  } catch (const Error& error) {
    throw Error(Code::bad_upstream,
                "the service in the sandbox gave no usable answer: ", error.what());
  }
}

// Returns the headers with names like "Content-Length". Header names are case-insensitive, but some
// simple servers recognise only this spelling.
Headers capitalised(const Headers& headers) {
  Headers result;
  for (auto [name, value] : headers) {
    for (size_t at = 0; at < name.size(); ++at) {
      if (at == 0 || name[at - 1] == '-') name[at] = static_cast<char>(std::toupper(name[at]));
    }
    result.add(std::move(name), std::move(value));
  }
  return result;
}

// Relays the upstream response to the client. A 101 is not sent: its headers are stored in
// `upgrade`, for the caller to send once `send_body` has stopped reading from the client.
Task<> relay_response(Exchange& exchange, Reader& reader, const Forwarding& forwarding,
                      std::optional<Headers>& upgrade) {
  Response answer = co_await read_upstream_response(reader, exchange.request, forwarding);
  const std::string protocol{answer.headers.get("upgrade").value_or("")};
  answer.headers = without_hop_by_hop(answer.headers);
  if (forwarding.edit_response) forwarding.edit_response(answer.headers);
  if (answer.status == 101) {
    add_upgrade_headers(upgrade.emplace(answer.headers), protocol);
  } else if (!answer.body.empty()) {
    answer.headers.remove("content-length");
    co_await exchange.respond(std::move(answer));
  } else {
    co_await exchange.begin_stream(std::move(answer));
    for (;;) {
      const std::string_view piece = co_await reader.read_some();
      if (piece.empty()) break;
      co_await exchange.write(piece);
    }
  }
}

}  // namespace

Task<> forward(Exchange& exchange, Stream& upstream, Forwarding forwarding) {
  Request& request = forwarding.request;
  const std::optional<std::string_view> protocol = exchange.header("upgrade");
  const Framing framing = prepare_upstream_headers(request.headers, exchange.has_body(), protocol);
  if (!protocol) request.headers.add("connection", "close");
  const std::string sent =
      request_head({request.method, request.target, capitalised(request.headers)});
  co_await upstream.write(sent);

  Reader reader{upstream};
  std::optional<Headers> upgrade;
  co_await race(relay_response(exchange, reader, forwarding, upgrade),
                send_body(exchange, upstream, framing));
  if (!upgrade) co_return;
  const std::string head = response_head(101, *upgrade);
  Stream& client = exchange.take_over();
  reader.give_back();
  co_await client.write(head);
  co_await relay(client, upstream);
}

}  // namespace space::http
