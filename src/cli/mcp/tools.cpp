#include "cli/mcp/tools.hpp"

#include "base/crypto.hpp"
#include "cli/client/checkpoints.hpp"
#include "cli/framework/suggestion.hpp"
#include "cli/framework/table.hpp"
#include "cli/mcp/command_tools.hpp"
#include "cli/mcp/excerpt.hpp"

namespace space::cli::mcp {
namespace {

constexpr size_t kMaxEditedFile = 8 * kMiB;
// In base64 this stays under the 5 MB that models' APIs commonly take.
constexpr size_t kMaxImageBytes = 3584 * kKiB;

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

// `rest` is what follows `offset` in a longer text.
ToolResult page_of(std::string_view rest, int64_t offset) {
  const std::string_view page = first_page(rest);
  if (page.size() == rest.size()) return {std::string{page}};
  return {cat(page, "\n[there is more, from offset ", offset + std::ssize(page), ']')};
}

// Returns the media type of an image in a format that models take, or null.
const char* image_type(std::string_view start) {
  if (start.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (start.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (start.find('\0') == std::string_view::npos) return nullptr;  // A text may begin "GIF89a".
  if (start.starts_with("GIF87a") || start.starts_with("GIF89a")) return "image/gif";
  return start.starts_with("RIFF") && start.find("WEBP") == 8 ? "image/webp" : nullptr;
}

Task<ToolResult> read_image(Workspace& workspace, std::string path, const char* type) {
  std::string bytes = co_await read_part(workspace, path, 0, kMaxImageBytes + 1);
  if (bytes.size() > kMaxImageBytes)
    co_return ToolResult{
        cat("The image is over ", kMaxImageBytes / kKiB, " KiB: make a smaller copy."), true};
  ToolResult result{cat(path, " is an image of ", bytes.size(), " bytes.")};
  result.image = {type, std::move(bytes)};
  co_return result;
}

Task<ToolResult> read_text_or_image(Workspace& workspace, const Field& arguments) {
  const auto path = arguments["path"].as<std::string>();
  const auto offset = arguments["offset"].value_or<int64_t>(0);
  const std::string text = co_await read_part(workspace, path, offset, kMaxResultBytes + 1);
  if (const char* type = image_type(text); type != nullptr && offset == 0)
    co_return co_await read_image(workspace, path, type);
  if (text.find('\0') != std::string::npos)
    co_return ToolResult{"That is not text or an image: look at it with run_command.", true};
  co_return page_of(text, offset);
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

Task<ToolResult> get_patch(Workspace& workspace, const Field& arguments) {
  const auto offset = arguments["offset"].value_or<int64_t>(0);
  const std::string patch = co_await fetch_patch(workspace.api(), workspace.id(),
                                                 arguments["checkpoint"].as<std::string>(),
                                                 arguments["path"].value_or<std::string>(""));
  if (patch.empty()) co_return ToolResult{"Nothing has changed."};
  if (offset < 0 || offset > std::ssize(patch))
    throw invalid_field("offset", "is outside the patch, which has ", patch.size(), " bytes");
  co_return page_of(std::string_view{patch}.substr(offset), offset);
}

Task<ToolResult> fork_sandbox(Workspace& workspace, const Field& /*arguments*/) {
  const std::string id = co_await workspace.fork();
  co_return ToolResult{cat("Forked. To work in the copy, give any tool this as `sandbox`: ", id)};
}

Task<ToolResult> delete_fork(Workspace& workspace, const Field& /*arguments*/) {
  if (!workspace.is_fork()) throw invalid_field("sandbox", "must name a fork");
  co_await workspace.close();
  co_return ToolResult{"Deleted."};
}

std::vector<Tool> with_sandbox_parameter(std::vector<Tool> tools) {
  for (Tool& tool : tools)
    tool.parameters.push_back({"sandbox", "string", "A fork's id; the main sandbox by default"});
  return tools;
}

const std::vector<Tool>& all_tools() {
  const Tool::Parameter path{"path", "string", "Absolute, from the working folder, or from ~",
                             true};
  const Tool::Parameter checkpoint{"name", "string", "The checkpoint's name", true};
  const Tool::Parameter process{"process", "string", "The id that run_command returned", true};
  static const std::vector<Tool> tools = with_sandbox_parameter(
      {{"run_command",
        "Run a shell command in the sandbox, and return its output. Each call starts a new shell. "
        "sudo works.",
        {{"command", "string", "Run by bash, or by sh if the image has no bash", true},
         {"cwd", "string", "The folder to run in; the working folder by default"},
         {"user", "string", "Such as root"},
         {"timeout_seconds", "integer",
          "When to kill it; 300 by default, or a day in the background"},
         {"background", "boolean", "Return at once and leave it running, as for a server"}},
        run_command},
       {"command_output",
        "Get a background command's output so far, and whether it has ended.",
        {process, {"offset", "integer", "The byte to start at; by default, only the end is shown"}},
        command_output,
        true},
       {"kill_command",
        "Kill a background command, and all that it has started.",
        {process},
        kill_command},
       {"read_file",
        "Read a text file in the sandbox, or see a PNG, JPEG, GIF or WebP image, such as a "
        "screenshot.",
        {path, {"offset", "integer", "The byte to start at"}},
        read_text_or_image,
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
        roll_back},
       {"get_patch",
        "Get a folder's changes since a checkpoint, as a git diff. The folder need not be a "
        "repository. What its .gitignore files ignore is left out.",
        {{"checkpoint", "string", "The checkpoint's name", true},
         {"path", "string", "The working folder by default"},
         {"offset", "integer", "The byte of the patch to start at"}},
        get_patch,
        true},
       {"fork",
        "Copy the sandbox, with its files and running processes, to try something apart from it.",
        {},
        fork_sandbox},
       {"delete_fork", "Delete the fork that `sandbox` names.", {}, delete_fork}});
  return tools;
}

}  // namespace

Task<ToolResult> Tool::call(Workspace& main, const json::value& arguments) const {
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
  Workspace& workspace = main.select(given["sandbox"].value_or<std::string>(""));
  // A fork is not woken to be deleted, since the node may be too full for that.
  if (work != delete_fork) co_await workspace.ensure_ready();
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
