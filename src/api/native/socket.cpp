#include "api/native/socket.hpp"

#include <deque>

#include "api/errors.hpp"
#include "api/native/port_stream.hpp"
#include "api/native/tokens.hpp"
#include "api/request.hpp"
#include "base/defer.hpp"
#include "base/field.hpp"
#include "http/websocket.hpp"

namespace space::api::native {
namespace {

using http::WebSocket;

constexpr Duration kAttachTimeout = 5s;
constexpr Duration kDrainTimeout = 5s;
constexpr int kMaxUnauthenticated = 64;
constexpr size_t kMaxQueuedInput = 4 * kMiB;
// Charged for each queued input on top of its bytes, so that empty inputs also fill the queue.
constexpr size_t kQueueEntryCost = 256;

class WebSocketFrameWriter final : public FrameWriter {
 public:
  explicit WebSocketFrameWriter(WebSocket& socket) : socket_(socket) {}

  void add_text(std::string_view type, std::string object, std::optional<uint64_t> id) override {
    if (closed_) return;
    closed_ = type == "closed";
    // Unlike a server-sent event, a WebSocket message has no id field, so the id goes in the JSON.
    if (id) object.insert(object.size() - 1, cat(R"(,"event_id":")", *id, '"'));
    pending_.push_back(std::move(object));
  }

  void add_keep_alive() override { ping_due_ = true; }

 private:
  Task<> write_pending() override {
    while (!pending_.empty()) {
      co_await socket_.send(pending_.front());
      pending_.pop_front();
    }
    if (std::exchange(ping_due_, false)) co_await socket_.ping();
  }

  WebSocket& socket_;
  std::deque<std::string> pending_;
  bool ping_due_ = false;
  bool closed_ = false;
};

// Returns an error that is reported to the client with `code` in its error frame.
Error frame_error(const char* code, std::string_view message) {
  return Error(Code::invalid_argument, message).with("frame_code", code);
}

std::string_view frame_code(const Error& error) {
  if (const auto code = error.detail("frame_code")) return *code;
  switch (error.code()) {
      // clang-format off
    case Code::unauthorized: return "unauthenticated";
    case Code::forbidden:    return error.system_errno() == 0 ? "forbidden" : "backend_stream_error";
    case Code::not_found:    return error.system_errno() == 0 ? "session_not_found" : "backend_stream_error";
    case Code::not_ready:    return "session_not_ready";
    case Code::conflict:     return "route_state_invalid";
    case Code::rate_limited: return "too_many_attached_streams";
    case Code::internal:     return "internal";
    default:                 return "backend_stream_error";
      // clang-format on
  }
}

// Serves one session over one WebSocket, with three concurrent tasks. `read_client_frames` reads
// from the client, `deliver_input` writes the queued input to the guest, and `run_and_close`
// authenticates and streams events. Only `run_and_close` closes the socket.
class SocketSession {
 public:
  SocketSession(WebSocket& socket, const Services& services, SocketRegistry& registry,
                std::optional<std::string> token)
      : socket_(socket),
        services_(services),
        registry_(registry),
        frames_(socket),
        token_(std::move(token)) {}

  Task<> run(const http::Exchange& exchange) {
    return race(read_client_frames(), run_and_close(exchange));
  }

 private:
  enum class Retryable : uint8_t { no, yes };

  struct QueuedInput {
    json::value seq;
    std::optional<std::string> bytes;  // nullopt marks the end of input.
  };

  Task<> run_and_close(const http::Exchange& exchange) {
    try {
      co_await race(serve_session(exchange), until_client_is_done());
      if (fatal_error_) throw Error{*fatal_error_};
      if (client_closed_) {
        co_await hang_up_terminal();
        frames_.add("closed", {{"reason", "client_closed"}});
      }
    } catch (const Error& error) {
      json::object fields{{"code", frame_code(error)},
                          {"message", public_message(error)},
                          {"retryable", data_plane_code(error.code()).retryable}};
      if (error.has_detail("reason")) fields["details"] = details_of(error);
      frames_.add("error", std::move(fields));
      frames_.add("closed", {{"reason", "error"}});
    }
    frames_.resume();
    co_await frames_.flush();
    co_await socket_.close();
  }

  Task<> until_client_is_done() {
    co_await changed_.until([this] { return client_closed_ || fatal_error_; });
    co_await frames_.pause();
  }

  Task<> serve_session(const http::Exchange& exchange) {
    const Session session = co_await authenticate(exchange);
    if (!registry_.attached.insert(session.id).second)
      throw frame_error("session_already_attached", "the session has a WebSocket already");
    const Defer detach{[&] { registry_.attached.erase(session.id); }};
    if (session.spec.protocol == PortProtocol::tcp) {
      co_await open_port(session, exchange.request.headers.lists("prefer", "half-close"));
    } else if (session.spec.port) {
      throw frame_error("unsupported_session_kind", "this session is for HTTP: use its /proxy URL");
    } else {
      events_ = co_await EventStream::open(services_, session, last_event_id(exchange));
    }
    session_ = session;
    changed_.notify_all();
    co_await race(events_->send_all(frames_, services_, session), deliver_input());
  }

