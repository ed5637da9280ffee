#include "http/proxy.hpp"

#include <set>

namespace space::http {
namespace {

// Long, because a service may hold a request until it has something to say.
constexpr Duration kAnswerLimit = 1h;
constexpr size_t kMaxRewritten = kMiB;

// Never ends by itself, unless the client goes: the answer decides when the exchange is over.
Task<> send_body(Exchange& exchange, Stream& upstream, bool chunked) {
  for (bool more = exchange.has_body(); more;) {
    const std::string_view piece = co_await exchange.read_some();
    more = !piece.empty();
    Task<> written = chunked ? write_chunk(upstream, piece) : upstream.write(piece);
    try {
      co_await std::move(written);
    } catch (const Error&) {
      break;  // It may have answered without reading all.
    }
  }
  co_await exchange.while_connected(sleep_forever());
  throw Cancelled{"the client has gone"};
}

Task<Response> read_answer(Reader& reader, const Request& request, const Forwarding& forwarding) {
  constexpr int kMaxInterim = 16;
  try {
    for (int interim = 0; interim < kMaxInterim; ++interim) {
      Response head = co_await with_deadline(kAnswerLimit, "the answer",
                                             reader.read_response(request.method == "HEAD"));
      if (head.status < 100 || (head.status == 101 && !request.headers.get("upgrade"))) break;
      if (head.status / 100 == 1 && head.status != 101) continue;
      if (forwarding.rewrite_body && head.status == 200)
        head.body = forwarding.rewrite_body(co_await reader.read_body(kMaxRewritten));
      co_return head;
    }
    throw Error(Code::bad_upstream, "its status makes no sense");
  } catch (const Error& error) {
    throw Error(Code::bad_upstream,
                "the service in the sandbox gave no usable answer: ", error.what());
  }
}

// Case means nothing in a name, but some small servers look only for the usual one.
Headers capitalised(const Headers& headers) {
  Headers usual;
  for (auto [name, value] : headers) {
    for (size_t at = 0; at < name.size(); ++at) {
      if (at == 0 || name[at - 1] == '-') name[at] = static_cast<char>(std::toupper(name[at]));
    }
    usual.add(std::move(name), std::move(value));
  }
  return usual;
}

// Leaves a 101 in `upgrade` for the caller to send, once nothing else reads from the client.
Task<> return_answer(Exchange& exchange, Reader& reader, const Forwarding& forwarding,
                     std::optional<Headers>& upgrade) {
  Response answer = co_await read_answer(reader, exchange.request, forwarding);
  const std::string protocol{answer.headers.get("upgrade").value_or("")};
  answer.headers = end_to_end(answer.headers);
  if (forwarding.edit_response) forwarding.edit_response(answer.headers);
  if (answer.status == 101) {
    ask_to_upgrade(upgrade.emplace(answer.headers), protocol);
  } else if (!answer.body.empty()) {
    answer.headers.remove("content-length");
    co_await exchange.respond(std::move(answer));
  } else {
    co_await exchange.begin_stream(std::move(answer));
    for (std::string_view piece; !(piece = co_await reader.read_some()).empty();)
      co_await exchange.write(piece);
  }
}

}  // namespace

Headers end_to_end(const Headers& headers) {
  std::set<std::string> listed;
  for (const auto& [name, value] : headers) {
    if (name != "connection") continue;
    for (const std::string_view token : split(value, ',')) listed.insert(to_lower(trim(token)));
  }
  Headers kept;
  for (const auto& [name, value] : headers) {
    constexpr std::array<std::string_view, 9> kHopByHop{
        "connection",       "expect", "keep-alive", "proxy-authorization",
        "proxy-connection", "te",     "trailer",    "transfer-encoding",
        "upgrade"};
    // The length frames the body, and no one may have it dropped by naming it in Connection.
    const bool named = listed.contains(name) && name != "content-length";
    if (std::ranges::count(kHopByHop, name) == 0 && !named) kept.add(name, value);
  }
  return kept;
}

void ask_to_upgrade(Headers& headers, std::string_view protocol) {
  headers.add("connection", "upgrade");
  headers.add("upgrade", std::string{protocol});
}

Task<> forward(Exchange& exchange, Stream& upstream, Forwarding forwarding) {
  Request& request = forwarding.request;
  request.headers = end_to_end(request.headers);
  const bool chunked = exchange.has_body() && !request.headers.get("content-length");
  if (chunked) request.headers.add("transfer-encoding", "chunked");
  if (const auto protocol = exchange.header("upgrade")) {
    ask_to_upgrade(request.headers, *protocol);
  } else {
    request.headers.add("connection", "close");
  }
  const std::string sent =
      request_head({request.method, request.target, capitalised(request.headers)});
  co_await upstream.write(sent);

  Reader reader{upstream};
  std::optional<Headers> upgrade;
  co_await race(return_answer(exchange, reader, forwarding, upgrade),
                send_body(exchange, upstream, chunked));
  if (!upgrade) co_return;
  std::string head = "HTTP/1.1 101 Switching Protocols\r\n";
  upgrade->serialize(head);
  Stream& client = exchange.take_over();
  reader.give_back();
  co_await client.write(head, "\r\n");
  co_await relay(client, upstream);
}

}  // namespace space::http
