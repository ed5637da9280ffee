#pragma once

#include "cli/options.hpp"
#include "http/client.hpp"

namespace space::cli {

// The native API, as the commands use it. A request that may be repeated safely is, for a while, so
// a command rides out a server that is warming up or restarting.
class ApiClient {
 public:
  struct Request {
    std::string method;
    std::string path;  // Under /v1.
    json::value body;  // Null for none.
    http::Headers headers;
    std::string key = new_uuid();
  };

  explicit ApiClient(const ClientOptions& options);

  // Throws the server's error, if it answers with one.
  Task<json::value> call(Request request);
  // As `call`, but leaves the body to be read.
  Task<std::unique_ptr<http::Client>> open(Request request);
  // Waits for the operation of a 202 to succeed.
  Task<> complete(json::value accepted);

 private:
  Task<std::unique_ptr<http::Client>> open_once(const Request& request);

  std::string url_;
  std::string token_;
  bool has_answered_ = false;
};

std::string text_at(const json::value& object, std::string_view key);

}  // namespace space::cli
