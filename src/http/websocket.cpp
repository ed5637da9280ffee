#include "http/websocket.hpp"

#include <netinet/tcp.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/defer.hpp"
#include "http/beast_stream.hpp"

namespace space::http {

namespace asio = boost::asio;
namespace websocket = boost::beast::websocket;
using boost::system::error_code;

namespace {

constexpr auto kNoThrow = asio::as_tuple(asio::use_awaitable);

Error connection_lost(const error_code& error) {
  return Error(Code::unavailable, "the WebSocket has ended: ", error.message());
}

}  // namespace

struct WebSocket::State {
  State(const Executor& executor, Stream& stream) : socket(executor, stream) {}

  Task<> write(std::string_view data) {
    const auto result = co_await socket.async_write(asio::buffer(data), kNoThrow);
    if (std::get<0>(result)) throw connection_lost(std::get<0>(result));
  }
  Task<> ping() { co_await socket.async_ping({}, kNoThrow); }
  Task<> close() { co_await socket.async_close(websocket::close_code::normal, kNoThrow); }

  // Shuts the socket down after the timeout, or when cancelled. Beast's wait for the peer's close
  // frame cannot be cancelled, but it ends when the socket is shut down.
  Task<> shutdown_after_timeout() {
    const Defer shutdown{[this] { socket.next_layer().shutdown(); }};
    co_await sleep_for(stall_timeout);
  }

  // Also sets TCP_USER_TIMEOUT. Together with our pings, that detects a peer that has vanished.
  void set_stall_timeout(Duration limit) {
    stall_timeout = limit;
    const auto kernel_ms = static_cast<int>(2 * limit / 1ms);
    ::setsockopt(socket.next_layer().stream().fd(), IPPROTO_TCP, TCP_USER_TIMEOUT, &kernel_ms,
                 sizeof(kernel_ms));
  }

  websocket::stream<BeastStream, false> socket;
  Duration stall_timeout = kPatientTimeout;
  boost::beast::flat_buffer incoming;
  Semaphore sending{1};
  // Whether the destructor should send a close frame. True only on the server side, while the
  // connection is open and no message is partly written.
  bool owes_close_frame = false;
};

bool wants_websocket(const Headers& headers) { return headers.lists("upgrade", "websocket"); }

WebSocket::WebSocket(const Executor& executor, Stream& stream)
    : state_(std::make_unique<State>(executor, stream)) {
  // Clear the stream's timeouts: `send` has its own, and an idle WebSocket is normal.
  stream.set_read_timeout(std::nullopt);
  stream.set_write_timeout(std::nullopt);
  state_->socket.read_message_max(kMaxMessageBytes);
  state_->socket.auto_fragment(false);
  state_->socket.write_buffer_bytes(64 * kKiB);
}

WebSocket::~WebSocket() {
  // A close frame with status 1012 (service restart). It is written by hand, because Beast's stream
  // is unusable after a read has been cancelled.
  constexpr std::string_view kServiceRestartFrame = "\x88\x02\x03\xf4";
  if (state_->owes_close_frame) state_->socket.next_layer().stream().offer(kServiceRestartFrame);
}

Task<std::unique_ptr<WebSocket>> WebSocket::accept(Exchange& exchange, std::string protocol) {
  if (!wants_websocket(exchange.request.headers))
    throw Error(Code::invalid_argument, "this route takes a WebSocket");
  const Executor executor = co_await asio::this_coro::executor;
  auto self = std::make_unique<WebSocket>(executor, exchange.take_over());
  auto& socket = self->state_->socket;
  socket.set_option(
      websocket::stream_base::decorator([protocol](websocket::response_type& response) {
        response.erase("server");
        if (!protocol.empty()) response.set("sec-websocket-protocol", protocol);
      }));
  self->state_->set_stall_timeout(write_timeout_for(exchange.request));
  websocket::request_type request{boost::beast::http::verb::get, "/", 11};
  for (const char* name :
       {"host", "connection", "upgrade", "sec-websocket-key", "sec-websocket-version"}) {
    if (const auto value = exchange.header(name); value && value->size() < kKiB)
      request.set(name, *value);
  }
  const auto result = co_await socket.async_accept(request, kNoThrow);
  if (std::get<0>(result)) throw connection_lost(std::get<0>(result));
  self->state_->owes_close_frame = true;
  co_return self;
}

Task<std::unique_ptr<WebSocket>> WebSocket::open(Client& client, std::string target,
                                                 Headers headers) {
  const Executor executor = co_await asio::this_coro::executor;
  auto self = std::make_unique<WebSocket>(executor, client.stream());
  auto& socket = self->state_->socket;
  socket.set_option(websocket::stream_base::decorator([headers](websocket::request_type& request) {
    for (const auto& [name, value] : headers) request.set(name, value);
  }));
  target.insert(0, client.prefix());
  const auto result = co_await socket.async_handshake(client.host(), target, kNoThrow);
  if (std::get<0>(result)) throw connection_lost(std::get<0>(result));
  co_return self;
}

Task<std::optional<WebSocket::Message>> WebSocket::read() {
  boost::beast::flat_buffer& buffer = state_->incoming;
  buffer.clear();
  const auto result = co_await state_->socket.async_read(buffer, kNoThrow);
  if (const error_code& error = std::get<0>(result)) {
    if (error != asio::error::operation_aborted) state_->owes_close_frame = false;
    co_return std::nullopt;
  }
  co_return Message{state_->socket.got_text() ? Kind::text : Kind::binary,
                    {static_cast<const char*>(buffer.data().data()), buffer.size()}};
}

Task<> WebSocket::send(std::string_view data, Kind kind) {
  const Semaphore::Permit permit = co_await state_->sending.acquire();
  state_->socket.binary(kind == Kind::binary);
  const bool owed = std::exchange(state_->owes_close_frame, false);
  co_await with_deadline(state_->stall_timeout, "waiting for the reader", state_->write(data));
  state_->owes_close_frame = owed;
}

void WebSocket::extend_timeouts() { state_->set_stall_timeout(kPatientTimeout); }

Task<> WebSocket::ping() {
  const Semaphore::Permit permit = co_await state_->sending.acquire();
  co_await with_deadline(state_->stall_timeout, "waiting for the reader", state_->ping());
}

Task<> WebSocket::close() {
  const Semaphore::Permit permit = co_await state_->sending.acquire();
  state_->owes_close_frame = false;
  // The peer replies only after it has read everything that we sent, so allow the full timeout.
  if (state_->socket.is_open()) co_await race(state_->close(), state_->shutdown_after_timeout());
}

}  // namespace space::http
