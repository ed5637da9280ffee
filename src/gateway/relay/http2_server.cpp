#include "gateway/relay/http2_server.hpp"

#include "base/defer.hpp"
#include "gateway/relay/http_relay.hpp"
#include "http/relay.hpp"

namespace space::gateway {
namespace {

class Http2Exchange final : public RequestBody, public GuestResponder {
 public:
  Http2Exchange(ProxyConnection& connection, http::Http2Stream& stream)
      : connection_(connection), stream_(stream) {}

  bool at_end() const override { return stream_.at_end(); }
  Task<std::string_view> read_some() override { return stream_.read_some(); }
  Task<> until_half_closed() override { return sleep_forever(); }

  void start(ResponseHead head) override {
    head_ = {{":status", cat(head.status)}};
    for (const auto& [name, value] : head.headers) {
      if (name != "connection") head_.add(name, value);
    }
  }

  Task<> write(std::string_view piece) override {
    if (!std::exchange(has_sent_head_, true)) stream_.respond(head_, true);
    co_await stream_.write(piece);
    co_await connection_.count_received(piece.size());
  }

  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override {
    if (stream_.head().get(":method") == "HEAD") last_piece = {};
    // This may wait. Once the stream has ended, it would no longer count against the guest's limit.
    co_await connection_.count_received(last_piece.size());
    // gRPC reports an early failure as a head that also ends the stream, so that form is kept.
    if (!std::exchange(has_sent_head_, true))
      stream_.respond(head_, !last_piece.empty() || !trailers.empty());
    co_await stream_.finish(last_piece, http::without_hop_by_hop(trailers));
  }

 private:
  ProxyConnection& connection_;
  http::Http2Stream& stream_;
  http::Headers head_;
};

// Returns the request as HTTP/1.1 would have it. A Host that differs from the authority stays as a
// second Host, for which the request is refused.
http::Request request_of(const http::Http2Stream& stream) {
  const http::Headers& head = stream.head();
  http::Request request{cat(head.get(":method").value_or("")), cat(head.get(":path").value_or(""))};
  const auto authority = head.get(":authority");
  if (authority) request.headers.add("host", cat(*authority));
  std::vector<std::string> cookies;
  for (const auto& [name, value] : head) {
    if (name == "cookie") {
      cookies.push_back(value);
    } else if (!name.starts_with(':') && (name != "host" || value != authority)) {
      request.headers.add(name, value);
    }
  }
  if (!cookies.empty()) request.headers.add("cookie", join(cookies, "; "));
  // Some servers refuse these methods without a length.
  if (stream.at_end() && request.method.starts_with('P') && !head.get("content-length"))
    request.headers.add("content-length", "0");
  return request;
}

// A reset by the guest cancels the answer. A `race` would do that too, but it ends every request by
// cancelling a task, and that exception costs a quarter of a small response.
Task<> serve_stream(ProxyConnection& connection, HttpRelay& relay,
                    std::unique_ptr<http::Http2Stream> stream) {
  Http2Exchange exchange{connection, *stream};
  std::optional<bool> is_served;
  try {
    co_await both(stream->until_ended(),
                  store_result(relay.serve(request_of(*stream), exchange, exchange), is_served));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is logged, and the stream is reset.
  }
}

}  // namespace

Task<> serve_http2(ProxyConnection& connection) {
  TaskGroup tasks{co_await boost::asio::this_coro::executor};
  HttpRelay relay{connection, &tasks};
  const Defer share{[&] { relay.share_idle_links(); }};
  http::Http2Connection guest{connection.guest(), [&](std::unique_ptr<http::Http2Stream> stream) {
                                connection.note_use();
                                tasks.spawn("an HTTP/2 stream",
                                            serve_stream(connection, relay, std::move(stream)));
                              }};
  co_await finally(guest.run(), tasks.stop());
}

}  // namespace space::gateway
