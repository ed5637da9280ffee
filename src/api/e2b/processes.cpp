#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "api/e2b/envd.hpp"
#include "api/request.hpp"
#include "base/crypto.hpp"

namespace space::api::e2b {

namespace {

using protocol::ProcessInfo;

json::value event_of(const char* kind, json::object fields) {
  return json::object{{"event", json::object{{kind, std::move(fields)}}}};
}

// Returns the length of an incomplete UTF-8 character at the end of `text`, or 0 if there is none.
size_t unfinished_bytes(std::string_view text) {
  for (size_t back = 1; back <= std::min<size_t>(text.size(), 3); ++back) {
    const int ones = std::countl_one(static_cast<uint8_t>(text[text.size() - back]));
    if (ones != 1) return ones <= 4 && std::cmp_greater(ones, back) ? back : 0;
  }
  return 0;
}

enum class PartialCharacter : uint8_t { hold_back, send };

// Sends the bytes in `pending` as output events, and removes them from `pending`. One of E2B's SDKs
// decodes each event as UTF-8 on its own, so an incomplete character is normally held back until
// the rest of it arrives.
Task<> send_output_chunks(ConnectRpc& rpc, const char* source, std::string& pending,
                          PartialCharacter partial) {
  constexpr size_t kMaxPieceBytes = 32 * kKiB;
  std::string_view rest = pending;
  for (;;) {
    std::string_view piece = rest.substr(0, kMaxPieceBytes);
    if (partial == PartialCharacter::hold_back) piece.remove_suffix(unfinished_bytes(piece));
    if (piece.empty()) break;
    std::string encoded;
    append_base64(encoded, piece);
    json::object data{{source, encoded}};
    co_await rpc.send(event_of("data", std::move(data)));
    rest.remove_prefix(piece.size());
  }
  pending.erase(0, pending.size() - rest.size());
}

json::object end_view(const protocol::Exited& exit) {
  const bool has_exited = exit.signal == 0;
  const char* description = ::sigdescr_np(exit.signal);
  std::string status =
      has_exited
          ? cat("exit status ", int{exit.exit_code})
          : "signal: " + to_lower(description == nullptr ? cat(int{exit.signal}) : description);
  if (exit.cause == protocol::Cause::out_of_memory) status += " (out of memory)";
  json::object view{{"exitCode", has_exited ? int{exit.exit_code} : -1},
                    {"exited", has_exited},
                    {"status", status}};
  if (!has_exited || exit.exit_code != 0) view["error"] = status;
  return view;
}

Task<> relay_events(ConnectRpc& rpc, dataplane::ProcessAttachment& process, bool has_terminal) {
  const std::array<const char*, 2> sources{has_terminal ? "pty" : "stdout", "stderr"};
  for (std::array<std::string, 2> pending;;) {
    const dataplane::ProcessAttachment::Event event = co_await process.next();
    if (const auto* output = std::get_if<protocol::Output>(&event)) {
      const size_t index = output->source == protocol::Source::out ? 0 : 1;
      pending.at(index) += output->data;
      co_await send_output_chunks(rpc, sources.at(index), pending.at(index),
                                  PartialCharacter::hold_back);
      continue;
    }
    for (const size_t index : {0, 1})
      co_await send_output_chunks(rpc, sources.at(index), pending.at(index),
                                  PartialCharacter::send);
    const auto* exit = std::get_if<protocol::Exited>(&event);
    if (exit == nullptr) continue;
    if (exit->cause == protocol::Cause::sandbox_stopped)
      throw Error(Code::unavailable, "the sandbox has stopped");
    if (exit->cause == protocol::Cause::timeout)
      throw Error(Code::deadline, "the command ran past its timeout");
    co_return co_await rpc.send_last(event_of("end", end_view(*exit)));
  }
}

Task<> follow_process(ConnectRpc& rpc, protocol::Attach request, bool has_terminal) {
  const Use use = request.spec ? Use::command : Use::access;
  dataplane::ProcessAttachment process =
      co_await rpc.services.processes.attach(rpc.target, std::move(request), use);
  json::object start{{"pid", process.start().pid}};
  co_await rpc.send(event_of("start", std::move(start)));
  co_await rpc.stream(relay_events(rpc, process, has_terminal), event_of("keepalive", {}));
}

TerminalSize size_of(const Field& pty) {
  return {pty["size"]["cols"].value_or<int64_t>(80), pty["size"]["rows"].value_or<int64_t>(24)};
}

// Returns the environment variables to show in a process listing. The guest stores them for each
// command, so their total size is capped, and variables that do not fit are left out.
json::object listed_variables(const Environment& env) {
  json::object listed;
  size_t room = 128 * kKiB;
  for (const auto& [name, value] : env) {
    const size_t bytes = to_text(json::object{{name, value}}).size();
    if (bytes > room) continue;
    room -= bytes;
    listed[name] = value;
  }
  return listed;
}

// Returns the id for a command that is to start. Requests with the same Idempotency-Key get the
// same id, and the guest attaches to a process that it already has instead of starting another.
Task<std::string> process_id_for(ConnectRpc& rpc, const json::value& body) {
  if (!rpc.exchange().header("idempotency-key")) co_return SessionId::generate().str();
  const json::value request =
      control::keyed_request(rpc.services.sealer, json::array{rpc.user, body});
  const std::string uuid = co_await rpc.services.sandboxes.bind(
      rpc.target.org, idempotency_key(rpc.exchange(), cat("e2b Start ", rpc.target.sandbox)),
      rpc.target.sandbox, request);
  co_return cat(SessionTag::kPrefix, uuid);
}

Task<> start_process(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const Field request{body};
  const Field config = request["process"];
  CommandSpec command{.argv = config["args"].value_or(std::vector<std::string>{}),
                      .env = config["envs"].value_or(Environment{}),
                      .timeout = rpc.timeout,
                      .open_input = request["stdin"].value_or(true)};
  command.argv.insert(command.argv.begin(), config["cmd"].as<std::string>());
  if (const protocol::UserPath folder = rpc.place(config["cwd"]); !folder.path.empty())
    command.cwd = folder.path;
  if (!rpc.user.empty()) command.user = rpc.user;
  if (request["pty"]) command.terminal = size_of(request["pty"]);
  validate(command);
  const std::string id = co_await process_id_for(rpc, body);
  protocol::Attach attach{id, dataplane::to_process_spec(command)};
  attach.spec->waits_for_output = true;
  attach.spec->cwd_is_from_home = true;
  // The note stores, in the guest, the fields of a process listing that the guest does not track.
  attach.spec->note =
      to_text(json::object{{"tag", request["tag"].value_or(std::string{}).substr(0, 256)},
                           {"envs", listed_variables(command.env)},
                           {"cwd", to_json(config["cwd"].optional<std::string>())}});
  std::string cause;
  bool is_missing = false;
  try {
    co_return co_await follow_process(rpc, std::move(attach), command.terminal.has_value());
  } catch (const Error& error) {
    const int number = error.system_errno();
    if (number != ENOENT && number != ENOTDIR && number != EACCES && number != ENOEXEC) throw;
    is_missing = number == ENOENT;
    cause = envd_message(error);
  }
  // What is missing may be the folder or the program.
  if (is_missing && command.cwd) {
    const auto folder = co_await stat_if_exists(rpc.services, rpc.target, rpc.place(config["cwd"]));
    if (!folder) throw Error(Code::invalid_argument, "cwd '", *command.cwd, "' does not exist");
  }
  throw Error(Code::invalid_argument, "error starting process: ", cause);
}

// Returns the processes that were started through the E2B API, which are those with a note. A
// process that has ended is included if it ended less than `grace` ago.
Task<std::vector<ProcessInfo>> e2b_processes(ConnectRpc& rpc, Duration grace) {
  std::vector<ProcessInfo> found = co_await rpc.services.processes.list_all(rpc.target);
  std::erase_if(found, [&](const ProcessInfo& process) {
    return process.note.empty() || process.argv.empty() ||
           (process.outcome &&
            (grace == 0s || Time{Duration{process.outcome->unix_time_us}} < now() - grace));
  });
  co_return found;
}

Task<ProcessInfo> find_process(ConnectRpc& rpc, Field selector, Duration grace = {}) {
  const std::vector<ProcessInfo> found = co_await e2b_processes(rpc, grace);
  const auto pid = selector["pid"].optional<int64_t>();
  const std::string tag = pid ? "" : selector["tag"].as<std::string>();
  for (auto process = found.rbegin(); process != found.rend(); ++process) {
    if (pid ? pid == process->pid
            : parse_json(process->note, "the sandbox's answer").at("tag") == to_json(tag))
      co_return *process;
  }
  throw Error(Code::not_found, "process with ",
              pid ? cat("pid ", *pid) : cat("tag ", tag.substr(0, 256)), " not found")
      .with_errno(ESRCH);
}

Task<> connect_process(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const ProcessInfo process = co_await find_process(rpc, Field{body}["process"], 30s);
  protocol::Attach attach{.process_id = process.process_id, .from_now = true};
  co_await follow_process(rpc, std::move(attach), process.has_terminal);
}

Task<> list_running(ConnectRpc& rpc) {
  co_await rpc.request();
  json::array processes;
  for (const ProcessInfo& process : co_await e2b_processes(rpc, {})) {
    const json::value note = parse_json(process.note, "the sandbox's answer");
    json::object config{{"cmd", process.argv[0]},
                        {"args", to_json(std::span{process.argv}.subspan(1))},
                        {"envs", note.at("envs")}};
    if (note.at("cwd").is_string()) config["cwd"] = note.at("cwd");
    json::object& view =
        processes.emplace_back(json::object{{"pid", process.pid}, {"config", std::move(config)}})
            .as_object();
    if (note.at("tag") != "") view["tag"] = note.at("tag");
  }
  json::object answer{{"processes", std::move(processes)}};
  co_await rpc.send(std::move(answer));
}

std::string input_for(const ProcessInfo& process, const Field& input) {
  const Field bytes = input[process.has_terminal ? "pty" : "stdin"];
  if (!bytes)
    throw Error(Code::failed_precondition, process.has_terminal
                                               ? "tty assigned to process: write to its pty"
                                               : "tty not assigned to process: write to its stdin")
        .with_errno(EBADF);
  return bytes.bytes();
}

Task<> send_input(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const ProcessInfo process = co_await find_process(rpc, Field{body}["process"]);
  const std::string bytes = input_for(process, Field{body}["input"]);
  const Phrases phrases{{EBADF, "stdin not enabled or closed"}};
  const dataplane::Processes::Input input{bytes};
  co_await with_phrases(rpc.services.processes.send_input(rpc.target, process.process_id, input),
                        phrases);
  co_await rpc.send(json::object{});
}

Task<> stream_input(ConnectRpc& rpc) {
  const json::value first = (co_await rpc.receive()).value_or(json::object{});
  const ProcessInfo process = co_await find_process(rpc, Field{first}["start"]["process"]);
  dataplane::StdinWriter input =
      co_await rpc.services.processes.open_input(rpc.target, process.process_id);
  while (const std::optional<json::value> message = co_await rpc.receive()) {
    const Field data = Field{*message}["data"];
    const std::string bytes = data ? input_for(process, data["input"]) : "";
    co_await input.write(bytes);
  }
  co_await rpc.send(json::object{});
}

Task<> close_input(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const ProcessInfo process = co_await find_process(rpc, Field{body}["process"]);
  if (process.has_terminal)
    throw Error(Code::failed_precondition, "cannot close stdin for PTY process: send it Ctrl-D")
        .with_errno(EBADF);
  dataplane::StdinWriter input =
      co_await rpc.services.processes.open_input(rpc.target, process.process_id);
  co_await input.end();
  co_await rpc.send(json::object{});
}

Task<> send_signal(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const json::value name = Field{body}["signal"].as<json::value>();
  const int number = name == "SIGNAL_SIGKILL" || name == SIGKILL   ? SIGKILL
                     : name == "SIGNAL_SIGTERM" || name == SIGTERM ? SIGTERM
                                                                   : 0;
  if (number == 0)
    throw Error(Code::invalid_argument, "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM")
        .with_errno(ENOSYS);
  const ProcessInfo process = co_await find_process(rpc, Field{body}["process"]);
  protocol::Control control{process.process_id, protocol::Action::signal_leader, number};
  co_await rpc.services.processes.control(rpc.target, std::move(control));
  co_await rpc.send(json::object{});
}

Task<> resize_terminal(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const ProcessInfo process = co_await find_process(rpc, Field{body}["process"]);
  if (!process.has_terminal)
    throw Error(Code::failed_precondition, "tty not assigned to process").with_errno(EBADF);
  co_await rpc.services.processes.resize(rpc.target, process.process_id,
                                         size_of(Field{body}["pty"]));
  co_await rpc.send(json::object{});
}

}  // namespace

const Methods& process_methods() {
  static const Methods kMethods{{"Start", start_process},      {"Connect", connect_process},
                                {"List", list_running},        {"SendInput", send_input},
                                {"StreamInput", stream_input}, {"CloseStdin", close_input},
                                {"SendSignal", send_signal},   {"Update", resize_terminal}};
  return kMethods;
}

}  // namespace space::api::e2b
