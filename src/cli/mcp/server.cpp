#include "cli/mcp/server.hpp"

#include <set>

#include "base/defer.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "cli/mcp/tools.hpp"

namespace space::cli::mcp {
namespace {

constexpr size_t kMaxMessageLength = 16 * kMiB;
constexpr size_t kMaxCalls = 16;
// Newest first. Tools that answer in text are the same in all of them.
constexpr std::array kRevisions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

constexpr const char* kInstructions =
    "These tools work in one disposable Linux sandbox, apart from the user's machine. Its files "
    "and "
    "background processes last between calls. It reaches only the hosts that the user has allowed: "
    "if a download fails, see blocked_requests. Credentials are added to requests outside the "
    "sandbox, so do not look for them in it.";

enum class Fault : int16_t {
  not_json = -32700,
  bad_request = -32600,
  no_method = -32601,
  bad_parameters = -32602
};

void answer(const json::value& id, json::value result) {
  print(to_text(json::object{{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}}));
}

void refuse(const json::value& id, Fault fault, std::string_view message) {
  const json::object error{{"code", static_cast<int>(fault)}, {"message", message}};
  print(to_text(json::object{{"jsonrpc", "2.0"}, {"id", id}, {"error", error}}));
}

// A tool's failure is a result, so that the model reads it and can try something else.
void answer_call(const json::value& id, const Outcome& outcome) {
  const json::object text{{"type", "text"}, {"text", outcome.text}};
  answer(id, json::object{{"content", json::array{text}}, {"isError", outcome.is_error}});
}

json::value member_or_empty(const json::value& object, std::string_view key) {
  return Field{object}[key] ? object.at(key) : json::object{};
}

json::object greeting(const Field& parameters) {
  const auto* known =
      std::ranges::find(kRevisions, parameters["protocolVersion"].as<std::string>());
  return {{"protocolVersion", known == kRevisions.end() ? kRevisions[0] : *known},
          {"capabilities", json::object{{"tools", json::object{}}}},
          {"serverInfo", json::object{{"name", "space"}, {"version", "1"}}},
          {"instructions", kInstructions}};
}

class Session {
 public:
  Session(const Executor& executor, Workspace& workspace)
      : workspace_(workspace), calls_(executor) {}

  Task<> run() { return finally(read_messages(), calls_.stop()); }

 private:
  Task<> read_messages() {
    Stream input = own_input();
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
          refuse(nullptr, Fault::bad_request,
                 cat("a message has at most ", kMaxMessageLength / kMiB, " MiB"));
        buffer.consume(buffer.data().size());
      }
      searched = buffer.data().size();
    }
  }

  void receive(std::string_view line) {
    json::value id;
    Fault fault = Fault::not_json;
    try {
      const json::value message = parse_json(line, "the message");
      fault = Fault::bad_request;
      const Field request{message};
      id = request["id"].value_or(json::value());
      const auto method = request["method"].as<std::string>();
      fault = Fault::bad_parameters;
      dispatch(id, method, member_or_empty(message, "params"));
    } catch (const Error& error) {
      if (error.system_errno() == EPIPE) throw;
      if (fault != Fault::bad_parameters || !id.is_null()) refuse(id, fault, error.what());
    }
  }

  void dispatch(const json::value& id, const std::string& method, const json::value& given) {
    const Field parameters{given, "params"};
    if (method == "notifications/cancelled") {
      wanted_.erase(to_text(parameters["requestId"].as<json::value>()));
      cancelled_.notify_all();
    }
    if (id.is_null()) return;  // A notification gets no answer.
    if (method == "initialize") return answer(id, greeting(parameters));
    if (method == "ping") return answer(id, json::object{});
    if (method == "tools/list") return answer(id, json::object{{"tools", describe_tools()}});
    if (method != "tools/call")
      return refuse(id, Fault::no_method, "there is no method " + quote(method));

    const Tool& tool = tool_named(parameters["name"].as<std::string>());
    json::value arguments = member_or_empty(given, "arguments");
    if (wanted_.size() >= kMaxCalls)
      return answer_call(id, {cat(kMaxCalls, " calls are under way: wait for one to end"), true});
    if (!wanted_.insert(to_text(id)).second)
      return refuse(id, Fault::bad_request, "that id is in use");
    calls_.spawn(tool.name,
                 race(call(id, tool, std::move(arguments)), until_cancelled(to_text(id))));
  }

  Task<> call(json::value id, const Tool& tool, json::value arguments) {
    const Defer done{[&] { wanted_.erase(to_text(id)); }};
    Outcome outcome;
    try {
      outcome = co_await tool.call(workspace_, arguments);
    } catch (...) {
      const Error error = Error::from_unless_cancelled();
      outcome = {error.what(), true};
    }
    outcome.text.insert(0, workspace_.take_news());
    answer_call(id, outcome);
  }

  Task<> until_cancelled(std::string id) {
    co_await cancelled_.until([&] { return !wanted_.contains(id); });
  }

  Workspace& workspace_;
  std::set<std::string> wanted_;  // The ids of the calls under way.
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
