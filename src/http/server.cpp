#include "http/server.hpp"

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space::http {
namespace {

constexpr size_t kMaxConnections = 25'000;
constexpr Duration kHeadTimeout = 75s;
// How long a keep-alive connection may wait for its next request. Clients keep idle connections for
// up to 10 minutes, and may send a request twice if we close first.
constexpr Duration kIdleTimeout = 620s;
constexpr Duration kBodyTimeout = 120s;
constexpr Duration kLingerTimeout = 5s;

// Reads and handles one request. Returns false if the client closed or timed out before sending
// one.
Task<bool> read_and_handle(Reader& reader, Exchange& exchange, const Service& service,
                           Duration limit) {
  std::optional<std::optional<Request>> request;
  co_await finishes_within(limit, store_result(reader.read_request(), request));
  if (!request || !*request) co_return false;
  exchange.at = now();
  exchange.request = std::move(**request);
  exchange.target = Target::parse(exchange.request.target);
  co_await service.handle(exchange);
  co_return true;
}

Task<> serve_requests(Stream& stream, const Service& service) {
  Reader reader{stream};
  Duration limit = kHeadTimeout;
  for (bool more = true; more;) {
    Exchange exchange{stream, reader};
    stream.set_write_timeout(write_timeout_for({}));
    std::optional<Error> error;
    const Defer observe{[&] {
      if (service.observe && !exchange.request.method.empty()) service.observe(exchange, error);
    }};
    try {
      if (!co_await read_and_handle(reader, exchange, service, limit)) co_return;
    } catch (...) {
      error = Error::from();
    }
    if (error && error->code() == Code::internal) {
      // Omit the query from the log, because a careless client may have put a token in it.
      const std::string& target = exchange.request.target;
      log::warn(exchange.request.method, ' ', target.substr(0, target.find('?')), " (",
                exchange.always.get("x-request-id").value_or("no id"), "): ", error->what());
    }
    // Once a response has started, closing the connection is the only way to signal a failure.
    if (error && (exchange.has_answered() || error->code() == Code::cancelled))
      co_return exchange.abandon();
    if (error) co_await exchange.respond(service.render_error(exchange, *error));
    more = co_await exchange.finish();
    limit = kIdleTimeout;
  }
  co_await finishes_within(kLingerTimeout, discard_input(stream));
}

// Starts TLS if the first byte is that of a TLS handshake record. No HTTP request starts with that
// byte, so one port can serve both HTTP and HTTPS.
Task<> accept_tls_if_offered(Stream& stream, const Service& service) {
  constexpr char kHandshake = 0x16;
  char first = 0;
  while (::recv(stream.fd(), &first, 1, MSG_PEEK) < 0 && errno == EAGAIN)
    co_await stream.until_readable();
  if (first == kHandshake) co_await service.secure(stream);
}

Task<> serve_connection(Stream stream, const Service& service) {
  try {
    if (service.secure)
      co_await with_deadline(kHeadTimeout, "the first bytes",
                             accept_tls_if_offered(stream, service));
    co_await serve_requests(stream, service);
  } catch (const Error& error) {
    // A client that disconnects or times out is normal, and is not logged.
    if (error.code() != Code::unavailable && error.code() != Code::deadline) throw;
  }
}

}  // namespace

std::optional<std::string_view> Exchange::query(std::string_view name) const {
  const auto found = target.query.find(name);
  if (found == target.query.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string_view> Exchange::bearer_token() const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view value = header("authorization").value_or("");
  if (to_lower(value.substr(0, kScheme.size())) != kScheme) return std::nullopt;
  return trim(value.substr(kScheme.size()));
}

bool Exchange::is_local() const {
  // A client that connects to an address of its own host gets that address as its source. The
  // exception is the IPv4 loopback range, which an IPv6 listener sees as IPv4-mapped addresses.
  const std::string peer = peer_ip();
  return peer == Address::of_socket(stream_.fd()).ip() || peer.starts_with("127.") ||
         peer.starts_with("::ffff:127.");
}

Task<> Exchange::send_100_continue() {
  if (!std::exchange(continue_handled_, true) && request.headers.lists("expect", "100-continue")) {
    co_await stream_.write("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

Task<std::string> Exchange::read_body(size_t limit) {
  if (reader_.declared_length() <= limit) co_await send_100_continue();
  co_return co_await with_deadline(kBodyTimeout, "sending the body", reader_.read_body(limit));
}

Task<std::string_view> Exchange::read_some(Duration idle_timeout) {
  co_await send_100_continue();
  stream_.set_read_timeout(idle_timeout);
  const Defer clear_timeout{[this] { stream_.set_read_timeout(std::nullopt); }};
  co_return co_await reader_.read_some();
}

Stream& Exchange::take_over() {
  phase_ = Phase::answered;
  answer_ = {101, now()};
  // Use the long write timeout, because a client cannot resume a raw byte stream that was cut.
  stream_.set_write_timeout(kPatientTimeout);
  reader_.give_back();
  return stream_;
}

std::string Exchange::serialize_head(const Response& response, std::string_view framing) {
  answer_ = {response.status, now()};
  stream_.set_write_timeout(write_timeout_for(request));
  keep_alive_ = reader_.at_end() && reader_.keeps_alive() && reader_.is_version_1_1();
  std::string head = cat("HTTP/1.1 ", response.status, ' ', reason_phrase(response.status), "\r\n");
  always.serialize(head);
  response.headers.serialize(head);
  return cat(head, framing, keep_alive_ ? "" : "connection: close\r\n", "\r\n");
}

Task<> Exchange::respond(Response response) {
  const std::string length = cat("content-length: ", response.body.size(), "\r\n");
  const std::string head = serialize_head(response, response.status == 204 ? "" : length);
  phase_ = Phase::answered;
  if (request.method == "HEAD") response.body.clear();
  co_await stream_.write(head, response.body);
}

Task<> Exchange::begin_stream(Response head, Flush flush) {
  const bool has_no_body = head.status == 204 || head.status == 304;
  chunked_ = reader_.is_version_1_1() && !head.headers.get("content-length") && !has_no_body;
  const std::string text = serialize_head(head, chunked_ ? "transfer-encoding: chunked\r\n" : "");
  phase_ = Phase::streaming;
  // A response to HEAD has no body, so send the head, unwind the handler and close the connection.
  if (request.method == "HEAD") {
    co_await stream_.write(std::string_view{text}.substr(0, text.size() - 2),
                           keep_alive_ ? "connection: close\r\n" : "", "\r\n");
    throw Cancelled{"only the head was wanted"};
  }
  if (flush == Flush::now) co_return co_await stream_.write(text);
  queued_ = text;
}

void Exchange::queue(std::string_view data) {
  if (data.empty()) return;
  queued_ += chunked_ ? cat(chunk_header(data.size()), data, "\r\n") : cat(data);
}

Task<> Exchange::write(std::string_view data) {
  if (data.empty()) co_return;  // An empty chunk would end the stream.
  if (std::exchange(writing_, true))
    throw Error(Code::unavailable, "the stream was cut in the middle of a write");
  const std::string before =
      std::exchange(queued_, {}) + (chunked_ ? chunk_header(data.size()) : "");
  co_await stream_.write(before, data, chunked_ ? "\r\n" : "");
  writing_ = false;
}

Task<> Exchange::while_connected(Task<> work) {
  return race(std::move(work), stream_.until_peer_closes());
}

void Exchange::abandon() {
  if (!writing_ && !queued_.empty()) stream_.offer(queued_);
}

Task<bool> Exchange::finish() {
  if (writing_) co_return false;
  if (chunked_) queued_ += chunk_header(0) + "\r\n";
  if (!queued_.empty()) co_await stream_.write(queued_);
  co_return keep_alive_;
}

Task<> serve(Listener& listener, Service service) {
  co_await serve_connections(listener, kMaxConnections, [&service](Stream stream) {
    return serve_connection(std::move(stream), service);
  });
}

}  // namespace space::http
