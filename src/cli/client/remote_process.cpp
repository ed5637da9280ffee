#include "cli/client/remote_process.hpp"

#include <sys/ioctl.h>

#include "base/crypto.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "http/sse.hpp"

namespace space::cli {
namespace {

constexpr int kMaxTriesWithoutProgress = 20;
constexpr int64_t kMaxInputsInFlight = 16;

json::object window_size() {
  winsize window{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
  return {{"cols", window.ws_col > 0 ? window.ws_col : 80},
          {"rows", window.ws_row > 0 ? window.ws_row : 24}};
}

Task<> send(http::WebSocket& socket, json::object frame) {
  const std::string text = to_text(frame);
  co_await socket.send(text);
}

}  // namespace

RemoteProcess::RemoteProcess(ApiClient& api, std::string sandbox, const CommandOptions& command,
                             Mode mode, Output output)
    : api_(api), sandbox_path_(sandbox_path(sandbox)), mode_(mode), output_(std::move(output)) {
  json::object body{{"command", command.line ? to_json(*command.line) : to_json(command.argv)},
                    {"env", parse_assignments(command.env)}};
  if (!command.cwd.empty()) body["cwd"] = command.cwd;
  if (!command.user.empty()) body["user"] = command.user;
  if (!command.timeout.empty()) body["timeout"] = command.timeout;
  const char* route = "/commands";
  if (mode == Mode::with_input) {
    route = "/process-sessions";
    body["stdin"] = true;
  } else if (mode == Mode::terminal) {
    route = "/terminal-sessions";
    body["size"] = window_size();
    window_changes_.emplace({SIGWINCH});
  }
  request_ = {"POST", sandbox_path_ + route, std::move(body)};
}

Task<> RemoteProcess::run() {
  may_have_started_ = true;
  for (int tries_without_progress = 0; !exit_code_; ++tries_without_progress) {
    if (tries_without_progress == kMaxTriesWithoutProgress)
      throw Error(Code::unavailable, "lost the command's output: ", last_error_);
    if (tries_without_progress > 1) co_await sleep_for(250ms);
    const std::string previous_event_id = last_event_id_;
    const Time began = now();
    Task<> attempt = mode_ == Mode::output_only ? follow_events() : follow_socket();
    try {
      co_await std::move(attempt);
    } catch (const Error& error) {
      if (process_id_.empty()) may_have_started_ = false;
      // Reconnect only if an established stream broke. If the request itself failed, ApiClient has
      // already retried it for long enough.
      if (error.code() != Code::unavailable || !attached_) throw;
      last_error_ = error.what();
    }
    if (last_event_id_ != previous_event_id || (last_error_.empty() && now() - began > 1s))
      tries_without_progress = 0;
    if (!exit_code_ && inputs_acknowledged_ < inputs_sent_ && mode_ == Mode::with_input) {
      throw Error(Code::unavailable,
                  "the connection broke, and the command may not have got all its input");
    }
  }
}

Task<> RemoteProcess::follow_events() {
  attached_ = false;
  ApiClient::Request request = request_;
  request.headers.add("accept", "text/event-stream");
  if (!last_event_id_.empty()) request.headers.add("last-event-id", last_event_id_);
  auto client = co_await api_.open(std::move(request));
  attached_ = true;
  http::EventParser parser;
  for (;;) {
    const std::string_view piece = co_await client->reader().read_some();
    if (piece.empty()) break;
    for (const http::Event& event : parser.feed(piece)) {
      handle(parse_json(event.data, "an event"));
      if (!event.id.empty()) last_event_id_ = event.id;
    }
  }
  api_.keep(std::move(client));
}

Task<> RemoteProcess::follow_socket() {
  attached_ = false;
  const json::value session = co_await api_.call(request_);
  const auto socket = co_await api_.attach(session, last_event_id_);
  if (!input_) input_ = open_stdin_stream();
  inputs_acknowledged_ = inputs_sent_;
  co_await race(read_frames(*socket->web),
                race(send_input(*socket->web), send_resizes(*socket->web)));
}

Task<> RemoteProcess::read_frames(http::WebSocket& socket) {
  while (const auto message = co_await socket.read()) {
    handle(parse_json(message->data, "a frame"));
    changed_.notify_all();
  }
}

Task<> RemoteProcess::send_input(http::WebSocket& socket) {
  ReadBuffer buffer;
  while (!input_ended_) {
    co_await changed_.until(
        [this] { return attached_ && inputs_sent_ - inputs_acknowledged_ < kMaxInputsInFlight; });
    input_ended_ = !co_await buffer.fill(*input_);
    std::string encoded;
    append_base64(encoded, buffer.data());
    json::object frame{{"type", input_ended_ ? "close_stdin" : "input"},
                       {"seq", ++inputs_sent_},
                       {"data_base64", encoded}};
    try {
      co_await send(socket, std::move(frame));
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
      // The process may have exited. Stop sending, but let `read_frames` read its last frames.
      break;
    }
    buffer.consume(buffer.data().size());
  }
  co_await sleep_forever();
}

Task<> RemoteProcess::send_resizes(http::WebSocket& socket) {
  if (!window_changes_) co_await sleep_forever();
  for (;;) {
    co_await window_changes_->next();
    co_await changed_.until([this] { return attached_; });
    json::object frame = window_size();
    frame["type"] = "resize";
    co_await send(socket, std::move(frame));
  }
}

void RemoteProcess::handle(const json::value& frame) {
  const std::string type = text_at(frame, "type");
  if (type == "stdout" || type == "stderr") {
    output_(type == "stdout" ? STDOUT_FILENO : STDERR_FILENO,
            from_base64(frame.at("data_base64").as_string()).value_or(""));
  } else if (type == "process_started") {
    process_id_ = text_at(frame, "process_id");
    attached_ = true;
    last_error_.clear();
  } else if (type == "input_accepted" || type == "control_accepted") {
    ++inputs_acknowledged_;
  } else if (type == "resync_required") {
    output_lost_ = true;
    print_diagnostic("some output was dropped while no one was reading it");
  } else if (type == "error") {
    last_error_ = text_at(frame, "message");
    const std::string code = text_at(frame, "code");
    // This code means that the process no longer reads its standard input.
    if (code == "input_not_supported") input_ended_ = true;
    if (!attached_ && code != "session_already_attached" && !frame.at("retryable").as_bool())
      throw with_details(Error(Code::failed_precondition, last_error_), frame);
  } else if (type == "process_exited") {
    exit_code_ = frame.at("exit_code").to_number<int>();
    cause_ = text_at(frame, "cause");
    // If output was lost, do not report success, or the caller would take partial output for
    // complete.
    if (exit_code_ == 0 && output_lost_ && mode_ != Mode::terminal) exit_code_ = kFailedToRun;
    if (cause_ == "timeout") print_diagnostic("the command timed out");
    if (cause_ == "out_of_memory") print_diagnostic("the command ran out of memory");
    if (cause_ == "sandbox_stopped")
      throw Error(Code::failed_precondition, "the sandbox stopped while the command ran");
  }
  if (const json::value* id = frame.as_object().if_contains("event_id"))
    last_event_id_ = id->as_string();
}

Task<> RemoteProcess::kill() {
  if (process_id_.empty()) {
    // The process's id has not arrived yet. Repeating the idempotent request returns the id without
    // starting a second process. Deleting that session then keeps the process from starting if it
    // has not yet done so.
    const json::value session = co_await api_.call(request_);
    process_id_ = text_at(session, session.as_object().contains("id") ? "id" : "session_id");
    ApiClient::Request revoke{"DELETE",
                              cat(sandbox_path_, "/sessions/", http::percent_encode(process_id_))};
    co_await api_.call(std::move(revoke));
  }
  ApiClient::Request request{
      "POST", cat(sandbox_path_, "/processes/", http::percent_encode(process_id_), ":kill")};
  co_await api_.call(std::move(request));
}

Task<> RemoteProcess::kill_if_running() {
  if (exit_code_ || !may_have_started_) co_return;
  try {
    co_await with_deadline(5s, "it", kill());
  } catch (const Error& error) {
    if (error.code() != Code::not_found)
      print_diagnostic("the command may still be running: ", error.what());
  }
}

Task<int> exit_code_of(Task<int> work) {
  try {
    co_return co_await std::move(work);
  } catch (const Error& error) {
    if (error.system_errno() == EPIPE) co_return 128 + SIGPIPE;
    print_diagnostic(error.what());
    if (error.has_reason("program_not_found")) co_return kNotFound;
    co_return error.has_reason("program_not_executable") ? kNotExecutable : kFailedToRun;
  }
}

}  // namespace space::cli
