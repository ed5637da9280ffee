#include <csignal>

#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::native {
namespace {

json::value process_view(const protocol::ProcessInfo& process) {
  json::object view;
  if (process.outcome) {
    view = exit_view(*process.outcome, "exit_status");
    view.insert({{"state", "exited"}, {"ended_at", time_view_us(process.outcome->unix_time_us)}});
  }
  view.insert({{"process_id", process.process_id},
               {"pid", process.pid},
               {"command", to_json(process.argv)},
               {"cwd", process.cwd},
               {"user", process.user},
               {"tag", nullptr}});
  return view;
}

Task<> list_processes(ApiCall& call) {
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  const Pager pager = call.pager(cat("processes of ", target.sandbox));
  std::vector<protocol::ProcessInfo> found = co_await call.services.processes.list(target);
  std::erase_if(found, [&](const auto& process) { return process.process_id <= pager.position(); });
  co_await call.http.respond(
      pager.respond(found, process_view, [](const auto& process) { return process.process_id; }));
}

Task<> get_process(ApiCall& call) {
  const auto found =
      co_await call.services.processes.list(sandbox_ref_of(call), call.http.parameter("process"));
  co_await call.reply(200, process_view(found.at(0)));
}

Task<> kill_process(ApiCall& call) {
  co_await call.services.processes.signal(sandbox_ref_of(call), call.http.parameter("process"),
                                          SIGKILL);
  co_await reply_ok(call);
}

Task<> signal_process(ApiCall& call) {
  int64_t number = 0;
  try {
    const json::value body = co_await read_json(call.http);
    number = Field{body}["signal"].as<int64_t>();
  } catch (const Error& error) {
    if (error.code() != Code::wrong_shape && error.code() != Code::wrong_media_type) throw;
    throw invalid_field("signal", R"(must be sent as JSON, such as {"signal": 15})");
  }
  co_await call.services.processes.signal(sandbox_ref_of(call), call.http.parameter("process"),
                                          number);
  co_await reply_ok(call);
}

}  // namespace

json::object exit_view(const protocol::Exited& exited, const char* status_key) {
  using protocol::Cause;
  json::object view{{"exit_code", exited.exit_code}, {status_key, "exited"}, {"cause", "exit"}};
  if (exited.signal != 0)
    view = {{"exit_code", 128 + exited.signal},
            {status_key, "signaled"},
            {"cause", "signal"},
            {"signal", exited.signal}};
  if (exited.cause == Cause::out_of_memory) view["cause"] = "out_of_memory";
  if (exited.cause == Cause::timeout)
    view = {{"exit_code", 124}, {status_key, "timed_out"}, {"cause", "timeout"}};
  if (exited.cause == Cause::sandbox_stopped)
    view = {{"exit_code", 1}, {status_key, "unknown"}, {"cause", "sandbox_stopped"}};
  if (!exited.output_file_error.empty()) view["output_file_error"] = exited.output_file_error;
  return view;
}

void add_process_routes(Routes& routes) {
  routes.add("GET", "/sandboxes/{sandbox}/processes", list_processes,
             {"listProcesses", "List the processes of a sandbox's commands", "", 200,
              "Page<Process>", Tier::supported});
  routes.add(
      "GET", "/sandboxes/{sandbox}/processes/{process}", get_process,
      {"getProcess", "Get a process, and how it ended", "", 200, "Process", Tier::supported});
  routes.add("POST", "/sandboxes/{sandbox}/processes/{process}:kill", kill_process,
             {"killProcess", "Kill a process", "", 200, "Ok", Tier::supported});
  routes.add("POST", "/sandboxes/{sandbox}/processes/{process}:signal", signal_process,
             {"signalProcess", "Send a process a signal", "Signal", 200, "Ok", Tier::supported});
}

}  // namespace space::api::native
