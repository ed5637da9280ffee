#include "gateway/relay/http1_server.hpp"

#include "base/defer.hpp"
#include "gateway/relay/http_relay.hpp"
#include "http/relay.hpp"

namespace space::gateway {
namespace {

constexpr Duration kIdleTimeout = 10min;

// One request of the guest, and the response to it.
class Http1Exchange final : public RequestBody, public GuestResponder {
 public:
  Http1Exchange(ProxyConnection& connection, http::Reader& reader, const http::Request& request)
      : connection_(connection),
        reader_(reader),
        is_head_request_(request.method == "HEAD"),
        expects_continue_(request.headers.lists("expect", "100-continue")),
        keeps_alive_(reader.keeps_alive() && reader.is_version_1_1()) {}

  bool at_end() const override { return reader_.at_end(); }

  Task<std::string_view> read_some() override {
    if (std::exchange(expects_continue_, false) && !has_sent_head_)
      co_await connection_.send_to_guest("HTTP/1.1 100 Continue\r\n\r\n");
    co_return co_await reader_.read_some();
  }

  Task<> until_half_closed() override {
    Stream& guest = connection_.guest();
    guest.set_read_timeout(std::nullopt);
    if (char next = 0; !reader_.has_buffered()) {
      if (co_await guest.read_some({&next, 1}) == 0) co_return;
      guest.unread({&next, 1});
    }
    co_await sleep_forever();
  }

  void start(ResponseHead head) override { head_ = std::move(head); }

  Task<> write(std::string_view piece) override {
    std::string out = take_head(std::nullopt);
    if (out.empty() && framing_ == http::Framing::plain)
      co_return co_await connection_.send_to_guest(piece);
    http::append_body_piece(out, piece, framing_);
    co_await connection_.send_to_guest(out);
  }

  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override {
    std::string out = take_head(trailers.empty() ? std::optional{last_piece.size()} : std::nullopt);
    if (has_body()) http::append_body_piece(out, last_piece, framing_);
    if (framing_ == http::Framing::chunked) {
      out += "0\r\n";
      trailers.serialize(out);
      out += "\r\n";
    }
    co_await connection_.send_to_guest(out);
  }

  bool is_upgraded() const { return head_.status == 101; }
  // After an early response, the rest of the request's body could be mistaken for the next request.
  bool keeps_alive() const { return keeps_alive_ && reader_.at_end(); }

 private:
  bool has_body() const {
    return !is_head_request_ && head_.status >= 200 && head_.status != 204 && head_.status != 304;
  }

  // Returns the head as it goes on the wire, or "" if it has been sent.
  std::string take_head(std::optional<size_t> body_size) {
    if (std::exchange(has_sent_head_, true)) return {};
    http::Headers& headers = head_.headers;
    if (has_body() && !headers.get("content-length")) {
      if (body_size) {
        headers.add("content-length", cat(*body_size));
      } else if (reader_.is_version_1_1()) {
        framing_ = http::Framing::chunked;
        headers.add("transfer-encoding", "chunked");
      }
    }
    if (is_upgraded()) {
      http::add_upgrade_headers(headers, "websocket");
    } else if (!keeps_alive_ && !headers.get("connection")) {
      headers.add("connection", "close");
    }
    return http::response_head(head_.status, headers);
  }

  ProxyConnection& connection_;
  http::Reader& reader_;
  bool is_head_request_;
  bool expects_continue_;
  bool keeps_alive_;
  ResponseHead head_;
  http::Framing framing_ = http::Framing::plain;
};

// Returns whether the connection can carry another request.
Task<bool> serve_next_request(ProxyConnection& connection, http::Reader& reader, HttpRelay& relay) {
  std::optional<http::Request> request;
  std::optional<std::string> problem;
  connection.guest().set_read_timeout(kIdleTimeout);
  try {
    request = co_await reader.read_request();
  } catch (const Error& error) {
    if (error.code() != Code::invalid_argument && error.code() != Code::too_large) throw;
    problem = error.what();
    request.emplace();
  }
  if (!request) co_return false;
  connection.note_use();
  Http1Exchange exchange{connection, reader, *request};
  if (problem) co_await relay.refuse_malformed(*problem, exchange);
  if (problem || !co_await relay.serve(std::move(*request), exchange, exchange)) co_return false;
  if (!exchange.is_upgraded()) co_return exchange.keeps_alive();
  reader.give_back();
  connection.guest().set_read_timeout(std::nullopt);
  co_await connection.relay();
  co_return false;
}

}  // namespace

Task<> serve_http1(ProxyConnection& connection) {
  http::Reader reader{connection.guest()};
  {
    HttpRelay relay{connection, nullptr};
    const Defer share{[&] { relay.share_idle_links(); }};
    while (co_await serve_next_request(connection, reader, relay)) {
    }
  }
  co_await finishes_within(5s, discard_input(connection.guest()));
}

}  // namespace space::gateway
