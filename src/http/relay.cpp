#include "http/relay.hpp"

#include <set>

namespace space::http {

Headers without_hop_by_hop(const Headers& headers) {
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
    // Content-Length frames the body, so it is kept even if the Connection header lists it.
    // Dropping it would let a peer smuggle a second message inside the body.
    const bool named = listed.contains(name) && name != "content-length";
    if (std::ranges::count(kHopByHop, name) == 0 && !named) kept.add(name, value);
  }
  return kept;
}

void add_upgrade_headers(Headers& headers, std::string_view protocol) {
  headers.add("connection", "upgrade");
  headers.add("upgrade", std::string{protocol});
}

Framing prepare_upstream_headers(Headers& headers, bool has_body,
                                 std::optional<std::string_view> upgrade) {
  headers = without_hop_by_hop(headers);
  const bool chunked = has_body && !headers.get("content-length");
  if (chunked) headers.add("transfer-encoding", "chunked");
  if (upgrade) add_upgrade_headers(headers, *upgrade);
  return chunked ? Framing::chunked : Framing::plain;
}

void append_body_piece(std::string& out, std::string_view piece, Framing framing) {
  if (piece.empty()) return;
  if (framing == Framing::chunked) {
    out.append(chunk_header(piece.size())).append(piece).append("\r\n");
  } else {
    out.append(piece);
  }
}

void append_body_end(std::string& out, Framing framing) {
  if (framing == Framing::chunked) out += "0\r\n\r\n";
}

Task<> stream_request_body(BodyPipe pipe, Framing framing) {
  std::string chunk;
  while (pipe.has_more()) {
    std::string_view bytes = co_await pipe.read();
    if (framing == Framing::chunked) {
      chunk.clear();
      append_body_piece(chunk, bytes, framing);
      if (!pipe.has_more()) append_body_end(chunk, framing);
      bytes = chunk;
    }
    try {
      co_await pipe.write(bytes);
    } catch (const Error&) {
      break;
    }
  }
}

Task<Response> read_final_response(Reader& upstream, const Request& request,
                                   std::optional<Duration> timeout) {
  constexpr int kMaxInterimResponses = 16;
  for (int interim = 0; interim < kMaxInterimResponses; ++interim) {
    Task<Response> read = upstream.read_response(request.method == "HEAD");
    Task<Response> limited =
        timeout ? with_deadline(*timeout, "the answer", std::move(read)) : std::move(read);
    Response head = co_await std::move(limited);
    if (head.status >= 200 || (head.status == 101 && request.headers.get("upgrade")))
      co_return head;
    if (head.status < 100 || head.status == 101) break;
  }
  throw unexpected_status();
}

Error unexpected_status() { return Error(Code::unavailable, "its status makes no sense"); }

}  // namespace space::http
