#include "cli/mcp/command_tools.hpp"

#include "base/crypto.hpp"
#include "cli/client/remote_process.hpp"
#include "cli/mcp/excerpt.hpp"
#include "http/sse.hpp"

namespace space::cli::mcp {
namespace {

constexpr int64_t kForegroundSeconds = 300;
// A sandbox is not idle while a command runs. Without a timeout, a forgotten server would keep the
// sandbox of a killed agent for ever.
constexpr int64_t kBackgroundSeconds = 24h / 1s;

// Passes the frames of a process's stream to `take`, until that returns false or the stream ends.
Task<> read_frames_of(ApiClient& api, ApiClient::Request request,
                      std::function<bool(const std::string& type, const json::value&)> take) {
  request.headers.add("accept", "text/event-stream");
  const auto reply = co_await api.open(std::move(request));
  for (http::EventParser parser;;) {
    const std::string_view piece = co_await reply->reader().read_some();
    if (piece.empty()) co_return;
    for (const http::Event& event : parser.feed(piece)) {
      const json::value frame = parse_json(event.data, "an event");
      const auto type = Field{frame}["type"].value_or<std::string>("");
      if (type == "error") throw Error(Code::failed_precondition, text_at(frame, "message"));
      if (!take(type, frame)) co_return;
    }
  }
}

std::string describe_exit(int64_t code, const std::string& cause) {
  return cat("exit code ", code, cause == "exit" ? "" : ": " + cause);
}

std::string process_route(const Field& arguments, std::string_view suffix) {
  return cat("/processes/", http::percent_encode(arguments["process"].as<std::string>()), suffix);
}

// The first attachment starts a command, and leaving does not end it.
Task<ToolResult> start_in_background(Workspace& workspace, const CommandOptions& command) {
  json::object body{{"command", to_json(command.line)}, {"timeout", command.timeout}};
  if (!command.cwd.empty()) body["cwd"] = command.cwd;
  if (!command.user.empty()) body["user"] = command.user;
  std::string id;
  co_await read_frames_of(workspace.api(), workspace.request("POST", "/commands", body),
                          [&id](const std::string& type, const json::value& frame) {
                            if (type == "process_started") id = text_at(frame, "process_id");
                            return id.empty();
                          });
  if (id.empty()) throw Error(Code::unavailable, "the server did not say that the command started");
  co_return ToolResult{cat("Started. For command_output and kill_command, its process is ", id)};
}

}  // namespace

Task<ToolResult> run_command(Workspace& workspace, const Field& arguments) {
  const bool is_background = arguments["background"].value_or(false);
  const int64_t seconds = arguments["timeout_seconds"].value_or(is_background ? kBackgroundSeconds
                                                                              : kForegroundSeconds);
  const CommandOptions command{.cwd = arguments["cwd"].value_or<std::string>(""),
                               .user = arguments["user"].value_or<std::string>(""),
                               .timeout = cat(seconds, 's'),
                               .line = arguments["command"].as<std::string>()};
  if (is_background) co_return co_await start_in_background(workspace, command);
  Excerpt output;
  RemoteProcess process{workspace.api(), workspace.id(), command, RemoteProcess::Mode::output_only,
                        [&output](int, std::string_view bytes) { output.add(bytes); }};
  co_await on_failure(process.run(), process.kill_if_running());
  if (process.exit_code() == 0) co_return ToolResult{output.str()};
  co_return ToolResult{
      cat(output.str(), "\n[", describe_exit(process.exit_code(), process.cause()), ']'), true};
}

Task<ToolResult> command_output(Workspace& workspace, const Field& arguments) {
  const auto wanted = arguments["offset"].value_or(-static_cast<int64_t>(kMaxResultBytes));
  int64_t start = 0;
  std::string output;
  std::string status = "still running";
  const auto take = [&](const std::string& type, const json::value& frame) {
    if (type == "process_started") start = frame.at("offset").to_number<int64_t>();
    if (type == "stdout" || type == "stderr")
      output += from_base64(frame.at("data_base64").as_string()).value_or("");
    if (type == "process_exited")
      status = describe_exit(frame.at("exit_code").to_number<int64_t>(), text_at(frame, "cause"));
    return output.size() <= kMaxResultBytes;
  };
  const std::string route = process_route(arguments, cat("/events?follow=false&offset=", wanted));
  co_await read_frames_of(workspace.api(), workspace.request("GET", route), take);
  const std::string_view page = first_page(output);
  if (page.size() < output.size()) status = "there is more";
  const std::string note =
      start > std::max<int64_t>(wanted, 0) ? cat("[from offset ", start, "]\n") : "";
  co_return ToolResult{
      cat(note, page, "\n[", status, "; the next offset is ", start + std::ssize(page), ']')};
}

Task<ToolResult> kill_command(Workspace& workspace, const Field& arguments) {
  co_await workspace.api().call(workspace.request("POST", process_route(arguments, ":kill")));
  co_return ToolResult{"Killed."};
}

}  // namespace space::cli::mcp
