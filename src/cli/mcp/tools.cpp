#include "cli/mcp/tools.hpp"

#include "base/crypto.hpp"
#include "cli/client/remote_process.hpp"
#include "cli/framework/suggestion.hpp"
#include "cli/framework/table.hpp"

namespace space::cli::mcp {
namespace {

// A tool's result goes into the model's context window, where space is limited.
constexpr size_t kMaxResultBytes = 48 * kKiB;
constexpr size_t kMaxEditedFile = 8 * kMiB;

// Keeps the start and the end of a text of any length, since those are usually the useful parts of
// a command's output.
class Excerpt {
 public:
  void add(std::string_view bytes) {
    const std::string_view first = bytes.substr(0, kHalf - head_.size());
    head_ += first;
    dropped_ += add_to_tail(tail_, bytes.substr(first.size()), kHalf);
  }

  std::string str() const {
    return dropped_ == 0 ? head_ + tail_ : cat(head_, "\n[", dropped_, " bytes left out]\n", tail_);
  }

 private:
  static constexpr size_t kHalf = kMaxResultBytes / 2;
  std::string head_;
  std::string tail_;
  size_t dropped_ = 0;
};

ToolResult listing(const json::value& items, std::initializer_list<const char*> keys,
                   const char* if_none) {
  Excerpt text;
  for (const json::value& item : items.as_array()) {
    Row row;
    for (const char* key : keys) row.push_back(cell(item, key));
    text.add(join(row, "\t") + '\n');
  }
  return {items.as_array().empty() ? if_none : text.str()};
}

Task<ToolResult> run_command(Workspace& workspace, const Field& arguments) {
  // A script that starts the command $1 in the background. setsid gives the command its own
  // session, so that it survives this shell. The loop waits until its process group exists.
  constexpr const char* kInBackground =
      R"sh(log=$(mktemp /tmp/command-XXXXXX) || exit; shell=$(command -v bash || echo sh)
setsid "$shell" -c "$1" >"$log" 2>&1 </dev/null &
until kill -0 -$! || ! kill -0 $!; do sleep 0.01; done 2>/dev/null
echo "Started. Its output goes to $log, and 'kill -TERM -$!' ends it.")sh";
  const auto text = arguments["command"].as<std::string>();
  CommandOptions command{.cwd = arguments["cwd"].value_or<std::string>(""),
                         .user = arguments["user"].value_or<std::string>(""),
                         .timeout = cat(arguments["timeout_seconds"].value_or<int64_t>(300), 's')};
  if (arguments["background"].value_or(false)) {
    command.argv = {"sh", "-c", kInBackground, "sh", text};
  } else {
    command.line = text;
  }
  Excerpt output;
  RemoteProcess process{workspace.api(), workspace.id(), command, RemoteProcess::Mode::output_only,
                        [&output](int, std::string_view bytes) { output.add(bytes); }};
  co_await on_failure(process.run(), process.kill_if_running());
  if (process.exit_code() == 0) co_return ToolResult{output.str()};
  const std::string cause = process.cause() == "exit" ? "" : ": " + process.cause();
  co_return ToolResult{cat(output.str(), "\n[exit code ", process.exit_code(), cause, ']'), true};
}

Task<std::string> read_part(Workspace& workspace, std::string path, int64_t offset, size_t length) {
  const json::object body{{"path", path}, {"offset", offset}, {"length", length}};
  const auto reply = co_await workspace.api().open(workspace.request("POST", "/files:read", body));
  co_return co_await reply->reader().read_body(length);
}

Task<> write_whole(Workspace& workspace, std::string path, std::string_view content) {
  std::string encoded;
  append_base64(encoded, content);
  const json::object body{{"path", path}, {"data_base64", encoded}, {"parents", true}};
  co_await workspace.api().call(workspace.request("POST", "/files:write", body));
}

Task<ToolResult> read_text(Workspace& workspace, const Field& arguments) {
  const auto offset = arguments["offset"].value_or<int64_t>(0);
  std::string text = co_await read_part(workspace, arguments["path"].as<std::string>(), offset,
                                        kMaxResultBytes + 1);
  if (text.find('\0') != std::string::npos)
    co_return ToolResult{"That is not text: look at it with run_command.", true};
  if (text.size() <= kMaxResultBytes) co_return ToolResult{std::move(text)};
  size_t end = kMaxResultBytes;
  // Do not cut in the middle of a UTF-8 character.
  while (end + 3 > kMaxResultBytes && (text[end] & 0xc0) == 0x80) --end;
  co_return ToolResult{cat(text.substr(0, end), "\n[there is more, from offset ",
                           offset + static_cast<int64_t>(end), ']')};
}

Task<ToolResult> write_text(Workspace& workspace, const Field& arguments) {
  const auto content = arguments["content"].as<std::string>();
  const Semaphore::Permit permit = co_await workspace.lock_for_write();
  co_await write_whole(workspace, arguments["path"].as<std::string>(), content);
  co_return ToolResult{cat("Wrote ", content.size(), " bytes.")};
}

std::string with_crlf(std::string_view text) {
  std::string changed;
  for (const char c : text) {
    if (c == '\n' && !changed.ends_with('\r')) changed += '\r';
    changed += c;
  }
  return changed;
}

Task<ToolResult> edit_text(Workspace& workspace, const Field& arguments) {
  const auto path = arguments["path"].as<std::string>();
  auto old_text = arguments["old_text"].as<std::string>();
  auto new_text = arguments["new_text"].as<std::string>();
  const Semaphore::Permit permit = co_await workspace.lock_for_write();
  std::string content = co_await read_part(workspace, path, 0, kMaxEditedFile + 1);
  if (content.size() > kMaxEditedFile)
    co_return ToolResult{
        cat("The file is over ", kMaxEditedFile / kMiB, " MiB: edit it with run_command."), true};
  // Models write LF line endings even for a file that uses CRLF throughout, so convert their text.
  if (content.find("\r\n") != std::string::npos && content == with_crlf(content)) {
    old_text = with_crlf(old_text);
    new_text = with_crlf(new_text);
  }
  const size_t at = content.find(old_text);
  if (at == std::string::npos) co_return ToolResult{"old_text is not in the file.", true};
  if (content.find(old_text, at + 1) != std::string::npos)
    co_return ToolResult{"old_text is in the file more than once: include more around it.", true};
  co_await write_whole(workspace, path, content.replace(at, old_text.size(), new_text));
  co_return ToolResult{"Replaced it."};
}

Task<ToolResult> list_folder(Workspace& workspace, const Field& arguments) {
  const json::object body{{"path", arguments["path"].value_or<std::string>(".")},
                          {"depth", arguments["depth"].value_or<int64_t>(1)}};
  const json::value found =
      co_await workspace.api().call(workspace.request("POST", "/files:list", body));
  co_return listing(found.at("entries"), {"file_type", "size_bytes", "path"},
                    "The folder is empty.");
}

Task<ToolResult> preview_port(Workspace& workspace, const Field& arguments) {
  const std::string route = cat("/ports/", arguments["port"].as<int64_t>(), "/preview");
  const json::value link =
      co_await workspace.api().call(workspace.request("POST", route, json::object{}));
  co_return ToolResult{text_at(link, "url")};
}

Task<ToolResult> blocked_requests(Workspace& workspace, const Field& /*arguments*/) {
  json::array denied;
  for (const json::value& entry :
       co_await workspace.api().list(sandbox_path(workspace.id()) + "/egress-log")) {
    if (entry.at("verdict") == "deny") denied.push_back(entry);
  }
  co_return listing(denied, {"protocol", "name", "address", "port"}, "Nothing has been blocked.");
}

Task<ToolResult> take_checkpoint(Workspace& workspace, const Field& arguments) {
  const json::object body{{"name", arguments["name"].as<std::string>()}};
  co_await workspace.api().run_operation("POST", sandbox_path(workspace.id()) + ":checkpoint",
                                         body);
  co_return ToolResult{"Saved."};
}

Task<ToolResult> roll_back(Workspace& workspace, const Field& arguments) {
  const json::object body{{"snapshot_name", arguments["name"].as<std::string>()},
                          {"auto_restart", true}};
  co_await workspace.api().run_operation("POST", sandbox_path(workspace.id()) + ":rollback", body);
  co_return ToolResult{"The sandbox is as it was then."};
}

const std::vector<Tool>& all_tools() {
  const Tool::Parameter path{"path", "string", "Absolute, from the working folder, or from ~",
                             true};
  const Tool::Parameter checkpoint{"name", "string", "The checkpoint's name", true};
  static const std::vector<Tool> tools{
      {"run_command",
       "Run a shell command in the sandbox, and return its output. Each call starts a new shell. "
       "sudo works.",
       {{"command", "string", "Run by bash, or by sh if the image has no bash", true},
        {"cwd", "string", "The folder to run in; the working folder by default"},
        {"user", "string", "Such as root"},
        {"timeout_seconds", "integer", "When to kill it; 300 by default"},
        {"background", "boolean", "Return at once and leave it running, as for a server"}},
       run_command},
      {"read_file",
       "Read a text file in the sandbox.",
       {path, {"offset", "integer", "The byte to start at"}},
       read_text,
       true},
      {"write_file",
       "Create or replace a file in the sandbox, and the folders above it.",
       {path, {"content", "string", "All of its text", true}},
       write_text},
      {"edit_file",
       "Replace one piece of a file in the sandbox.",
       {path,
        {"old_text", "string", "Must be in the file exactly once", true},
        {"new_text", "string", "What takes its place", true}},
       edit_text},
      {"list_files",
       "List a folder in the sandbox: each entry's type, size and path.",
       {{"path", "string", "The working folder by default"}, {"depth", "integer", "1 by default"}},
       list_folder,
       true},
      {"preview_port",
       "Get a link, good for an hour, at which the user's browser can open a web server in the "
       "sandbox.",
       {{"port", "integer", "The port that it listens on", true}},
       preview_port},
      {"blocked_requests",
       "List the lookups and connections that the network policy has denied. Only the user can "
       "allow more.",
       {},
       blocked_requests,
       true},
      {"checkpoint",
       "Save the sandbox's files and running processes, before a risky step.",
       {checkpoint},
       take_checkpoint},
      {"rollback",
       "Go back to a checkpoint, and lose all that came after it.",
       {checkpoint},
       roll_back}};
  return tools;
}

}  // namespace

