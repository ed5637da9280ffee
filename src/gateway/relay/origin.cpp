#include "gateway/relay/origin.hpp"

#include "base/defer.hpp"
#include "http/relay.hpp"

namespace space::gateway {
namespace {

constexpr Duration kUpstreamReadTimeout = 1h;  // This is long because of long polling.

Error as_stale(Error error) { return std::move(error).with("reason", "stale_connection"); }

// `Source` is an http::Reader or an http::Http2Stream.
template <class Source>
Task<> relay_body(Source& source, Responder& responder, bool is_first_piece_here) {
  if (!source.at_end() && !is_first_piece_here) co_await responder.write({});
  for (;;) {
    // In HTTP/2 the end can come by itself, while the last piece is being written.
    std::string_view piece;
    if (!source.at_end()) piece = co_await source.read_some();
    if (source.at_end()) co_return co_await responder.finish(piece, source.trailers());
    co_await responder.write(piece);
  }
}

// One request over HTTP/1.1.
class Http1Call {
 public:
  Http1Call(ProxyConnection& connection, Link& link, http::Request& request, RequestBody& body,
            Responder& responder)
      : connection_(connection),
        link_(link),
        request_(request),
        body_(body),
        responder_(responder) {}

  // Returns whether the link can carry another request.
  Task<bool> run() {
    try {
      co_await exchange();
    } catch (const Error& error) {
      if (link_.idle_since && !head_ && error.code() == Code::unavailable) throw as_stale(error);
      throw;
    }
    co_return is_sent_ && head_->status != 101 && link_.reader.keeps_alive() &&
        !link_.reader.has_buffered();
  }

 private:
  Task<> exchange() {
    constexpr uint64_t kSmallBodyBytes = 64 * kKiB;
    is_sent_ = body_.at_end();
    request_.headers.remove("te");
    if (!is_sent_ && !request_.headers.get("content-length")) {
      framing_ = http::Framing::chunked;
      request_.headers.add("transfer-encoding", "chunked");
    }
    co_await send(http::request_head(request_));
    // Most exchanges are over in a moment, and do not pay for a second task that watches the guest.
    if (is_sent_ && co_await answers_at_once()) {
      co_await read_head();
      if (link_.reader.at_end() ||
          link_.reader.declared_length().value_or(UINT64_MAX) <= kSmallBodyBytes)
        co_return co_await relay_response();
    }
    co_await race(relay_response(), send_body_and_watch());
  }

  Task<> send(std::string_view bytes) {
    co_await link_.stream.write(bytes);
    co_await connection_.count_sent(bytes.size());
  }

  Task<bool> answers_at_once() {
    link_.stream.set_read_timeout(200ms);
    const Defer restore{[this] { link_.stream.set_read_timeout(kUpstreamReadTimeout); }};
    try {
      co_await link_.reader.fill();
      co_return true;
    } catch (const Error& error) {
      if (error.code() != Code::deadline) throw;
    }
    co_return false;
  }

  // This never returns, so the response decides when the race ends.
  Task<> send_body_and_watch() {
    bool has_failed = false;
    const auto write = [&](std::string_view bytes) {
      return send_noting_failure(bytes, has_failed);
    };
    const http::BodyPipe pipe{.has_more = [this] { return !body_.at_end(); },
                              .read = [this] { return body_.read_some(); },
                              .write = write};
    co_await http::stream_request_body(pipe, framing_);
    is_sent_ = !has_failed;
    if (is_sent_) {
      // Pass a half-close on, so that the server can stop working on the response.
      co_await body_.until_half_closed();
      is_sent_ = false;
      link_.stream.shutdown_write();
    }
    co_await sleep_forever();
  }

  Task<> send_noting_failure(std::string_view bytes, bool& has_failed) {
    has_failed = true;
    co_await send(bytes);
    has_failed = false;
  }

  Task<> read_head() {
    head_ = co_await http::read_final_response(link_.reader, request_);
    if (head_->status == 101 && !head_->headers.lists("upgrade", "websocket"))
      throw http::unexpected_status();
  }

  Task<> relay_response() {
    if (!head_) co_await read_head();
    http::Reader& reader = link_.reader;
    const bool has_length = reader.at_end() || reader.declared_length();
    ResponseHead head{head_->status, http::without_hop_by_hop(head_->headers),
                      !has_length && !head_->headers.lists("transfer-encoding", "chunked")};
    if (!has_length) head.headers.remove("content-length");
    responder_.start(std::move(head));
    if (head_->status == 101) {
      reader.give_back();
      connection_.adopt_upstream(std::move(link_.stream));
    }
    co_await relay_body(reader, responder_, has_length && reader.has_buffered());
  }

