#pragma once

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/signals.hpp"
#include "http/websocket.hpp"
#include "model/ids.hpp"

namespace space::cli {

// How to reach a server. What is empty comes from the data folder.
struct ClientOptions {
  fs::path data_dir;
  std::string api_url;
  std::string data_plane_url;
  std::string token;
};

// The native API, as the commands use it. A request that may be repeated safely is, for a while, so
// a command rides out a server that is warming up or restarting.
class ApiClient {
 public:
  static constexpr const char* kAdmin = "/admin/api/v1";
  static constexpr const char* kAuth = "/auth/v1";

  struct Request {
    std::string method;
    std::string path;  // Under `root`.
    json::value body;  // Null for none.
    http::Headers headers;
    std::string idempotency_key = new_uuid();
    const char* root = "/v1";
  };

  struct Socket {
    std::unique_ptr<http::Client> connection;
    std::unique_ptr<http::WebSocket> web;
  };

  explicit ApiClient(const ClientOptions& options);
  // With no credential, in order to log in.
  explicit ApiClient(std::string url) : url_(std::move(url)) {}

  Task<std::string> data_plane_url();

  // Throws the server's error, if it answers with one. An answer with no body is null.
  Task<json::value> call(Request request);
  Task<json::value> admin(std::string method, std::string path, json::value body = {});
  // As `call`, but leaves the body to be read.
  Task<std::unique_ptr<http::Client>> open(Request request);
  // Sends a body of any size. It is not repeated, since its source cannot be.
  Task<> upload(std::string path, std::function<Task<std::string_view>()> source);
  // A WebSocket to the session in a create's answer.
  Task<std::unique_ptr<Socket>> attach(const json::value& session, std::string last_event_id = {});
  // Waits for the operation of a 202 to succeed.
  Task<> wait_for_operation(json::value accepted);
  // Both in one. Returns the operation's result.
  Task<json::value> run_operation(std::string method, std::string path, json::value body = {});
  // Every page of a collection. `query` is empty, or begins with "&".
  Task<json::array> list(std::string path, std::string query = {});

 private:
  Task<json::value> wait_for_result(json::value accepted);
  Task<std::unique_ptr<http::Client>> open_once(const Request& request);

  Task<std::unique_ptr<http::Client>> connect(const std::string& url) const;

  std::string url_;
  std::string data_plane_url_;
  std::string token_;
  bool has_answered_ = false;
};

std::string text_at(const json::value& object, std::string_view idempotency_key);
// Returns `error` with the `details` of an error response or error frame from the server.
Error with_details(Error error, const json::value& reply);
// "/sandboxes/<id>"
std::string sandbox_path(std::string_view id);
// Returns "/templates/<name>".
std::string template_path(std::string_view name);
// Returns "/volumes/<name or id>".
std::string volume_path(std::string_view volume);
// From flags of the form NAME=VALUE.
json::object parse_assignments(const std::vector<std::string>& assignments,
                               std::string_view flag = "--env");
Task<> delete_sandbox(ApiClient& api, std::string id);

}  // namespace space::cli