  Task<Session> authenticate(const http::Exchange& exchange) {
    const std::string address = exchange.peer_ip();
    const Defer uncount{[&] {
      if (--registry_.unauthenticated[address] == 0) registry_.unauthenticated.erase(address);
    }};
    if (++registry_.unauthenticated[address] > kMaxUnauthenticated && !token_) {
      throw frame_error("too_many_unauthenticated_sockets",
                        "this address has too many sockets with no token");
    }
    if (!co_await finishes_within(kAttachTimeout,
                                  changed_.until([this] { return token_.has_value(); }))) {
      throw frame_error("attach_deadline_exceeded", "no token came within 5 s");
    }
    if (!control::Sessions::looks_like_token(*token_))
      throw frame_error("invalid_token", "this is not an attachment token");
    co_return co_await services_.sessions.authorize(SessionId::parse(exchange.parameter("session")),
                                                    *token_);
  }

  Task<> open_port(const Session& session, bool half_close) {
    // A client cannot resume a TCP connection after a timeout, so tolerate long stalls.
    socket_.extend_timeouts();
    std::optional<Task<>> input_end;
    if (half_close) input_end.emplace(changed_.until([this] { return input_ended_; }));
    const int64_t port = session.spec.port.value();
    co_await services_.ports.admit(session.sandbox_id, port, true);
    dataplane::GuestConnection connection = co_await services_.guests.dial(
        dataplane::SandboxRef::of(session), port, dataplane::StreamOwner::owner);
    services_.processes.record_attachment(session);
    auto events = std::make_unique<PortStream>(
        std::move(connection), socket_,
        services_.ports.throw_when_refused(session.sandbox_id, port, true), std::move(input_end));
    port_ = &events->stream();
    events_ = std::move(events);
  }

  Task<> hang_up_terminal() {
    if (!session_ || session_->kind != SessionKind::terminal) co_return;
    co_await services_.processes.hang_up(dataplane::SandboxRef::of(*session_), session_->id.str());
  }

  Task<> read_client_frames() {
    while (const std::optional<WebSocket::Message> message = co_await socket_.read()) {
      if (client_closed_ || fatal_error_) continue;
      try {
        co_await handle(*message);
      } catch (const Error& error) {
        const bool is_malformed =
            error.code() == Code::wrong_shape || error.code() == Code::invalid_argument;
        fatal_error_ = is_malformed && !error.has_detail("frame_code")
                           ? frame_error("attach_frame_invalid", error.what())
                           : error;
      }
      changed_.notify_all();
    }
    // Bytes for a port are not acknowledged, so a client may disconnect right after sending its
    // last ones. Give the queued bytes time to reach the guest.
    if (port_ != nullptr) co_await finishes_within(kDrainTimeout, until_input_delivered());
  }

  Task<> handle(WebSocket::Message message) {
    if (message.kind == WebSocket::Kind::binary) {
      if (!token_) throw frame_error("attach_required", "the first frame must be an attach frame");
      co_await changed_.until([this] { return session_.has_value(); });
      if (port_ == nullptr)
        co_return co_await send_nonfatal_error("binary_client_frames_not_supported",
                                               "send input as JSON text frames");
      co_return co_await enqueue({nullptr, std::string{message.data}});
    }
    const json::value body = parse_json(message.data, "the frame");
    const Field frame{body};
    const auto type = frame["type"].as<std::string>();
    if (type == "attach") {
      if (token_)
        co_return co_await send_nonfatal_error("already_attached",
                                               "this socket has given its token");
      token_ = frame["token"].as<std::string>();
    } else if (!token_) {
      throw frame_error("attach_required", "the first frame must be an attach frame");
    } else if (type == "close") {
      co_await finishes_within(kDrainTimeout, until_input_delivered());
      client_closed_ = true;
    } else if (!session_) {
      co_await send_nonfatal_error("process_not_started", "wait for process_started",
                                   Retryable::yes);
    } else {
      co_await handle_control_frame(type, frame);
    }
  }

