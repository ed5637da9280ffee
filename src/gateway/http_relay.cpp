#include "gateway/http_relay.hpp"

#include <set>

#include "gateway/secret_redactor.hpp"
#include "http/relay.hpp"

namespace space::gateway {
namespace {

using http::Framing;
using http::Headers;
using http::Request;

constexpr Duration kIdleTimeout = 10min;
constexpr Duration kUpstreamReadTimeout =
    1h;  // This is long because an upstream server may use long polling.

// An error response from the gateway itself. The connection is closed after it.
struct Refusal {
  int status;
  std::string text;
};

size_t count_of(const Headers& headers, std::string_view name) {
  return std::ranges::count(headers, name, &Headers::Field::first);
}

// Returns whether an upstream connection can be reused. Between responses, any data or EOF means
// that the server is closing it.
bool is_idle_and_open(Stream& upstream) {
  try {
    char byte = 0;
    return !upstream.try_read({&byte, 1});
  } catch (const Error&) {
    return false;
  }
}

// Relays the HTTP requests of one guest connection, one after another.
class HttpProxySession {
 public:
  explicit HttpProxySession(ProxyConnection& connection)
      : connection_(connection), from_guest_(connection.guest()) {}

  Task<> run() {
    std::optional<Refusal> refusal;
    try {
      while (!refusal && keep_alive_) refusal = co_await relay_one_request();
    } catch (const Error& error) {
      // Reset the connection instead of sending a 502 if a response has started, or if the upstream
      // connection was a reused one. HTTP clients retry by themselves when a reused connection is
      // cut.
      if (response_started_ || is_reused_) throw;
      connection_.log_error(error);
      refusal = {502, cat("the site could not be reached: ", error.what())};
    }
    Stream& guest = connection_.guest();
    if (refusal) {
      const std::string body = cat("SPACE gateway: ", refusal->text, '\n');
      co_await guest.write(
          cat("HTTP/1.1 ", refusal->status, ' ', http::reason_phrase(refusal->status),
              "\r\ncontent-type: text/plain\r\nconnection: close\r\ncontent-length: ", body.size(),
              "\r\n\r\n", body));
    }
    co_await finishes_within(5s, discard_input(guest));
  }

 private:
  Protocol protocol() const {
    return connection_.is_intercepted() ? Protocol::https : Protocol::http;
  }

  Refusal malformed(std::string_view problem) {
    connection_.log_denial(protocol(), "", {false, "malformed TLS or HTTP"});
    return {400, std::string{problem}};
  }

  // Relays one request and its response. Returns a Refusal if the request is not forwarded.
  Task<std::optional<Refusal>> relay_one_request() {
    std::optional<Request> request;
    connection_.guest().set_read_timeout(kIdleTimeout);
    try {
      request = co_await from_guest_.read_request();
    } catch (const Error& error) {
      if (error.code() == Code::invalid_argument || error.code() == Code::too_large)
        co_return malformed(error.what());
      response_started_ = true;
      throw;
    }
    response_started_ = is_reused_ = false;
    keep_alive_ = request && from_guest_.keeps_alive() && from_guest_.is_version_1_1();
    if (!request) co_return std::nullopt;
    const bool expects_continue = request->headers.lists("expect", "100-continue");
    if (auto refusal = check_and_rewrite(*request)) co_return refusal;

    co_await connect_upstream();
    if (expects_continue) co_await connection_.send_to_guest("HTTP/1.1 100 Continue\r\n\r\n");
    const bool has_body = !from_guest_.at_end();
    co_await connection_.send_upstream(http::request_head(*request));
    Task<> guest_side = has_body ? send_body() : watch_guest();
    co_await race(relay_response(*request), std::move(guest_side));
    if (!is_upgraded_) co_return std::nullopt;
    from_guest_.give_back();
    from_upstream_->give_back();
    Stream* upstream = co_await connection_.upstream();
    for (Stream* side : {&connection_.guest(), upstream}) side->set_read_timeout(std::nullopt);
    co_await connection_.relay();
    co_return std::nullopt;
  }

