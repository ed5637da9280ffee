#include "cli/mcp/workspace.hpp"

#include "base/log.hpp"
#include "cli/client/lookup.hpp"

namespace space::cli::mcp {

constexpr int64_t kMaxForks = 8;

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
  if (id_.empty() && is_fork()) throw Error(Code::not_found, "the fork has been deleted");
  if (id_.empty()) co_await create();
}

Task<> Workspace::create() {
  json::object body = co_await sandbox_body(api(), options_);
  json::value accepted;
  // `finally` shields the request from cancellation, which could otherwise leave a sandbox whose id
  // we never learn.
  co_await finally(yield(), send_create(std::move(body), accepted));
  co_await on_failure(api().wait_for_operation(accepted), delete_if_own());
}

Task<> Workspace::send_create(json::object body, json::value& accepted) {
  ApiClient::Request creation{"POST", "/sandboxes", std::move(body)};
  accepted = co_await api().call(std::move(creation));
  id_ = text_at(accepted, "sandbox_id");
}

Task<std::string> Workspace::fork() {
  const Semaphore::Permit permit = co_await main_->forking_.acquire();
  if (std::ranges::count_if(main_->forks_,
                            [](const Workspace& each) { return !each.id_.empty(); }) >= kMaxForks)
    throw Error(Code::failed_precondition, "there are ", kMaxForks, " forks already: delete one");
  std::string id;
  co_await finally(yield(), send_fork(id));  // It is shielded for the same reason as a create.
  co_return id;
}

Task<> Workspace::send_fork(std::string& id) {
  const json::object body{{"count", 1}};
  const json::value result =
      co_await api().run_operation("POST", sandbox_path(id_) + ":fork", body);
  const json::value& child = result.at("results").at(0);
  Workspace& copy = main_->forks_.emplace_back(client_, options_, "");
  copy.main_ = main_;
  copy.api_.emplace(client_);
  copy.id_ = id = text_at(child, "sandbox_id");
  if (child.at("error").is_null()) co_return;
  co_await copy.close();
  throw Error(Code::failed_precondition, "the fork did not start: ", to_text(child.at("error")));
}

Workspace& Workspace::select(const std::string& id) {
  if (id.empty() || id == id_) return *this;
  const auto found = std::ranges::find(forks_, id, &Workspace::id_);
  if (found == forks_.end()) throw Error(Code::not_found, "this session has no fork ", quote(id));
  return *found;
}

Task<> Workspace::ensure_running() {
  std::string state;
  try {
    state = text_at(co_await api().call(request("GET", "")), "state");
  } catch (const Error& error) {
    if (error.code() != Code::not_found || !existing_.empty()) throw;
    if (!is_fork())
      notice_ = "The sandbox had been deleted. This is a new one, without its files.\n\n";
    id_.clear();
    co_return;
  }
  if (state == "stopped" || state == "failed") {
    co_await api().run_operation("POST", sandbox_path(id_) + ":start");
    main_->notice_ =
        cat("The sandbox had ", state,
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
    co_await wake_if_suspended();
    for (Workspace& copy : forks_) co_await copy.wake_if_suspended();
  }
}

Task<> Workspace::wake_if_suspended() {
  const Semaphore::Permit permit = co_await preparing_.acquire();
  if (id_.empty() || !existing_.empty()) co_return;
  try {
    const json::value sandbox = co_await api().call(request("GET", ""));
    if (text_at(sandbox, "state") == "suspended") co_await ensure_running();
  } catch (const Error& error) {
    log::warn("cannot wake the sandbox to keep it: ", error.what());
  }
}

Task<> Workspace::close() {
  Task<> deleting = delete_if_own();
  for (Workspace& copy : forks_) deleting = both(std::move(deleting), copy.delete_if_own());
  co_await std::move(deleting);
}

Task<> Workspace::delete_if_own() {
  if (id_.empty() || !existing_.empty()) co_return;
  try {
    co_await delete_sandbox(api(), id_);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
  id_.clear();
}

}  // namespace space::cli::mcp