  Task<> handle_control_frame(const std::string& type, const Field& frame) {
    const json::value seq = to_json(frame["seq"].optional<int64_t>());
    if (type == "input") co_return co_await enqueue({seq, frame["data_base64"].bytes()});
    if (type == "close_stdin") co_return co_await enqueue({seq, std::nullopt});
    if (type == "resize")
      co_return co_await resize({frame["cols"].as<int64_t>(), frame["rows"].as<int64_t>()});
    if (type == "signal") {
      if (!session_->spec.command)
        co_return co_await send_nonfatal_error("input_not_supported",
                                               "this session has no process");
      co_await services_.processes.signal(dataplane::SandboxRef::of(*session_), session_->id.str(),
                                          frame["signal"].as<int64_t>());
    } else if (type != "heartbeat") {
      throw frame_error("attach_frame_invalid", "there is no frame of type " + quote(type));
    }
    frames_.add("control_accepted", {{"seq", seq}});
    co_await frames_.flush();
  }

  Task<> resize(TerminalSize size) {
    const auto& command = session_->spec.command;
    if (!command || !command->terminal)
      co_return co_await send_nonfatal_error("resize_not_supported",
                                             "this session has no terminal");
    try {
      co_await services_.processes.resize(dataplane::SandboxRef::of(*session_), session_->id.str(),
                                          size);
    } catch (const Error& error) {
      if (error.code() != Code::invalid_argument) throw;
      frames_.add_error("invalid_resize", error.what(), false);
    }
    co_await frames_.flush();
  }

  // Queues input for `deliver_input`. The separate queue lets a signal frame overtake input that
  // the process is not reading.
  Task<> enqueue(QueuedInput input) {
    if (!session_->spec.command && port_ == nullptr)
      co_return co_await send_nonfatal_error("input_not_supported", "this session takes no input");
    co_await changed_.until([this] { return queued_bytes_ < kMaxQueuedInput; });
    queued_bytes_ += cost_of(input);
    inputs_.push_back(std::move(input));
  }

  static size_t cost_of(const QueuedInput& input) {
    return kQueueEntryCost + (input.bytes ? input.bytes->size() : 0);
  }

  Task<> until_input_delivered() {
    return changed_.until([this] { return inputs_.empty(); });
  }

  Task<> deliver_input() {
    std::optional<dataplane::StdinWriter> writer;
    for (;;) {
      co_await changed_.until([this] { return !inputs_.empty(); });
      const QueuedInput& input = inputs_.front();
      try {
        co_await deliver(input, writer);
        if (!input.seq.is_null() || port_ == nullptr)
          frames_.add(input.bytes ? "input_accepted" : "control_accepted", {{"seq", input.seq}});
      } catch (const Error& error) {
        writer.reset();
        frames_.add_error(
            error.system_errno() == EBADF ? "input_not_supported" : "backend_stream_error",
            public_message(error), false);
      }
      queued_bytes_ -= cost_of(input);
      inputs_.pop_front();
      co_await frames_.flush();
      changed_.notify_all();
    }
  }

  Task<> deliver(const QueuedInput& input, std::optional<dataplane::StdinWriter>& writer) {
    if (port_ != nullptr) {
      if (input.bytes) co_return co_await port_->write(*input.bytes);
      input_ended_ = true;
      co_return port_->shutdown_write();
    }
    if (!writer)
      writer.emplace(co_await services_.processes.open_input(dataplane::SandboxRef::of(*session_),
                                                             session_->id.str()));
    Task<> sent = input.bytes ? writer->write(*input.bytes) : writer->end();
    co_await std::move(sent);
  }

  // Sends an error frame and leaves the session open.
  Task<> send_nonfatal_error(const char* code, std::string_view message,
                             Retryable retryable = Retryable::no) {
    frames_.add_error(code, message, retryable == Retryable::yes);
    return frames_.flush();
  }

  WebSocket& socket_;
  const Services& services_;
  SocketRegistry& registry_;
  WebSocketFrameWriter frames_;
  std::optional<std::string> token_;
  std::optional<Session> session_;  // Set once the session's event stream is open.
  std::unique_ptr<EventStream> events_;
  // The connection to the guest's port, owned by `events_`. Null unless this is a TCP session.
  Stream* port_ = nullptr;
  std::deque<QueuedInput> inputs_;
  size_t queued_bytes_ = 0;
  bool input_ended_ = false;
  bool client_closed_ = false;
  std::optional<Error> fatal_error_;
  Notifier changed_;
};

}  // namespace

Task<> serve_socket(http::Exchange& exchange, const Services& services, SocketRegistry& registry) {
  refuse_token_in_query(exchange);
  const Subprotocols offered = Subprotocols::of(exchange.request.headers);
  std::optional<std::string> token = offered.token;
  if (exchange.header("authorization")) token = bearer_token(exchange);
  // A browser closes a WebSocket unless the response selects one of the subprotocols that it
  // offered.
  std::string agreed = offered.others.empty() ? offered.token.value_or("") : offered.others.front();
  const auto socket = co_await WebSocket::accept(exchange, std::move(agreed));
  SocketSession session{*socket, services, registry, std::move(token)};
  co_await session.run(exchange);
}

}  // namespace space::api::native
