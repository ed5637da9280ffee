#pragma once

#include <list>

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

  // Forks the sandbox, and returns the fork's id. The fork goes when the session ends.
  Task<std::string> fork();
  bool is_fork() const { return main_ != this; }
  // Returns the workspace of the fork with that id, or this one for "". It lasts as long as this.
  Workspace& select(const std::string& id);

  // Returns and clears a notice for the agent, such as that the sandbox had to be restarted.
  // Returns "" if there is none.
  std::string take_notice() { return std::exchange(notice_, {}); }
  // Until cancelled, periodically wakes the sandbox and forks that this session created. The
  // suspended retention is there to clean up after a killed agent, and must not delete an idle
  // agent's work.
  Task<> keep_alive();
  // Deletes the sandbox if this session created it, and the forks.
  Task<> close();

 private:
  Task<> create();
  Task<> send_create(json::object body, json::value& accepted);
  Task<> send_fork(std::string& id);
  Task<> ensure_running();
  Task<> wake_if_suspended();
  Task<> delete_if_own();

  ClientOptions client_;
  SandboxOptions options_;
  std::string existing_;
  std::optional<ApiClient> api_;
  std::string id_;
  std::string notice_;
  Semaphore preparing_{1};
  Semaphore writing_{1};
  // The main workspace holds all forks, those of forks too. A deleted one stays, with no id,
  // because a call may still be using it.
  Workspace* main_ = this;
  std::list<Workspace> forks_;
  Semaphore forking_{1};
};

}  // namespace space::cli::mcp
