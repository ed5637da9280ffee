#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli::mcp {

// The sandbox of one MCP session. Nothing is asked of the server until a tool needs it, so that an
// agent starts at once, and hears of any problem in words that it can pass on.
class Workspace {
 public:
  Workspace(ClientOptions client, SandboxOptions options, std::string existing);

  // Makes or wakes the sandbox if need be. Afterwards `api` and `id` can be used.
  Task<> ensure_ready();
  ApiClient& api() { return api_.value(); }
  const std::string& id() const { return id_; }
  // A request under the sandbox's own path.
  ApiClient::Request request(std::string method, std::string_view suffix,
                             json::value body = {}) const;

  // Agents send several edits at once, and each rewrites its whole file.
  Task<Semaphore::Permit> lock_for_write() { return writing_.acquire(); }

  // What has happened to the sandbox behind the agent's back, said once.
  std::string take_notice() { return std::exchange(notice_, {}); }
  // Until cancelled, wakes a sandbox that was made here now and then. Its retention is meant for an
  // agent that has been killed, and must not delete the work of one that is only idle.
  Task<> keep_alive();
  // Deletes the sandbox, if it was made here.
  Task<> close();

 private:
  Task<> create();
  Task<> send_create(json::object body, json::value& accepted);
  Task<> ensure_running();

  ClientOptions client_;
  SandboxOptions options_;
  std::string existing_;
  std::optional<ApiClient> api_;
  std::string id_;
  std::string notice_;
  Semaphore preparing_{1};
  Semaphore writing_{1};
};

}  // namespace space::cli::mcp
