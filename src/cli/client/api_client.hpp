#pragma once

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/signals.hpp"
#include "http/websocket.hpp"
#include "model/ids.hpp"

namespace space::cli {

// How to reach a server. Unless both `api_url` and `token` are set, empty fields are filled in from
// the contact file, in which the server in `data_dir` records its URLs and key.
struct ClientOptions {
  fs::path data_dir;
  std::string api_url;
  std::string data_plane_url;
  std::string token;
};

// A client for a server's native, admin and login APIs. Once the server has answered one request,
// later ones are retried for up to a minute while it is unavailable, so that a command survives a
// server that is starting or restarting. Each request's idempotency key makes the retries safe on
// the routes that read it, which most admin routes do not.
class ApiClient {
 public:
  static constexpr const char* kAdmin = "/admin/api/v1";
  static constexpr const char* kAuth = "/auth/v1";

  struct Request {
    std::string method;
    std::string path;  // Relative to `root`.
    json::value body;  // Null if the request has no body.
    http::Headers headers;
    std::string idempotency_key = new_uuid();
    const char* root = "/v1";
    Duration answer_timeout = 120s;
    std::string bytes;  // The body, if it is not JSON.
  };

  // A WebSocket, with the HTTP connection that carries it.
  struct Socket {
    std::unique_ptr<http::Client> connection;
    std::unique_ptr<http::WebSocket> web;
  };

  explicit ApiClient(const ClientOptions& options);
  // Makes a client that sends no token, for logging in.
  explicit ApiClient(std::string url) : url_(std::move(url)) {}

  Task<std::string> data_plane_url();

  // Returns the response's JSON body, or null if it is empty. Throws the server's error if the
  // status is 300 or more.
  Task<json::value> call(Request request);
  // Like `call`, for a path in the admin API.
  Task<json::value> admin(std::string method, std::string path, json::value body = {});
  // Like `call`, but returns the connection so that the caller can stream the response's body.
  Task<std::unique_ptr<http::Client>> open(Request request);
  // Takes back a connection from `open` whose response has been read, for the next request.
  void keep(std::unique_ptr<http::Client> connection);
  // Streams a PUT body from `source`, until that returns an empty piece. The request is not
  // retried, because the source cannot be rewound.
  Task<> upload(std::string path, std::function<Task<std::string_view>()> source);
  // Opens a WebSocket to a session. `session` is the response to the request that created it.
  Task<std::unique_ptr<Socket>> attach(const json::value& session);
  // Waits for the operation in a 202 response to end, and throws if it failed.
  Task<> wait_for_operation(json::value accepted);
  // Sends a request that starts an operation, waits for the operation, and returns its result.
  Task<json::value> run_operation(std::string method, std::string path, json::value body = {});
  // Returns the items of every page of a collection. `query` is empty, or begins with "&".
  Task<json::array> list(std::string path, std::string query = {});

 private:
  Task<json::value> wait_for_result(json::value accepted);
  Task<std::unique_ptr<http::Client>> open_once(const Request& request);
  std::unique_ptr<http::Client> take_idle();
  Task<std::unique_ptr<http::Client>> connect(const std::string& url) const;

  std::string url_;
  std::string data_plane_url_;
  std::string token_;
  bool has_answered_ = false;
  std::unique_ptr<http::Client> idle_;
  Time idle_since_;
};

// Returns a string field of a JSON object. Throws if the field is missing or is not a string.
std::string text_at(const json::value& object, std::string_view key);
// Returns `error` with the `details` of an error response or error frame from the server.
Error with_details(Error error, const json::value& reply);
// Returns "/sandboxes/<id>". Throws if `id` is not a full sandbox id.
std::string sandbox_path(std::string_view id);
// Returns "/templates/<name>".
std::string template_path(std::string_view name);
// Returns "/volumes/<name or id>".
std::string volume_path(std::string_view volume);
// Turns values of the form NAME=VALUE into a JSON object. `flag` is named in the error message.
json::object parse_assignments(const std::vector<std::string>& assignments,
                               std::string_view flag = "--env");
Task<> delete_sandbox(ApiClient& api, std::string id);

}  // namespace space::cli
