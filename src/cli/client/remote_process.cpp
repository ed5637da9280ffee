#include "cli/client/remote_process.hpp"

#include <sys/ioctl.h>

#include "base/crypto.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "http/sse.hpp"

namespace space::cli {
namespace {

constexpr int kMaxTriesWithoutProgress = 20;
// Input that arrives while a request is under way goes in the next one, up to about this much.
constexpr size_t kInputBatchBytes = 2 * kMiB;
constexpr char kDetachKey = '\x1d';  // Ctrl-], as in telnet.

json::object window_size() {
  winsize window{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
  return {{"cols", window.ws_col > 0 ? window.ws_col : 80},
          {"rows", window.ws_row > 0 ? window.ws_row : 24}};
}

}  // namespace

RemoteProcess::RemoteProcess(ApiClient& api, std::string sandbox, Existing process, Mode mode,
                             Output output)
    : api_(api),
      sandbox_path_(sandbox_path(sandbox)),
      mode_(mode),
      output_(std::move(output)),
      process_(std::move(process)) {}

RemoteProcess::RemoteProcess(ApiClient& api, std::string sandbox, const CommandOptions& command,
                             Mode mode, Output output)
    : RemoteProcess(api, std::move(sandbox), Existing{}, mode, std::move(output)) {
  json::object body{{"command", command.line ? to_json(*command.line) : to_json(command.argv)},
                    {"env", parse_assignments(command.env)}};
  if (!command.cwd.empty()) body["cwd"] = command.cwd;
  if (!command.user.empty()) body["user"] = command.user;
  if (!command.timeout.empty()) body["timeout"] = command.timeout;
  if (mode == Mode::with_input) body["stdin"] = true;
  if (mode == Mode::terminal) body["size"] = window_size();
  const char* route = mode == Mode::terminal ? "/terminal-sessions" : "/commands";
  create_ = {"POST", sandbox_path_ + route, std::move(body)};
}

std::string RemoteProcess::process_path() const {
  return cat(sandbox_path_, "/processes/", http::percent_encode(process_.id));
}

Task<> RemoteProcess::run() {
  if (mode_ == Mode::output_only) return follow();
  return race(follow(), race(race(read_input(), send_input()), send_resizes()));
}

Task<std::string> RemoteProcess::start() {
  co_await race(follow(), changed_.until([this] { return has_started_; }));
  co_return process_.id;
}

Task<> RemoteProcess::follow() {
  may_have_started_ = true;
  for (int tries_without_progress = 0; !is_done_; ++tries_without_progress) {
    if (tries_without_progress == kMaxTriesWithoutProgress)
      throw Error(Code::unavailable, "lost the command's output: ", last_error_);
    if (tries_without_progress > 1) co_await sleep_for(250ms);
    const std::string previous_event_id = last_event_id_;
    const Time began = now();
    co_await read_stream();
    if (last_event_id_ != previous_event_id || (last_error_.empty() && now() - began > 1s) ||
        now() - began > http::kKeepAliveInterval)
      tries_without_progress = 0;
  }
}

// Throws if the stream cannot be opened, which ApiClient has retried for long enough. A stream that
// breaks later only leaves its cause in `last_error_`.
Task<> RemoteProcess::read_stream() {
  std::unique_ptr<http::Client> client;
  try {
    client = co_await open_stream();
  } catch (const Error&) {
    may_have_started_ = has_started_;
    throw;
  }
  try {
    http::EventParser parser;
    for (;;) {
      const std::string_view piece = co_await client->reader().read_some();
      if (piece.empty()) break;
      for (const http::Event& event : parser.feed(piece)) {
        handle(parse_json(event.data, "an event"));
        if (!event.id.empty()) last_event_id_ = event.id;
      }
      changed_.notify_all();
    }
    api_.keep(std::move(client));
  } catch (const Error& error) {
    if (error.code() != Code::unavailable || error.system_errno() == EPIPE) throw;
    last_error_ = error.what();
  }
  is_attached_ = false;
}

// A command without input is made, started and read in one request.
Task<std::unique_ptr<http::Client>> RemoteProcess::open_stream() {
  ApiClient::Request request{"GET"};
  if (create_ && !has_started_ && mode_ == Mode::output_only) {
    request = *create_;
  } else {
    if (create_ && process_.id.empty()) {
      const json::value made = co_await api_.call(*create_);
      process_.id = text_at(made, mode_ == Mode::terminal ? "id" : "process_id");
    }
    // Only the first attachment may wake the sandbox. A later one would undo someone's suspend.
    request.path = cat(process_path(), "/events?offset=", process_.offset,
                       process_.follows ? "" : "&follow=false", has_started_ ? "&wake=false" : "");
  }
  request.headers.add("accept", "text/event-stream");
  if (!last_event_id_.empty()) request.headers.add("last-event-id", last_event_id_);
  co_return co_await api_.open(std::move(request));
}

void RemoteProcess::handle(const json::value& frame) {
  const std::string type = text_at(frame, "type");
  if (type == "stdout" || type == "stderr") {
    output_(type == "stdout" ? STDOUT_FILENO : STDERR_FILENO,
            from_base64(frame.at("data_base64").as_string()).value_or(""));
  } else if (type == "process_started") {
    process_.id = text_at(frame, "process_id");
    if (process_.offset < 0) process_.offset = frame.at("offset").to_number<int64_t>();
    has_started_ = is_attached_ = true;
    last_error_.clear();
  } else if (type == "sandbox_asleep") {
    is_attached_ = false;
    if (mode_ != Mode::terminal) print_diagnostic("the sandbox is asleep: waiting for it to wake");
  } else if (type == "resync_required") {
    output_lost_ = true;
    print_diagnostic("some output was dropped while no one was reading it");
  } else if (type == "error") {
    last_error_ = text_at(frame, "message");
  } else if (type == "closed") {
    const std::string reason = text_at(frame, "reason");
    if (reason == "revoked")
      throw Error(Code::forbidden, "the command's session or key was revoked");
    is_done_ |= reason == "backend_closed" && !process_.follows;
  } else if (type == "process_exited") {
    is_done_ = true;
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
}

// Returns only if the user detaches from a terminal that someone else has opened.
Task<> RemoteProcess::read_input() {
  const bool is_typed = mode_ == Mode::terminal && ::isatty(STDIN_FILENO) == 1;
  Stream input = open_stdin_stream();
  for (ReadBuffer buffer; co_await buffer.fill(input); buffer.consume(buffer.data().size())) {
    if (is_typed && !create_ && buffer.data() == std::string_view{&kDetachKey, 1}) co_return;
    unsent_input_ += buffer.data();
    changed_.notify_all();
    co_await changed_.until([this] { return unsent_input_.size() < kInputBatchBytes; });
  }
  // A raw terminal passes Ctrl-D on as a byte, so its input ends only when it has been closed.
  if (is_typed) throw Error(Code::unavailable, "the terminal was closed");
  input_ended_ = true;
  changed_.notify_all();
  co_await sleep_forever();
}

Task<> RemoteProcess::send_input() {
  for (bool is_last = false; !is_last;) {
    co_await changed_.until([this] { return !unsent_input_.empty() || input_ended_; });
    is_last = input_ended_;
    co_await changed_.until([this] { return has_started_; });
    // The process may leave its input unread for as long as it likes.
    ApiClient::Request request{.method = "POST",
                               .path = cat(process_path(), "/input", is_last ? "?close=true" : ""),
                               .answer_timeout = http::kPatientTimeout,
                               .bytes = std::exchange(unsent_input_, {})};
    changed_.notify_all();
    try {
      co_await call_while_attached(std::move(request));
    } catch (const Error& error) {
      if (!error.has_reason("input_closed")) throw;
      break;
    }
  }
  co_await sleep_forever();
}

Task<> RemoteProcess::send_resizes() {
  if (mode_ != Mode::terminal) co_await sleep_forever();
  Signals window_changes{SIGWINCH};
  // A terminal that exists already has some other window's size.
  for (bool is_stale = !create_;; is_stale = true) {
    if (is_stale) {
      ApiClient::Request request{"POST", process_path() + ":resize", window_size()};
      co_await call_while_attached(std::move(request));
    }
    co_await window_changes.next();
  }
}

// Sends a request about the process. If the sandbox is asleep, it is repeated after the wake. If
// the sandbox has ended, the output's stream tells the user.
Task<> RemoteProcess::call_while_attached(ApiClient::Request request) {
  for (;;) {
    co_await changed_.until([this] { return is_attached_; });
    try {
      co_await api_.call(request);
      co_return;
    } catch (const Error& error) {
      if (!error.has_reason("sandbox_not_running") && error.code() != Code::unavailable) throw;
    }
    co_await sleep_for(250ms);
  }
}

Task<> RemoteProcess::kill() {
  if (!has_started_) {
    // The process may be about to start. Repeating the idempotent request returns its id without
    // starting a second one. Deleting that session then keeps it from starting if it has not yet.
    const json::value session = co_await api_.call(create_.value());
    process_.id = text_at(session, session.as_object().contains("id") ? "id" : "session_id");
    ApiClient::Request revoke{"DELETE",
                              cat(sandbox_path_, "/sessions/", http::percent_encode(process_.id))};
    co_await api_.call(std::move(revoke));
  }
  ApiClient::Request request{"POST", process_path() + ":kill"};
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
