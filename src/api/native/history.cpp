// The routes of a sandbox's history of commands.
#include "api/native/routes.hpp"

namespace space::api::native {
namespace {

// Returns "state", and how the command ended if it has.
json::object outcome_view(const control::CommandRecord& record) {
  const control::CommandDetails& details = record.details;
  json::object view{{"state", "running"}, {"exit_code", nullptr}, {"cause", nullptr}};
  if (details.exit) {
    view = exit_view(*details.exit, "state");
    view["state"] = "exited";
  } else if (details.start_error) {
    view["state"] = "not_started";
  } else if (record.stored.ended_at) {
    view["state"] = "exited";
    view["cause"] = details.is_lost ? "unknown" : "sandbox_stopped";
  }
  view["error"] = to_json(details.start_error);
  return view;
}

json::value record_view(const control::CommandRecord& record) {
  const auto& [stored, details] = record;
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
  };
  json::object view = outcome_view(record);
  view.insert({{"process_id", stored.id},
               {"number", stored.number},
               {"api", details.is_e2b ? "e2b" : "native"},
               {"command", to_json(details.argv)},
               {"command_truncated", details.is_argv_cut},
               {"command_masked", details.is_argv_masked},
               {"terminal", details.has_terminal},
               {"user", text_or_null(details.user)},
               {"cwd", text_or_null(details.cwd)},
               {"env_names", to_json(details.variables)},
               {"started_at", time_view(stored.started_at)},
               {"ended_at", time_view(stored.ended_at)},
               {"output_tail", details.output},
               {"output_bytes", details.output_bytes}});
  return view;
}

Task<> list_commands(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  const Pager pager = call.pager(cat("commands of ", sandbox));
  const int64_t before = highest_first_position(pager);
  const auto found = co_await call.services.history.list(org, sandbox, before, pager.fetch_count());
  co_await call.http.respond(
      pager.respond(found, record_view, [](const auto& each) { return cat(each.stored.number); }));
}

Task<> get_command(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  const std::string& id = call.http.parameter("process");
  const auto found = co_await call.services.history.find(org, sandbox, id);
  if (!found)
    throw Error(Code::not_found, "the sandbox's history has no command ", quote(id))
        .with("reason", "process_unknown");
  co_await call.reply(200, record_view(*found));
}

}  // namespace

void add_history_routes(Routes& routes) {
  routes.add(
      "GET", "/sandboxes/{sandbox}/commands", list_commands,
      {"listCommands", "List the commands and terminals that a sandbox has run, newest first", "",
       200, "Page<CommandRecord>"});
  routes.add("GET", "/sandboxes/{sandbox}/commands/{process}", get_command,
             {"getCommand", "Get one command from the history", "", 200, "CommandRecord"});
}

}  // namespace space::api::native