Task<ToolResult> Tool::call(Workspace& workspace, const json::value& arguments) const {
  const Field given{arguments};
  std::vector<std::string> known;
  known.reserve(parameters.size());
  for (const Parameter& parameter : parameters) known.emplace_back(parameter.name);
  for (const std::string& key : given.keys()) {
    if (std::ranges::count(known, key) == 0)
      throw Error(Code::invalid_argument, name, " takes no ", quote(key), suggestion(key, known));
  }
  for (const Parameter& parameter : parameters) {
    if (parameter.is_required && !given[parameter.name])
      throw invalid_field(parameter.name, "is required");
  }
  co_await workspace.ensure_ready();
  co_return co_await work(workspace, given);
}

const Tool& tool_named(std::string_view name) {
  const auto found = std::ranges::find(all_tools(), name, &Tool::name);
  if (found == all_tools().end()) throw Error(Code::not_found, "there is no tool ", quote(name));
  return *found;
}

json::array describe_tools() {
  json::array described;
  for (const Tool& tool : all_tools()) {
    json::object properties;
    json::array required;
    for (const Tool::Parameter& parameter : tool.parameters) {
      properties[parameter.name] = {{"type", parameter.type},
                                    {"description", parameter.description}};
      if (parameter.is_required) required.emplace_back(parameter.name);
    }
    const json::object schema{{"type", "object"},
                              {"properties", properties},
                              {"required", required},
                              {"additionalProperties", false}};
    described.push_back(
        json::object{{"name", tool.name},
                     {"description", tool.description},
                     {"inputSchema", schema},
                     {"annotations", json::object{{"readOnlyHint", tool.is_read_only}}}});
  }
  return described;
}

}  // namespace space::cli::mcp
