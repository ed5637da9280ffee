#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli::mcp {

// The sandbox of one MCP session. The server is not contacted until the first tool call. So the
// coding agent starts at once, and any problem reaches it as a tool result that it can show the
// user.
class Workspace {
 public:
  Workspace(ClientOptions client, SandboxOptions options, std::string existing);

  // Creates, starts or wakes the sandbox as needed. Call it before using `api` and `id`.
  Task<> ensure_ready();
  ApiClient& api() { return api_.value(); }
  const std::string& id() const { return id_; }
  // Returns a request for the path "/sandboxes/<id>" followed by `suffix`.
  ApiClient::Request request(std::string method, std::string_view suffix,
                             json::value body = {}) const;

  // Serialises file writes. Agents send several edits at once and each rewrites a whole file, so
  // concurrent edits would overwrite each other.
  Task<Semaphore::Permit> lock_for_write() { return writing_.acquire(); }

  // Returns and clears a notice for the agent, such as that the sandbox had to be restarted.
  // Returns "" if there is none.
  std::string take_notice() { return std::exchange(notice_, {}); }
  // Until cancelled, periodically wakes the sandbox if this session created it. The suspended
  // retention is there to clean up after a killed agent, and must not delete an idle agent's work.
  Task<> keep_alive();
  // Deletes the sandbox if this session created it.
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
