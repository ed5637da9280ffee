#include "cli/mcp/server.hpp"

#include <set>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "cli/mcp/tools.hpp"

namespace space::cli::mcp {
namespace {

constexpr size_t kMaxMessageLength = 16 * kMiB;
constexpr size_t kMaxCalls = 16;
// The versions of MCP that begin with a handshake, newest first. Our tools work the same in all.
constexpr std::array kProtocolVersions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
// This version has no handshake. Each request names it in its `_meta`.
constexpr const char* kStatelessVersion = "2026-07-28";
constexpr const char* kVersionKey = "io.modelcontextprotocol/protocolVersion";

// Which of the two kinds of version a request is in, and so its result must be.
enum class Era : uint8_t { handshake, stateless };

constexpr const char* kInstructions =
    "These tools work in one disposable Linux sandbox, apart from the user's machine. Its files "
    "and "
    "background processes last between calls. It reaches only the hosts that the user has allowed: "
    "if a download fails, see blocked_requests. Credentials are added to requests outside the "
    "sandbox, so do not look for them in it.";

// The error codes that JSON-RPC 2.0 and MCP define.
enum class RpcErrorCode : int16_t {
  not_json = -32700,
  bad_request = -32600,
  no_method = -32601,
  bad_parameters = -32602,
  unsupported_version = -32022
};

json::object server_info() { return {{"name", "space"}, {"version", "1"}}; }

void send_result(const json::value& id, Era era, json::object result) {
  if (era == Era::stateless) {
    result["resultType"] = "complete";
    result["_meta"].emplace_object()["io.modelcontextprotocol/serverInfo"] = server_info();
  }
  print(to_text(json::object{{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}}));
}

// Sends a result that is the same for as long as this program is.
void send_constant(const json::value& id, Era era, json::object result) {
  if (era == Era::stateless) {
    result["ttlMs"] = 1h / 1ms;
    result["cacheScope"] = "public";
  }
  send_result(id, era, std::move(result));
}

void send_error(const json::value& id, RpcErrorCode code, std::string_view message,
                const json::object& data = {}) {
  json::object error{{"code", static_cast<int>(code)}, {"message", message}};
  if (!data.empty()) error["data"] = data;
  print(to_text(json::object{{"jsonrpc", "2.0"}, {"id", id}, {"error", error}}));
}

// A tool's failure is sent as a result and not as a JSON-RPC error, so that the model sees it and
// can try something else.
void send_tool_result(const json::value& id, Era era, const ToolResult& result) {
  json::array content;
  content.push_back(json::object{{"type", "text"}, {"text", result.text}});
  if (result.image) {
    std::string data;
    append_base64(data, result.image->bytes);
    content.push_back(
        json::object{{"type", "image"}, {"data", data}, {"mimeType", result.image->media_type}});
  }
  send_result(id, era, json::object{{"content", std::move(content)}, {"isError", result.is_error}});
}

json::value member_or_empty(const json::value& object, std::string_view key) {
  return Field{object}[key] ? object.at(key) : json::object{};
}

json::object initialize_result(const Field& parameters) {
  const auto* known =
      std::ranges::find(kProtocolVersions, parameters["protocolVersion"].as<std::string>());
  return {{"protocolVersion", known == kProtocolVersions.end() ? kProtocolVersions[0] : *known},
          {"capabilities", json::object{{"tools", json::object{}}}},
          {"serverInfo", server_info()},
          {"instructions", kInstructions}};
}

json::object discover_result() {
  return {{"supportedVersions", json::array{kStatelessVersion}},
          {"capabilities", json::object{{"tools", json::object{}}}},
          {"instructions", kInstructions}};
}

// Returns nullopt if the request is in a version that we do not know, and has been refused.
std::optional<Era> accept_version(const json::value& id, const Field& parameters) {
  const Field meta = parameters["_meta"];
  if (!meta || !meta[kVersionKey]) return Era::handshake;
  const auto version = meta[kVersionKey].as<std::string>();
  if (version != kStatelessVersion) {
    send_error(id, RpcErrorCode::unsupported_version, "unsupported protocol version",
               {{"supported", json::array{kStatelessVersion}}, {"requested", version}});
    return std::nullopt;
  }
  if (const Field capabilities = meta["io.modelcontextprotocol/clientCapabilities"]; !capabilities)
    throw invalid_field(capabilities.path(), "is required");
  return Era::stateless;
}

// Reads JSON-RPC messages from standard input and answers them. Tool calls run concurrently.
class Session {
 public:
  Session(const Executor& executor, Workspace& workspace)
      : workspace_(workspace), calls_(executor) {}

