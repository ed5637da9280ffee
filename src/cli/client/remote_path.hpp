#pragma once

#include "cli/client/lookup.hpp"

namespace space::cli {

// A path in a sandbox, and the user whose access rights apply to it.
struct RemotePath {
  // The sandbox's path in the API: "/sandboxes/<id>".
  std::string sandbox;
  std::string path;
  std::string user;

  // Returns whether `text` has the form SANDBOX:PATH. As with scp, a slash before the first colon
  // makes the path local.
  static bool is_remote(std::string_view text) { return text.find(':') < text.find('/'); }

  static Task<RemotePath> find(ApiClient& api, std::string text, std::string user) {
    const size_t colon = text.find(':');
    const std::string id = co_await find_sandbox(api, text.substr(0, colon));
    co_return RemotePath{sandbox_path(id), text.substr(colon + 1), std::move(user)};
  }

  std::string route(std::string_view kind) const {
    return cat(sandbox, "/files/", kind, "?path=", http::percent_encode(path),
               "&user=", http::percent_encode(user));
  }

  Task<json::value> stat(ApiClient& api) const {
    return api.call({"POST", sandbox + "/files:stat",
                     json::object{{"path", path}, {"user", user}, {"follow_symlink", true}}});
  }
};

}  // namespace space::cli