  // Checks the request against the policy, and rewrites it for the upstream server. Returns a
  // Refusal if it must not be sent.
  std::optional<Refusal> check_and_rewrite(Request& request) {
    bool port_matches = false;
    const std::optional<std::string> host = host_of(request, connection_.flow().port, port_matches);
    if (!host) return malformed("the request's Host, target or length is ambiguous");
    if (connection_.is_intercepted() && host != connection_.flow().name) {
      connection_.log_denial(protocol(), *host,
                             {false, "the Host is not the name that TLS was opened for"});
      return Refusal{403, "the Host is not the name that TLS was opened for"};
    }
    if (const EgressDecision decision = connection_.admit(protocol(), host); !decision.allowed) {
      return Refusal{403,
                     cat("denied by ", decision.rule,
                         decision.remedy.empty() ? "" : ". To allow it, add this to egress.allow: ",
                         decision.remedy)};
    }
    // Only WebSocket upgrades are forwarded. Any other, such as to HTTP/2, could carry requests for
    // hosts that have not been checked.
    const bool upgrades = request.headers.lists("upgrade", "websocket") && from_guest_.at_end();
    std::optional<std::string_view> upgrade;
    if (upgrades) upgrade = "websocket";
    request_framing_ =
        http::prepare_upstream_headers(request.headers, !from_guest_.at_end(), upgrade);
    return connection_.is_intercepted() ? inject_credentials(request, *host, port_matches)
                                        : std::nullopt;
  }

  // Adds the secret headers of each credential rule that matches, and sets up the redaction of the
  // response. Returns a Refusal if a required secret is unavailable.
  std::optional<Refusal> inject_credentials(Request& request, const std::string& host,
                                            bool port_matches) {
    std::set<std::string> injected;
    // Redact all of this host's secrets, even if this request carries none, because the server may
    // echo a secret that an earlier request sent.
    std::vector<std::string> masked = connection_.egress().secret_encodings(host);
    for (const CredentialRule& rule : connection_.egress().rules().policy.credential_rules) {
      if (rule.host != host) continue;
      const bool applies = port_matches && rule.port == connection_.flow().port &&
                           rule.matches(request.method, request.target);
      for (const auto& [header, id] : rule.headers) {
        const Secret* secret = connection_.egress().secret(id);
        if (!applies || !injected.insert(header).second) continue;
        if (secret == nullptr || secret->header_value.empty()) {
          const std::string problem = cat("the credential of rule ", quote(rule.id),
                                          " is missing, invalid or out of reach");
          connection_.log_denial(protocol(), host, {false, problem});
          return Refusal{secret != nullptr && secret->is_out_of_reach ? 503 : 403, problem};
        }
        request.headers.remove(header);
        request.headers.add(header, secret->header_value);
      }
    }
    if (!masked.empty()) {
      // A compressed response would hide an echoed secret from the redactor.
      request.headers.remove("accept-encoding");
      request.headers.add("accept-encoding", "identity");
    }
    redactor_ = SecretRedactor{std::move(masked)};
    return std::nullopt;
  }

  Task<> connect_upstream() {
    if (from_upstream_) {
      Stream* upstream = co_await connection_.upstream();
      is_reused_ = from_upstream_->keeps_alive() && !from_upstream_->has_buffered() &&
                   is_idle_and_open(*upstream);
      if (is_reused_) co_return;
      from_upstream_.reset();
      connection_.drop_upstream();
    }
    Stream* upstream = co_await connection_.upstream();
    upstream->set_read_timeout(kUpstreamReadTimeout);
    from_upstream_.emplace(*upstream);
  }

  // Forwards a half-close by the guest to the upstream server, so that the server can stop working
  // on the response. Never returns.
  Task<> watch_guest() {
    Stream& guest = connection_.guest();
    guest.set_read_timeout(std::nullopt);
    if (char next = 0; !from_guest_.has_buffered()) {
      if (co_await guest.read_some({&next, 1}) > 0) {
        guest.unread({&next, 1});
      } else {
        (co_await connection_.upstream())->shutdown_write();
      }
    }
    co_await sleep_forever();
  }

