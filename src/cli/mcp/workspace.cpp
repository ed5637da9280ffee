#include "cli/mcp/workspace.hpp"

#include "base/log.hpp"
#include "cli/client/lookup.hpp"

namespace space::cli::mcp {

Workspace::Workspace(ClientOptions client, SandboxOptions options, std::string existing)
    : client_(std::move(client)), options_(std::move(options)), existing_(std::move(existing)) {
  // If this process is killed, it cannot delete its sandbox. These settings make the server suspend
  // an idle sandbox, and later delete it.
  if (options_.idle_timeout.empty()) options_.idle_timeout = "30m";
  options_.idle_action = "suspend";
  if (options_.suspended_retention.empty()) options_.suspended_retention = "1d";
  options_.metadata.emplace_back("made_by=mcp");
}

Task<> Workspace::ensure_ready() {
  const Semaphore::Permit permit = co_await preparing_.acquire();
  if (!api_) api_.emplace(client_);
  if (id_.empty() && !existing_.empty()) id_ = co_await find_sandbox(api(), existing_);
  if (!id_.empty()) co_await ensure_running();
  if (id_.empty()) co_await create();
}

Task<> Workspace::create() {
  json::object body = co_await sandbox_body(api(), options_);
  json::value accepted;
  // `finally` shields the request from cancellation, which could otherwise leave a sandbox whose id
  // we never learn.
  co_await finally(yield(), send_create(std::move(body), accepted));
  co_await on_failure(api().wait_for_operation(accepted), close());
}

Task<> Workspace::send_create(json::object body, json::value& accepted) {
  ApiClient::Request creation{"POST", "/sandboxes", std::move(body)};
  accepted = co_await api().call(std::move(creation));
  id_ = text_at(accepted, "sandbox_id");
}

Task<> Workspace::ensure_running() {
  std::string state;
  try {
    state = text_at(co_await api().call(request("GET", "")), "state");
  } catch (const Error& error) {
    if (error.code() != Code::not_found || !existing_.empty()) throw;
    notice_ = "The sandbox had been deleted. This is a new one, without its files.\n\n";
    id_.clear();
    co_return;
  }
  if (state == "stopped" || state == "failed") {
    co_await api().run_operation("POST", sandbox_path(id_) + ":start");
    notice_ = cat("The sandbox had ", state,
                  ". It has been started again: its files are there, but not its processes.\n\n");
  } else if (state != "running") {
    co_await api().run_operation("POST", sandbox_path(id_) + ":wake");
  }
}

ApiClient::Request Workspace::request(std::string method, std::string_view suffix,
                                      json::value body) const {
  return {std::move(method), cat(sandbox_path(id_), suffix), std::move(body)};
}

Task<> Workspace::keep_alive() {
  // An invalid retention needs no error here. It makes the create fail, and the agent sees that
  // error.
  const Duration retention = parse_duration(options_.suspended_retention).value_or(24h);
  for (;;) {
    // Check four times in each retention period, so that one failed attempt does not lose the
    // sandbox.
    co_await sleep_for(std::max<Duration>(retention / 4, 1s));
    const Semaphore::Permit permit = co_await preparing_.acquire();
    if (id_.empty() || !existing_.empty()) continue;
    try {
      const json::value sandbox = co_await api().call(request("GET", ""));
      if (text_at(sandbox, "state") == "suspended") co_await ensure_running();
    } catch (const Error& error) {
      log::warn("cannot wake the sandbox to keep it: ", error.what());
    }
  }
}

Task<> Workspace::close() {
  if (id_.empty() || !existing_.empty()) co_return;
  try {
    co_await delete_sandbox(api(), std::exchange(id_, {}));
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
}

}  // namespace space::cli::mcp
