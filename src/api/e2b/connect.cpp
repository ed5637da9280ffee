#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "api/e2b/envd.hpp"
#include "api/e2b/envelope.hpp"
#include "api/errors.hpp"
#include "base/crypto.hpp"

namespace space::api::e2b {

namespace {

constexpr char kEndOfStream = 2;

std::string envelope_of(char flags, std::string_view text) {
  std::string envelope(1, flags);
  for (const int shift : {24, 16, 8, 0}) envelope += static_cast<char>(text.size() >> shift);
  return envelope += text;
}

std::pair<int, const char*> connect_code(const Error& error) {
  switch (error.system_errno()) {
    case EUSERS:
      return {401, "unauthenticated"};
    case ENOTDIR:
    case EISDIR:
      return {400, "invalid_argument"};
    case ELOOP:
      return {400, "failed_precondition"};
    case EBADF:
      return {500, "internal"};
    case ENOSYS:
      return {501, "unimplemented"};
    default:
      break;
  }
  switch (error.code()) {
    case Code::invalid_argument:
    case Code::wrong_shape:
    case Code::wrong_media_type:
      return {400, "invalid_argument"};
    case Code::forbidden:
      return {403, "permission_denied"};
    case Code::not_found:
      return {404, "not_found"};
    case Code::conflict:
    case Code::idempotency_conflict:
      return {409, "already_exists"};
    case Code::too_large:
    case Code::quota_exceeded:
    case Code::rate_limited:
      return {429, "resource_exhausted"};
    case Code::failed_precondition:
      return {400, "failed_precondition"};
    case Code::deadline:
      return {504, "deadline_exceeded"};
    case Code::internal:
      return {500, "internal"};
    default:
      return {503, "unavailable"};
  }
}

}  // namespace

std::string envd_message(const Error& error) {
  std::string message = public_message(error);
  if (error.system_errno() == 0) return message;
  if (error.system_errno() == EUSERS) return "invalid username: " + message;
  const std::string cause = std::generic_category().message(error.system_errno());
  if (const size_t at = message.rfind(cause); at != std::string::npos)
    message.replace(at, cause.size(), to_lower(cause));
  return message;
}

std::string basic_user(const http::Exchange& exchange) {
  const std::string_view header = exchange.header("authorization").value_or("");
  const std::string login = to_lower(header).starts_with("basic ")
                                ? from_base64(trim(header.substr(6))).value_or("")
                                : "";
  return login.substr(0, login.find(':'));
}

bool is_sandbox_gone(const Error& error) {
  if (error.system_errno() != 0) return false;
  return error.code() == Code::not_found ||
         (error.code() == Code::conflict && error.has_reason("sandbox_not_running"));
}

protocol::UserPath place_of(std::string user, std::string path) {
  check_text("user", user, 64);
  check_text("path", path, 4096);
  if (path.starts_with('~') && path != "~" && path[1] != '/')
    throw invalid_field("path", "cannot name another user's home with ~");
  if (path.starts_with('~')) path[0] = '.';
  return {std::move(user), std::move(path), true};
}

Task<std::optional<protocol::FileEntry>> stat_if_exists(const Services& services,
                                                        dataplane::SandboxRef target,
                                                        protocol::UserPath place) {
  try {
    const protocol::Stat wanted{std::move(place)};
    co_return co_await services.files.stat(std::move(target), wanted);
  } catch (const Error& error) {
    if (error.system_errno() != ENOENT) throw;
  }
  co_return std::nullopt;
}

ConnectRpc::ConnectRpc(http::Exchange& exchange, const Services& given,
                       dataplane::SandboxRef sandbox)
    : services(given),
      target(std::move(sandbox)),
      user(basic_user(exchange)),
      exchange_(exchange),
      is_stream_(exchange.request.headers.lists("content-type", "application/connect+json")) {
  if (const auto milliseconds =
          parse_number<uint32_t>(exchange.header("connect-timeout-ms").value_or(""));
      milliseconds > 0)
    timeout = *milliseconds * 1ms;
  // One of E2B's SDKs reads a stream only when its caller asks for the output, which may be hours
  // later. This header raises the server's timeout for a client that does not read.
  exchange.request.headers.add("prefer", "patient");
}

protocol::UserPath ConnectRpc::place(const Field& path) const {
  return place_of(user, path.value_or(std::string{}));
}

Task<std::optional<json::value>> ConnectRpc::receive() {
  if (!is_stream_) {
    if (!exchange_.request.headers.lists("content-type", "application/json"))
      throw Error(Code::wrong_media_type, "this server speaks Connect with JSON only");
    const std::string body = co_await exchange_.read_body(kMaxConnectMessage);
    co_return parse_json(body.empty() ? "{}" : body, "the message");
  }
  for (;;) {
    if (std::optional<json::value> message = take_envelope(pending_)) co_return message;
    const std::string_view piece = co_await exchange_.read_some(http::kPatientTimeout);
    if (piece.empty() && !pending_.empty())
      throw Error(Code::invalid_argument, "the body ends inside a message");
    if (piece.empty()) co_return std::nullopt;
    pending_ += piece;
  }
}

Task<json::value> ConnectRpc::request() {
  std::optional<json::value> message =
      co_await with_deadline(2min, "sending the message", receive());
  if (!message) throw Error(Code::invalid_argument, "the body has no message");
  if (is_stream_ && co_await with_deadline(2min, "sending the message", receive()))
    throw Error(Code::invalid_argument, "this method takes one message");
  co_return std::move(*message);
}

Task<> ConnectRpc::begin_stream_once() {
  http::Response head{200, {{"content-type", "application/connect+json"}}};
  if (!exchange_.has_answered())
    co_await exchange_.begin_stream(std::move(head), http::Flush::with_body);
}

Task<> ConnectRpc::send_message(std::string text) {
  const Semaphore::Permit turn = co_await sending_.acquire();
  co_await begin_stream_once();
  co_await exchange_.write(envelope_of(0, text));
  last_sent_ = now();
}

Task<> ConnectRpc::send_last(json::value message) {
  // Let a keepalive that is being written finish, since the end of the stream would cancel it.
  const Semaphore::Permit turn = co_await sending_.acquire();
  exchange_.queue(envelope_of(0, to_text(message)));
}

Task<> ConnectRpc::send(json::value message) {
  return is_stream_ ? send_message(to_text(message))
                    : exchange_.respond(http::json_response(200, message));
}

// Sends `keepalive` after each interval of silence. One of E2B's SDKs uses the call's deadline as
// its socket read timeout too, so the interval is at most half of the deadline. Otherwise the SDK
// would report a transport error and not the timeout.
Task<> ConnectRpc::keep_alive(json::value keepalive) {
  const Duration asked =
      std::max(parse_number<uint16_t>(exchange_.header("keepalive-ping-interval").value_or(""))
                   .value_or(90),
               uint16_t{1}) *
      1s;
  const Duration interval = std::clamp<Duration>(timeout.value_or(2 * asked) / 2, 10ms, asked);
  for (;;) {
    co_await sleep_for(last_sent_ + interval - now());
    if (now() - last_sent_ >= interval) co_await send(keepalive);
  }
}

Task<> ConnectRpc::stream(Task<> work, json::value keepalive) {
  Task<> sending =
      exchange_.while_connected(race(std::move(work), keep_alive(std::move(keepalive))));
  return timeout ? with_deadline(*timeout, "the stream", std::move(sending)) : std::move(sending);
}

Task<> ConnectRpc::serve(std::function<Task<>(ConnectRpc&)> method) {
  json::object ending;
  int status = 200;
  try {
    co_await method(*this);
  } catch (const Error& error) {
    // Rethrow to break the connection if the sandbox became unavailable in mid-stream. A broken
    // stream is what makes E2B's SDKs check whether the sandbox is still alive.
    const bool is_cut =
        exchange_.has_answered() && (!is_stream_ || error.code() == Code::unavailable);
    if (is_cut || is_sandbox_gone(error)) throw;
    const auto [number, name] = connect_code(error);
    status = number;
    ending["error"] = {{"code", name}, {"message", envd_message(error)}};
  }
  if (is_stream_) {
    co_await begin_stream_once();
    exchange_.queue(envelope_of(kEndOfStream, to_text(ending)));
  } else if (status != 200) {
    co_await exchange_.respond(http::json_response(status, ending["error"]));
  }
}

}  // namespace space::api::e2b
