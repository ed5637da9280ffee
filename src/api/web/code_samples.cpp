#include "api/web/code_samples.hpp"

#include <algorithm>

namespace space::api::web {
namespace {

// Expands to the variable's value. If it is not set, the shell says so and sends nothing.
std::string variable(std::string_view name) {
  std::string upper{name};
  std::ranges::transform(upper, upper.begin(),
                         [](char c) { return static_cast<char>(std::toupper(c)); });
  return cat("${", upper, ":?}");
}

// Quotes a body for the shell. Each ${NAME} in it becomes a variable.
std::string quoted_body(std::string_view text) {
  std::string word = "'";
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("${")) {
      const size_t close = text.find('}', at);
      word += cat("'\"", variable(text.substr(at + 2, close - at - 2)), "\"'");
      at = close;
    } else {
      word += text[at] == '\'' ? R"('\'')" : text.substr(at, 1);
    }
  }
  return word + "'";
}

class CurlCommand {
 public:
  CurlCommand(const CatalogueEntry& entry, std::string_view path, const json::value& components)
      : components_(components) {
    const bool is_data_plane = entry.auth == AuthMethod::attachment;
    url_ = cat(is_data_plane ? "$SPACE_DATA_PLANE_URL" : "$SPACE_API_URL", path);
    if (entry.method != "GET" && entry.method != "*") method_ = cat("-X ", entry.method, ' ');
    if (is_data_plane) add_header("Authorization: Bearer " + variable("session_token"));
    if (entry.auth == AuthMethod::account)
      add_header("Authorization: Bearer " +
                 (entry.surface == Surface::auth ? variable("login_token") : "$SPACE_API_TOKEN"));
  }

  void add_parameter(const json::value& reference) {
    const json::object& parameter = resolve(reference);
    const std::string_view name = parameter.at("name").as_string();
    const json::value* example = parameter.if_contains("example");
    if (parameter.at("in") == "path") {
      url_.replace(url_.find(cat('{', name, '}')), name.size() + 2, variable(name));
    } else if (name == "Idempotency-Key") {
      add_header("Idempotency-Key: $(openssl rand -hex 16)");
    } else if (example != nullptr && parameter.at("in") == "header") {
      add_header(cat(name, ": ", example->as_string()));
    } else if (example != nullptr) {
      url_ += cat(url_.find('=') == std::string::npos ? '?' : '&', name, '=', example->as_string());
    }
  }

  void add_body(const json::object& content) {
    const auto& [type, media] = *content.begin();
    add_header(cat("Content-Type: ", type));
    if (type != "application/json") {
      options_.push_back(cat("--data-binary \"@", variable("file"), '"'));
      return;
    }
    const json::value& example = resolve(media.at("schema")).at("examples").at(0);
    options_.push_back("-d " + quoted_body(to_text(example)));
  }

  void expect(const RouteDoc& doc) {
    if (doc.status == 101) {
      for (const char* header :
           {"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: $(openssl rand -base64 16)"})
        add_header(header);
      options_.emplace_back("--http1.1 -N -o -");
    } else if (doc.outputs.starts_with("Events<") || doc.outputs.starts_with("Command ")) {
      add_header("Accept: text/event-stream");
      options_.emplace_back("-N");
    } else if (doc.outputs.starts_with("application/")) {
      options_.emplace_back("-o download");
    }
  }

  std::string text() const {
    std::string command = cat("curl -sS ", method_, '"', url_, '"');
    for (const std::string& option : options_) command += " \\\n  " + option;
    return command;
  }

 private:
  void add_header(std::string_view header) { options_.push_back(cat("-H \"", header, '"')); }

  const json::object& resolve(const json::value& reference) const {
    const auto steps = split(reference.at("$ref").as_string(), '/');
    return components_.at(steps.at(2)).at(steps.at(3)).as_object();
  }

  const json::value& components_;
  std::string method_;
  std::string url_;
  std::vector<std::string> options_;
};

}  // namespace

std::string curl_sample(const CatalogueEntry& entry, std::string_view path,
                        const json::object& operation, const json::value& components) {
  CurlCommand command{entry, path, components};
  for (const json::value& parameter : operation.at("parameters").as_array())
    command.add_parameter(parameter);
  if (const json::value* body = operation.if_contains("requestBody"))
    command.add_body(body->at("content").as_object());
  command.expect(entry.doc);
  return command.text();
}

}  // namespace space::api::web