  // Forwards the request body and then watches the guest. Like `watch_guest`, this never returns,
  // so the response decides when the race in `relay_one_request` ends.
  Task<> send_body() {
    const http::BodyPipe pipe{
        .has_more = [this] { return !from_guest_.at_end(); },
        .read = [this] { return from_guest_.read_some(); },
        .write = [this](std::string_view bytes) { return send_body_bytes(bytes); }};
    co_await http::stream_request_body(pipe, request_framing_);
    if (!is_sending_) co_await watch_guest();
    co_await sleep_forever();
  }

  Task<> send_body_bytes(std::string_view bytes) {
    is_sending_ = true;
    co_await connection_.send_upstream(bytes);
    is_sending_ = false;
  }

  Task<> relay_response(const Request& request) {
    const http::Response head = co_await http::read_final_response(*from_upstream_, request);
    if (head.status == 101 && !head.headers.lists("upgrade", "websocket"))
      throw http::unexpected_status();
    is_upgraded_ = head.status == 101;
    Headers headers;
    for (const auto& [name, value] : http::without_hop_by_hop(head.headers))
      headers.add(redactor_.mask(name), name == "content-length" ? value : redactor_.mask(value));
    const bool has_no_length = !from_upstream_->at_end() && !from_upstream_->declared_length();
    const bool chunked = has_no_length && from_guest_.is_version_1_1();
    const Framing framing = chunked ? Framing::chunked : Framing::plain;
    if (has_no_length) headers.remove("content-length");
    if (chunked) headers.add("transfer-encoding", "chunked");
    if (is_upgraded_) http::add_upgrade_headers(headers, "websocket");
    if (!keep_alive_ && !is_upgraded_) headers.add("connection", "close");
    std::string out = http::response_head(head.status, headers);
    response_started_ = true;
    // If the start of the body has already arrived, it is sent in one write with the head.
    for (bool is_head = true; !from_upstream_->at_end(); is_head = false) {
      if (!is_head || chunked || !from_upstream_->has_buffered()) {
        co_await connection_.send_to_guest(out);
        out.clear();
      }
      const std::string_view piece = co_await from_upstream_->read_some();
      if (redactor_.has_no_secrets()) {
        http::append_body_piece(out, piece, framing);
      } else {
        http::append_body_piece(out, redactor_.feed(piece, from_upstream_->at_end()), framing);
      }
    }
    http::append_body_end(out, framing);
    co_await connection_.send_to_guest(out);
    // Close the connection after an early response, so that the rest of the request body cannot be
    // mistaken for the next request.
    if (!from_guest_.at_end() || is_sending_ || is_upgraded_) keep_alive_ = false;
  }

  ProxyConnection& connection_;
  http::Reader from_guest_;
  std::optional<http::Reader> from_upstream_;
  SecretRedactor redactor_;
  Framing request_framing_ = Framing::plain;
  bool keep_alive_ = true;
  bool response_started_ = false;
  // Whether the current request uses an upstream connection that an earlier request opened.
  bool is_reused_ = false;
  // True during a write of the request body. Stays true if the write fails or is cancelled.
  bool is_sending_ = false;
  bool is_upgraded_ = false;
};

}  // namespace

std::optional<std::string> host_of(const http::Request& request, int64_t port, bool& port_matches) {
  const Headers& headers = request.headers;
  const auto coding = headers.get("transfer-encoding");
  const std::string_view length = headers.get("content-length").value_or("0");
  if (count_of(headers, "host") > 1 ||
      count_of(headers, "content-length") + count_of(headers, "transfer-encoding") > 1 ||
      (coding && to_lower(*coding) != "chunked") || !parse_number<uint64_t>(length) ||
      headers.lists("connection", "host") || !request.target.starts_with('/') ||
      request.method == "CONNECT") {
    return std::nullopt;
  }
  const std::string_view host = headers.get("host").value_or("");
  const size_t colon = host.find(':');
  const auto named_port =
      colon == std::string_view::npos ? port : parse_number<int64_t>(host.substr(colon + 1));
  if (!named_port) return std::nullopt;
  port_matches = named_port == port;
  return host.empty() || IpNetwork::parse(host.substr(0, colon)) ? ""
                                                                 : host_name(host.substr(0, colon));
}

Task<> relay_http(ProxyConnection& connection) {
  HttpProxySession session{connection};
  co_await session.run();
}

}  // namespace space::gateway
