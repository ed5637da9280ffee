#include "cli/client/api_client.hpp"

#include "base/field.hpp"
#include "cli/framework/console.hpp"
#include "server/data_dir.hpp"

namespace space::cli {
namespace {

constexpr Duration kRetryTimeout = 60s;
constexpr Duration kRetryInterval = 250ms;
constexpr Duration kIoTimeout = 120s;
constexpr size_t kMaxReplyBytes = 64 * kMiB;

// Turns an HTTP error response into an Error. The login API and the warm pool routes put their text
// in the field "error", and the other routes in "message".
Error error_from(int status, std::string_view body) {
  Code code = Code::failed_precondition;
  if (status == 403) code = Code::forbidden;
  if (status == 404) code = Code::not_found;
  if (status == 503) code = Code::unavailable;
  try {
    const json::value reply = parse_json(body, "the reply");
    const bool is_login = !reply.as_object().contains("message");
    const char* advice = status == 401 && !is_login
                             ? ": check SPACE_API_TOKEN, or use `space login`; a server replaces "
                               "its own key when it restarts"
                             : "";
    return with_details(Error(code, text_at(reply, is_login ? "error" : "message"), advice), reply);
  } catch (const std::exception&) {
    return Error(code, "the server answered ", status, ' ', quote(body));
  }
}

void report_restarted_containers(const json::value& result) {
  for (const Field& container : Field{result}["restarted_containers"].items_if_any()) {
    const auto error = container["error"].optional<std::string>();
    print_diagnostic(strip_control_codes(
        cat("the container ", container["name"].as<std::string>(),
            error ? " did not start again: " + *error : " has been restarted, with its files")));
  }
}

}  // namespace

std::string text_at(const json::value& object, std::string_view key) {
  return std::string{object.at(key).as_string()};
}

Error with_details(Error error, const json::value& reply) {
  const json::value* details = reply.as_object().if_contains("details");
  if (details == nullptr || !details->is_array()) return error;
  for (const json::value& detail : details->get_array())
    error = std::move(error).with(text_at(detail, "key"), text_at(detail, "value"));
  return error;
}

std::string sandbox_path(std::string_view id) {
  return cat("/sandboxes/", SandboxId::parse(trim(id)));
}

std::string template_path(std::string_view name) {
  return "/templates/" + http::percent_encode(name);
}

std::string volume_path(std::string_view volume) {
  return "/volumes/" + http::percent_encode(volume);
}

json::object parse_assignments(const std::vector<std::string>& assignments, std::string_view flag) {
  json::object variables;
  for (const std::string& entry : assignments) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos)
      throw Error(Code::invalid_argument, flag,
                  " (or its variable or setting) takes NAME=VALUE, not ", quote(entry));
    variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

Task<> delete_sandbox(ApiClient& api, std::string id) {
  co_await api.run_operation("DELETE", sandbox_path(id));
}

ApiClient::ApiClient(const ClientOptions& options)
    : url_(options.api_url), data_plane_url_(options.data_plane_url), token_(trim(options.token)) {
  if (!url_.empty() && !token_.empty()) return;
  const server::Contact contact = server::Contact::load(options.data_dir);
  if (url_.empty()) url_ = contact.api_url;
  if (data_plane_url_.empty() && url_ == contact.api_url) data_plane_url_ = contact.data_plane_url;
  if (!token_.empty()) return;
  // The API key in the data folder must never be sent to a different server.
  if (url_ != contact.api_url)
    throw Error(Code::invalid_argument, "set SPACE_API_TOKEN to a key for ", url_,
                ", or use `space login`");
  token_ = contact.token;
}

Task<std::string> ApiClient::data_plane_url() {
  if (data_plane_url_.empty()) {
    Request request{.method = "GET", .path = "/config", .root = kAuth};
    data_plane_url_ = text_at(co_await call(std::move(request)), "data_plane_url");
  }
  co_return data_plane_url_;
}

Task<std::unique_ptr<http::Client>> ApiClient::connect(const std::string& url) const {
  std::unique_ptr<http::Client> client;
  try {
    client = co_await http::Client::connect_to(url);
  } catch (const Error& error) {
    if (error.code() != Code::unavailable) throw;
    throw Error(Code::unavailable, "no server answers at ", url, " (", error.what(),
                "): start one with `sudo space up`");
  }
  client->stream().set_read_timeout(kIoTimeout);
  client->stream().set_write_timeout(kIoTimeout);
  co_return client;
}

Task<> ApiClient::upload(std::string path, std::function<Task<std::string_view>()> source) {
  const auto client = co_await connect(url_);
  http::Request head{"PUT",
                     "/v1" + path,
                     {{"authorization", "Bearer " + token_}, {"transfer-encoding", "chunked"}}};
  co_await client->send_head(std::move(head));
  // A response that arrives before the body is complete can only be an error, so the upload stops
  // there.
  while (!client->stream().has_input()) {
    const std::string_view piece = co_await source();
    co_await http::write_chunk(client->stream(), piece);
    if (piece.empty()) break;
  }
  const http::Response answer = co_await client->reader().read_response();
  if (answer.status >= 300)
    throw error_from(answer.status, co_await client->reader().read_body(kMaxReplyBytes));
}

Task<std::unique_ptr<ApiClient::Socket>> ApiClient::attach(const json::value& session) {
  const std::string url = co_await data_plane_url();
  http::Headers headers{{"authorization", "Bearer " + text_at(session.at("attach"), "token")},
                        {"prefer", "patient, half-close"}};
  auto socket = std::make_unique<Socket>();
  socket->connection = co_await connect(url);
  const std::string target =
      cat("/v1/sessions/", SessionId::parse(text_at(session, "id")), "/attach");
  socket->web = co_await with_deadline(
      kIoTimeout, "attaching",
      http::WebSocket::open(*socket->connection, target, std::move(headers)));
  co_return socket;
}

Task<std::unique_ptr<http::Client>> ApiClient::open_once(const Request& request) {
  http::Request wire{request.method, request.root + request.path, request.headers, request.bytes};
  if (!token_.empty()) wire.headers.add("authorization", "Bearer " + token_);
  wire.headers.add("idempotency-key", request.idempotency_key);
  // "patient" lets us read slowly without being disconnected, as when our output goes to a pager.
  wire.headers.add("prefer", "patient");
  if (!request.body.is_null()) {
    wire.headers.add("content-type", "application/json");
    wire.body = to_text(request.body);
  }
  std::unique_ptr<http::Client> client = take_idle();
  if (!client) client = co_await connect(url_);
  client->stream().set_read_timeout(request.answer_timeout);
  const http::Response head = co_await client->begin(std::move(wire));
  has_answered_ = true;
  if (head.status >= 300)
    throw error_from(head.status, co_await client->reader().read_body(kMaxReplyBytes));
  co_return client;
}

Task<std::unique_ptr<http::Client>> ApiClient::open(Request request) {
  const Time give_up = now() + kRetryTimeout;
  for (;;) {
    try {
      co_return co_await open_once(request);
    } catch (const Error& error) {
      if (error.code() != Code::unavailable || now() > give_up || !has_answered_) throw;
    }
    co_await sleep_for(kRetryInterval);
  }
}

void ApiClient::keep(std::unique_ptr<http::Client> connection) {
  if (!connection->reader().at_end() || !connection->reader().keeps_alive()) return;
  idle_ = std::move(connection);
  idle_since_ = now();
}

std::unique_ptr<http::Client> ApiClient::take_idle() {
  // A proxy or a NAT may drop an idle connection without a word.
  constexpr Duration kMaxIdleTime = 30s;
  std::unique_ptr<http::Client> client = std::move(idle_);
  if (!client || now() - idle_since_ > kMaxIdleTime || !is_quiet(client->stream().fd()))
    return nullptr;
  return client;
}

Task<json::value> ApiClient::call(Request request) {
  auto client = co_await open(std::move(request));
  const std::string body = co_await client->reader().read_body(kMaxReplyBytes);
  keep(std::move(client));
  co_return body.empty() ? json::value() : parse_json(body, "the server's reply");
}

Task<json::value> ApiClient::admin(std::string method, std::string path, json::value body) {
  return call({.method = std::move(method),
               .path = std::move(path),
               .body = std::move(body),
               .root = kAdmin});
}

Task<json::array> ApiClient::list(std::string path, std::string query) {
  json::array items;
  std::string cursor;
  for (;;) {
    Request request{"GET", cat(path, "?limit=1000", query, cursor)};
    const json::value page = co_await call(std::move(request));
    for (const json::value& item : page.at("data").as_array()) items.push_back(item);
    if (page.at("next_cursor").is_null()) co_return items;
    cursor = "&cursor=" + text_at(page, "next_cursor");
  }
}

Task<json::value> ApiClient::run_operation(std::string method, std::string path, json::value body) {
  Request request{std::move(method), std::move(path), std::move(body)};
  json::value accepted = co_await call(std::move(request));
  co_return co_await wait_for_result(std::move(accepted));
}

Task<> ApiClient::wait_for_operation(json::value accepted) {
  co_await wait_for_result(std::move(accepted));
}

Task<json::value> ApiClient::wait_for_result(json::value accepted) {
  // This loop needs no timeout, because the server ends every operation by its own deadline.
  for (std::string shown;;) {
    Request request{
        "GET", "/operations/" + text_at(accepted, "operation_id"), {}, {{"prefer", "wait=2"}}};
    const json::value operation = co_await call(std::move(request));
    const std::string progress = text_at(operation, "progress_message");
    if (operation.as_object().contains("waiting_for") && std::exchange(shown, progress) != progress)
      print_diagnostic(progress);
    if (operation.at("completed_at").is_null()) continue;
    if (text_at(operation, "state") != "succeeded")
      throw Error(Code::failed_precondition, text_at(operation.at("terminal_error"), "message"));
    report_restarted_containers(operation.at("result"));
    co_return operation.at("result");
  }
}

}  // namespace space::cli
