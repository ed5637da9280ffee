#include "base/crypto.hpp"
#include "base/signals.hpp"
#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "http/sse.hpp"

namespace space::cli {
namespace {

// The codes that shells and `docker run` use for failures that are not the command's own.
constexpr int kFailedToRun = 125;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kMostFruitlessTries = 20;

json::object command_body(const RunOptions& options) {
  Environment env;
  for (const std::string& entry : options.env) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos)
      throw Error(Code::invalid_argument, "--env takes NAME=VALUE, not ", quote(entry));
    env[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  json::object body{{"command", to_json(options.argv)}, {"env", to_json(env)}};
  if (!options.cwd.empty()) body["cwd"] = options.cwd;
  if (!options.user.empty()) body["user"] = options.user;
  if (!options.timeout.empty()) body["timeout"] = options.timeout;
  return body;
}

// Copies a command's output to our own until it exits, resuming wherever the stream breaks.
class Follower {
 public:
  Follower(ApiClient& api, ApiClient::Request request) : api_(api), request_(std::move(request)) {}

  Task<> follow() {
    for (int fruitless = 0; !exit_code; ++fruitless) {
      if (fruitless == kMostFruitlessTries)
        throw Error(Code::unavailable, "lost the command's output: ", last_problem_);
      if (fruitless > 1) co_await sleep_for(250ms);
      ApiClient::Request request = request_;
      if (!last_id_.empty()) request.headers.add("last-event-id", last_id_);
      const auto client = co_await api_.open(std::move(request));
      http::EventParser parser;
      while (const std::optional<std::string_view> piece = co_await read_piece(*client)) {
        for (const http::Event& event : parser.feed(*piece)) {
          if (!event.id.empty()) std::tie(last_id_, fruitless) = std::pair{event.id, 0};
          handle(event.name, parse_json(event.data, "an event"));
        }
      }
    }
  }

  std::optional<int> exit_code;

 private:
  Task<std::optional<std::string_view>> read_piece(http::Client& client) {
    try {
      if (const std::string_view piece = co_await client.reader().read_some(); !piece.empty())
        co_return piece;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
      last_problem_ = error.what();
    }
    co_return std::nullopt;
  }

  void handle(const std::string& type, const json::value& event) {
    if (type == "stdout" || type == "stderr") {
      write_all(type == "stdout" ? STDOUT_FILENO : STDERR_FILENO,
                from_base64(event.at("data_base64").as_string()).value_or(""));
    } else if (type == "resync_required") {
      complain("some output was dropped while no one was reading it");
    } else if (type == "error") {
      last_problem_ = text_at(event, "message");
    } else if (type == "process_exited") {
      exit_code = event.at("exit_code").to_number<int>();
      const std::string cause = text_at(event, "cause");
      if (cause == "timeout") complain("the command timed out");
      if (cause == "out_of_memory") complain("the command ran out of memory");
    }
  }

  ApiClient& api_;
  ApiClient::Request request_;
  std::string last_id_;
  std::string last_problem_;
};

Task<> run_in(ApiClient& api, const json::value& accepted, const json::value& command,
              int& exit_code) {
  co_await api.complete(accepted);
  Follower follower{api,
                    {"POST",
                     cat("/sandboxes/", text_at(accepted, "sandbox_id"), "/commands"),
                     command,
                     {{"accept", "text/event-stream"}}}};
  co_await follower.follow();
  exit_code = follower.exit_code.value_or(kFailedToRun);
}

Task<> delete_sandbox(ApiClient& api, std::string id) {
  ApiClient::Request request{"DELETE", "/sandboxes/" + id};
  json::value accepted = co_await api.call(std::move(request));
  co_await api.complete(std::move(accepted));
}

}  // namespace

Task<int> run(ClientOptions client, RunOptions options) {
  int exit_code = kFailedToRun;
  try {
    const json::value command = command_body(options);
    ApiClient api{client};
    // Held from here on, so that Ctrl-C cannot come between the create and knowing what to delete.
    Signals signals{SIGINT, SIGTERM, SIGHUP};
    ApiClient::Request create{"POST", "/sandboxes",
                              json::object{{"template", options.template_ref}}};
    const json::value accepted = co_await api.call(std::move(create));
    co_await finally(interruptible(signals, run_in(api, accepted, command, exit_code)),
                     delete_sandbox(api, text_at(accepted, "sandbox_id")));
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    if (error.system_errno() == EPIPE) co_return 128 + SIGPIPE;
    complain(error.what());
    const bool is_the_programs = std::string_view{error.what()}.starts_with("cannot run ");
    if (is_the_programs) exit_code = error.code() == Code::not_found ? kNotFound : kNotExecutable;
  }
  co_return exit_code;
}

}  // namespace space::cli
