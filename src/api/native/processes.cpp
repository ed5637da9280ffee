#include <csignal>

#include "api/native/process_stream.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"
#include "http/sse.hpp"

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
               {"terminal", process.has_terminal},
               {"tag", nullptr}});
  return view;
}

Task<> list_processes(ApiCall& call) {
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  const Pager pager = call.pager(cat("processes of ", target.sandbox));
  Task<std::vector<protocol::ProcessInfo>> listing =
      query_flag(call.http, "all", false) ? call.services.processes.list_with_apps(target)
                                          : call.services.processes.list(target);
  std::vector<protocol::ProcessInfo> found = co_await std::move(listing);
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

Task<> send_process_input(ApiCall& call) {
  constexpr size_t kMaxInputBytes = 4 * kMiB;
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  dataplane::Processes::Input input{.closes = query_flag(call.http, "close", false)};
  if (call.http.header("idempotency-key")) input.key = idempotency_key(call.http, {}).key;
  const std::string bytes = co_await call.http.read_body(kMaxInputBytes);
  input.bytes = bytes;
  try {
    co_await call.http.while_connected(
        call.services.processes.send_input(target, call.http.parameter("process"), input));
  } catch (const Error& error) {
    if (error.system_errno() == EBADF) throw Error{error}.with("reason", "input_closed");
    throw;
  }
  co_await reply_ok(call);
}

Task<> resize_process(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const TerminalSize size{Field{body}["cols"].as<int64_t>(), Field{body}["rows"].as<int64_t>()};
  co_await call.services.processes.resize(sandbox_ref_of(call), call.http.parameter("process"),
                                          size);
  co_await reply_ok(call);
}

Error unknown_process_error(const std::string& id) {
  return Error(Code::not_found, "process ", quote(id),
               " is unknown: it has not been started in this sandbox")
      .with("reason", "process_unknown");
}

// Sets the part of the output that the request asks for.
Task<> choose_output(ApiCall& call, ProcessStream& stream, bool is_pending) {
  const auto offset = parse_number<int64_t>(call.http.query("offset").value_or("0"));
  if (!offset) throw invalid_field("offset", "must be a whole number of bytes");
  check_range("offset", *offset, -EventId::kMaxOffset, EventId::kMaxOffset);
  const std::optional<int64_t> last_id = last_event_id(call.http);
  const bool follows = query_flag(call.http, "follow", true);
  dataplane::Processes::Extent extent;
  if (!is_pending && (!follows || (*offset < 0 && !last_id)))
    extent = co_await call.services.processes.extent_of(sandbox_ref_of(call),
                                                        call.http.parameter("process"));
  if (!follows && !extent.has_ended) stream.stop_at(extent.end);
  stream.start_at(*offset >= 0 ? *offset : extent.end - std::min<uint64_t>(extent.end, -*offset));
  if (last_id) stream.resume_after(*last_id);
}

Task<> stream_process_events(ApiCall& call) {
  const Services& services = call.services;
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  const std::string id = call.http.parameter("process");
  check_text("process_id", id, 128);
  const Sandbox sandbox = co_await services.sandboxes.get(target.org, target.sandbox);
  // A HEAD request must not start the process.
  if (call.http.request.method == "HEAD") co_return co_await http::begin_events(call.http);
  const auto pending = co_await services.sessions.find_pending(target.org, target.sandbox, id);
  ProcessStream stream{services, target, id};
  stream.outlast_sleep();
  co_await choose_output(call, stream, pending.has_value());
  const bool may_wake = query_flag(call.http, "wake", true);
  if (may_wake || pending || sandbox.seems_running()) {
    Task<> attaching = pending ? stream.attach(*pending, store::Sync::now) : stream.attach();
    co_await std::move(attaching);
  } else if (sandbox.state == SandboxState::stopped || sandbox.state == SandboxState::failed) {
    if (!co_await services.history.find(target.org, target.sandbox, id))
      throw unknown_process_error(id);
  }
  co_await http::begin_events(call.http, 200, http::Flush::with_body);
  SseFrameWriter frames{call.http};
  co_await call.http.while_connected(stream.send_all(
      frames, services, id, services.sessions.until_revoked(target.sandbox, call.caller.issuer)));
}

// Runs a handler. If the guest does not know the process, says whether it ever ran.
Task<> explain_missing_process(const Routes::Handler& handler, ApiCall& call) {
  try {
    co_return co_await handler(call);
  } catch (const Error& error) {
    if (error.system_errno() != ESRCH || call.http.has_answered()) throw;
  }
  const auto [org, sandbox] = sandbox_ref_of(call);
  const std::string& id = call.http.parameter("process");
  const auto record = co_await call.services.history.find(org, sandbox, id);
  if (record && !record->details.start_error)
    throw Error(Code::not_found, "process ", id,
                " has expired: it ran, but the sandbox no longer keeps its output. The history has "
                "its outcome")
        .with("reason", "process_expired");
  throw unknown_process_error(id);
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
             {"listProcesses", "List the processes of a sandbox's commands", "all", 200,
              "Page<Process>", Tier::supported});
  const auto add = [&](const char* method, const char* ending, Routes::Handler handler,
                       RouteDoc doc) {
    routes.add(method, cat("/sandboxes/{sandbox}/processes/{process}", ending),
               std::bind_front(explain_missing_process, std::move(handler)), std::move(doc));
  };
  add("GET", "", get_process,
      {"getProcess", "Get a process, and how it ended", "", 200, "Process", Tier::supported});
  add("POST", ":kill", kill_process,
      {"killProcess", "Kill a process", "", 200, "Ok", Tier::supported});
  add("POST", ":signal", signal_process,
      {"signalProcess", "Send a process a signal", "Signal", 200, "Ok", Tier::supported});
  add("POST", ":resize", resize_process,
      {"resizeProcess", "Resize a process's terminal", "TerminalSize", 200, "Ok"});
  add("POST", "/input", send_process_input,
      {"sendProcessInput", "Write to a process's standard input or terminal",
       "optional-Idempotency-Key close application/octet-stream?", 200, "Ok"});
  add("GET", "/events", stream_process_events,
      {"streamProcessEvents",
       "Stream a process's output and its exit, and start it if it is pending",
       "output-offset follow wake Last-Event-ID", 200, "Events<Frame>"});
}

}  // namespace space::api::native