  ProxyConnection& connection_;
  Link& link_;
  http::Request& request_;
  RequestBody& body_;
  Responder& responder_;
  http::Framing framing_ = http::Framing::plain;
  bool is_sent_ = false;  // The server has the whole request, and can be sent another.
  std::optional<http::Response> head_;
};

// This never returns. A server may answer without reading the body, so a failed write is no error.
Task<> send_http2_body(ProxyConnection& connection, RequestBody& body, http::Http2Stream& stream) {
  for (bool is_last = false; !is_last;) {
    std::string_view piece;
    if (!body.at_end()) piece = co_await body.read_some();
    is_last = body.at_end();
    try {
      Task<> sending = is_last ? stream.finish(piece) : stream.write(piece);
      co_await std::move(sending);
    } catch (const Error&) {
      break;
    }
    co_await connection.count_sent(piece.size());
  }
  co_await sleep_forever();
}

Task<> relay_http2_response(http::Http2Stream& stream, Responder& responder, bool is_reused) {
  try {
    co_await stream.until_head();
  } catch (const Error& error) {
    if (is_reused) throw as_stale(error);
    throw;
  }
  ResponseHead head{parse_number<int>(stream.head().get(":status").value_or("")).value_or(502),
                    http::without_hop_by_hop(stream.head())};
  head.headers.remove(":status");
  responder.start(std::move(head));
  co_await relay_body(stream, responder, stream.has_buffered());
}

Task<> call_over_http2(ProxyConnection& connection, http::Http2Connection& upstream, bool is_reused,
                       const http::Request& request, RequestBody& body, Responder& responder) {
  http::Headers head{{":method", request.method},
                     {":scheme", connection.is_intercepted() ? "https" : "http"},
                     {":authority", cat(request.headers.get("host").value_or(""))},
                     {":path", request.target}};
  size_t size = request.target.size();
  for (const auto& [name, value] : request.headers) {
    if (name != "host") head.add(name, value);
    size += name.size() + value.size();
  }
  const bool has_body = !body.at_end();
  const auto stream = upstream.request(head, has_body);
  co_await connection.count_sent(size);
  Task<> response = relay_http2_response(*stream, responder, is_reused);
  if (!has_body) co_return co_await std::move(response);
  co_await race(std::move(response), send_http2_body(connection, body, *stream));
}

}  // namespace

Task<> Origin::send(const Flow& flow, http::Request& request, RequestBody& body,
                    Responder& responder) {
  const std::string& method = request.method;
  for (bool may_repeat = body.at_end() && (method == "GET" || method == "HEAD");;
       may_repeat = false) {
    // Another connection's link may be stale where the guest expects a new one, so only a request
    // that can be repeated takes that risk.
    Route route = co_await find_route(flow, may_repeat);
    try {
      if (route.http2) {
        const bool is_reused = std::exchange(route.http2->link->idle_since, now()).has_value();
        co_return co_await call_over_http2(connection_, route.http2->connection, is_reused, request,
                                           body, responder);
      }
      Http1Call call{connection_, *route.http1, request, body, responder};
      if (co_await call.run()) idle_.put(std::move(route.http1));
      co_return;
    } catch (const Error& error) {
      if (!may_repeat || !is_stale_connection(error)) throw;
      idle_.clear();
    }
  }
}

Task<Origin::Route> Origin::find_route(const Flow& flow, bool may_borrow) {
  const std::string destination =
      cat(flow.address.address(), ':', flow.port, http2_tasks_ != nullptr ? " h2 " : " ",
          connection_.is_intercepted() ? "tls " + flow.name.value_or("") : "");
  // Requests that arrive together wait for the first connection, since it may serve them all.
  Semaphore::Permit turn;
  if (http2_tasks_ != nullptr && !has_only_http1_) turn = co_await dialling_.acquire();
  // The site would refuse the streams beyond its limit, so only the first goes before that is
  // known.
  if (const auto newest = http2_.empty() ? nullptr : http2_.back())
    co_await newest->connection.until_settled();
  std::erase_if(http2_, [](const auto& each) { return !each->connection.takes_requests(); });
  for (const std::shared_ptr<Http2Link>& each : http2_) {
    if (each->link->destination == destination && !each->connection.is_full())
      co_return Route{.http2 = each};
  }
  if (has_only_http1_) turn.reset();

  std::unique_ptr<Link> link = idle_.take(destination);
  if (!link && may_borrow) link = connection_.egress().idle_links().take(destination);
  if (!link) link = co_await dial(flow, destination);
  // Without TLS, a guest that has begun with HTTP/2 knows that the server speaks it.
  has_only_http1_ =
      http2_tasks_ == nullptr || (connection_.is_intercepted() && link->stream.protocol() != "h2");
  if (has_only_http1_) co_return Route{std::move(link)};
  const auto opened = http2_.emplace_back(std::make_shared<Http2Link>(std::move(link)));
  http2_tasks_->spawn("HTTP/2 to a site", run(opened));
  co_return Route{.http2 = opened};
}

Task<std::unique_ptr<Link>> Origin::dial(const Flow& flow, std::string destination) {
  Guard count = connection_.egress().count_link();
  std::vector<std::string> protocols{"http/1.1"};
  if (http2_tasks_ != nullptr) protocols.insert(protocols.begin(), "h2");
  Stream stream = co_await connection_.dial(flow, std::move(protocols));
  stream.set_read_timeout(kUpstreamReadTimeout);
  co_return std::make_unique<Link>(std::move(stream), std::move(destination), std::move(count));
}

Task<> Origin::run(std::shared_ptr<Http2Link> link) {
  try {
    co_await link->connection.run();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its streams report it.
  }
}

}  // namespace space::gateway