  Task<> run() { return finally(read_messages(), calls_.stop()); }

 private:
  Task<> read_messages() {
    Stream input = open_stdin_stream();
    ReadBuffer buffer;
    // Whether the input is in the middle of a line that was refused as too long.
    bool is_skipping = false;
    // How many bytes at the start of the buffer are known to hold no newline.
    size_t searched = 0;
    while (co_await buffer.fill(input, 2 * searched)) {
      size_t end = buffer.data().find('\n', searched);
      while (end != std::string::npos) {
        const std::string_view line = trim(without_bom(buffer.data().substr(0, end)));
        if (!std::exchange(is_skipping, false) && !line.empty()) receive(line);
        buffer.consume(end + 1);
        end = buffer.data().find('\n');
      }
      if (buffer.data().size() > kMaxMessageLength) {
        if (!std::exchange(is_skipping, true))
          send_error(nullptr, RpcErrorCode::bad_request,
                     cat("a message has at most ", kMaxMessageLength / kMiB, " MiB"));
        buffer.consume(buffer.data().size());
      }
      searched = buffer.data().size();
    }
  }

  void receive(std::string_view line) {
    json::value id;
    RpcErrorCode code = RpcErrorCode::not_json;
    try {
      const json::value message = parse_json(line, "the message");
      code = RpcErrorCode::bad_request;
      const Field request{message};
      id = request["id"].value_or(json::value());
      const auto method = request["method"].as<std::string>();
      code = RpcErrorCode::bad_parameters;
      dispatch(id, method, member_or_empty(message, "params"));
    } catch (const Error& error) {
      if (error.system_errno() == EPIPE) throw;
      if (code != RpcErrorCode::bad_parameters || !id.is_null()) send_error(id, code, error.what());
    }
  }

  void dispatch(const json::value& id, const std::string& method, const json::value& given) {
    const Field parameters{given, "params"};
    if (method == "notifications/cancelled") {
      active_calls_.erase(to_text(parameters["requestId"].as<json::value>()));
      cancelled_.notify_all();
    }
    // A message without an id is a notification, which gets no response.
    if (id.is_null()) return;
    const std::optional<Era> accepted = accept_version(id, parameters);
    if (!accepted) return;
    const Era era = *accepted;
    if (era == Era::stateless) {
      if (method == "server/discover") return send_constant(id, era, discover_result());
    } else {
      if (method == "initialize") return send_result(id, era, initialize_result(parameters));
      if (method == "ping") return send_result(id, era, json::object{});
    }
    if (method == "tools/list")
      return send_constant(id, era, json::object{{"tools", describe_tools()}});
    if (method != "tools/call")
      return send_error(id, RpcErrorCode::no_method, "there is no method " + quote(method));

    const Tool& tool = tool_named(parameters["name"].as<std::string>());
    json::value arguments = member_or_empty(given, "arguments");
    if (active_calls_.size() >= kMaxCalls)
      return send_tool_result(id, era,
                              {cat(kMaxCalls, " calls are under way: wait for one to end"), true});
    if (!active_calls_.insert(to_text(id)).second)
      return send_error(id, RpcErrorCode::bad_request, "that id is in use");
    calls_.spawn(tool.name,
                 race(call(id, era, tool, std::move(arguments)), until_cancelled(to_text(id))));
  }

  Task<> call(json::value id, Era era, const Tool& tool, json::value arguments) {
    const Defer done{[&] { active_calls_.erase(to_text(id)); }};
    ToolResult result;
    try {
      result = co_await tool.call(workspace_, arguments);
    } catch (...) {
      const Error error = Error::from_unless_cancelled();
      result = {error.what(), true};
    }
    result.text.insert(0, workspace_.take_notice());
    send_tool_result(id, era, result);
  }

  Task<> until_cancelled(std::string id) {
    co_await cancelled_.until([&] { return !active_calls_.contains(id); });
  }

  Workspace& workspace_;
  // The request ids of the running tool calls. Removing an id and notifying `cancelled_` cancels
  // its call.
  std::set<std::string> active_calls_;
  Notifier cancelled_;
  TaskGroup calls_;
};

}  // namespace

Task<int> serve(ClientOptions client, SandboxOptions options, std::string existing) {
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  Workspace workspace{std::move(client), std::move(options), std::move(existing)};
  Session session{co_await boost::asio::this_coro::executor, workspace};
  co_await finally(interruptible(signals, race(session.run(), workspace.keep_alive())),
                   workspace.close());
  co_return 0;
}

}  // namespace space::cli::mcp
