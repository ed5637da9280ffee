// `space history` and `space logs`: what a sandbox has run, and what that has printed.
#include <set>

#include "cli/client/remote_process.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"
#include "control/sandboxes/command_record.hpp"
#include "protocol/messages.hpp"

namespace space::cli {
namespace {

struct HistoryOptions {
  std::string sandbox;
  std::string process;
  bool follows = false;
};

// Returns a command as one line, without the shell that only runs it.
std::string command_line_of(const json::value& record) {
  const auto argv = from_json<std::vector<std::string>>(record.at("command"));
  const std::string program = fs::path{argv.at(0)}.filename();
  const bool is_script = (program == "sh" || program == "bash") &&
                         ((argv.size() == 3 && argv[1] == "-c") ||
                          (argv.size() == 4 && argv[1] == "-l" && argv[2] == "-c"));
  std::vector<std::string> words;
  std::ranges::transform(argv, std::back_inserter(words), shell_word);
  return escape_control_codes(is_script ? argv.back() : join(words, " ")) +
         (record.at("command_truncated") == true ? " [cut]" : "") +
         (record.at("command_masked") == true ? " [masked]" : "");
}

std::string outcome_of(const json::value& record) {
  if (record.at("state") != "exited") return cell(record, "state");
  if (record.at("cause") == "exit") return "exit " + cell(record, "exit_code");
  return record.at("cause") == "signal" ? "signal " + cell(record, "signal")
                                        : cell(record, "cause");
}

std::string duration_of(const json::value& record) {
  const auto time_at = [&](const char* key) {
    return record.at(key).is_null() ? now() : parse_time(text_at(record, key)).value();
  };
  const int64_t ms = (time_at("ended_at") - time_at("started_at")) / 1ms;
  return ms < 10'000 ? cat(ms, "ms") : format_duration(std::chrono::seconds{ms / 1000});
}

Task<json::array> history_of(ApiClient& api, std::string sandbox) {
  json::array commands = co_await api.list(sandbox_path(sandbox) + "/commands");
  std::ranges::reverse(commands);
  co_return commands;
}

Task<int> show_history(ClientOptions client, HistoryOptions options, Format format) {
  ApiClient api{client};
  const json::array commands = co_await history_of(api, options.sandbox);
  if (format == Format::json) co_return print_result(commands, format, {});
  std::vector<Row> rows{{"#", "ID", "STARTED", "TOOK", "OUTCOME", "USER", "FOLDER", "COMMAND"}};
  for (const json::value& each : commands) {
    rows.push_back({cell(each, "number"), cell(each, "process_id"), cell(each, "started_at"),
                    duration_of(each), outcome_of(each), cell(each, "user"), cell(each, "cwd"),
                    command_line_of(each)});
  }
  print_table(rows);
  co_return 0;
}

// Prints the output of one of several processes in whole lines, each with the process's label.
class LabelledOutput {
 public:
  explicit LabelledOutput(const std::string& id) {
    const std::string app = protocol::app_process_id("");
    label_ = escape_control_codes(id.starts_with(app) ? id.substr(app.size())
                                                      : id.substr(id.size() - 8));
  }

  void add(std::string_view bytes) {
    constexpr size_t kMaxLineBytes = 64 * kKiB;
    for (const char byte : bytes) {
      if (byte != '\n') line_ += byte;
      if (byte == '\n' || line_.size() >= kMaxLineBytes) end_line();
    }
  }
  void finish() {
    if (!line_.empty()) end_line();
  }

 private:
  void end_line() { print(label_, " | ", strip_control_codes(std::exchange(line_, {}))); }

  std::string label_;
  std::string line_;
};

// Prints what the history has of a command whose sandbox cannot give all of its output.
void print_kept_output(const json::value& record, const RemoteProcess::Output& output) {
  const std::string tail = text_at(record, "output_tail");
  if (record.at("output_bytes").to_number<size_t>() > control::CommandDetails::kTailBytes)
    print_diagnostic("only the end of the output of ", cell(record, "process_id"), " is kept");
  output(STDOUT_FILENO, tail);
}

Task<> print_output(ApiClient& api, HistoryOptions options, bool is_running,
                    RemoteProcess::Output output) {
  try {
    if (is_running) {
      RemoteProcess::Existing wanted{.id = options.process, .follows = options.follows};
      RemoteProcess process{api, options.sandbox, wanted, RemoteProcess::Mode::output_only, output};
      co_return co_await process.run();
    }
  } catch (const Error& error) {
    if (!error.has_reason("process_expired")) throw;
  }
  if (!SessionId::is_valid(options.process))
    throw Error(Code::failed_precondition,
                "an app's output can be read only while its sandbox runs");
  ApiClient::Request request{"GET",
                             cat(sandbox_path(options.sandbox), "/commands/", options.process)};
  print_kept_output(co_await api.call(std::move(request)), output);
}

Task<> print_labelled(ApiClient& api, HistoryOptions options, std::string id) {
  LabelledOutput lines{id};
  options.process = std::move(id);
  const RemoteProcess::Output output = [&](int, std::string_view bytes) { lines.add(bytes); };
  co_await print_output(api, options, /*is_running=*/true, output);
  lines.finish();
}

Task<json::array> processes_of(ApiClient& api, std::string sandbox) {
  return api.list(sandbox_path(sandbox) + "/processes", "&all=true");
}

// Follows every process, and looks for new ones. An app that has restarted has a new pid.
Task<> follow_all(ApiClient& api, HistoryOptions options, TaskGroup& readers) {
  for (std::set<std::string> seen;; co_await sleep_for(1s)) {
    ApiClient::Request request{"GET", sandbox_path(options.sandbox)};
    if ((co_await api.call(std::move(request))).at("state") != "running") continue;
    for (const json::value& process : co_await processes_of(api, options.sandbox)) {
      const std::string id = text_at(process, "process_id");
      if (process.at("terminal") == false && seen.insert(cat(id, cell(process, "pid"))).second)
        readers.spawn("reading " + id, print_labelled(api, options, id));
    }
  }
}

Task<> print_all(ApiClient& api, HistoryOptions options, bool is_running) {
  json::array processes;
  if (is_running) processes = co_await processes_of(api, options.sandbox);
  std::set<std::string> in_guest;
  for (const json::value& process : processes) in_guest.insert(text_at(process, "process_id"));
  for (const json::value& record : co_await history_of(api, options.sandbox)) {
    if (record.at("terminal") == true || in_guest.contains(text_at(record, "process_id"))) continue;
    LabelledOutput lines{text_at(record, "process_id")};
    print_kept_output(record, [&](int, std::string_view bytes) { lines.add(bytes); });
    lines.finish();
  }
  if (options.follows) {
    TaskGroup readers{co_await boost::asio::this_coro::executor};
    co_return co_await finally(follow_all(api, options, readers), readers.stop());
  }
  for (const json::value& process : processes) {
    if (process.at("terminal") == false)
      co_await print_labelled(api, options, text_at(process, "process_id"));
  }
}

Task<int> show_logs(ClientOptions client, HistoryOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"GET", sandbox_path(options.sandbox)};
  const bool is_running = (co_await api.call(std::move(request))).at("state") == "running";
  if (options.process.empty()) {
    co_await print_all(api, options, is_running);
    co_return 0;
  }
  options.process = co_await find_process(api, options.sandbox, options.process);
  // A log is read by a person, whose terminal the sandbox must not control. A file gets every byte.
  const RemoteProcess::Output output = [](int descriptor, std::string_view bytes) {
    write_all(descriptor, ::isatty(descriptor) == 1 ? strip_control_codes(bytes) : cat(bytes));
  };
  co_await print_output(api, options, is_running, output);
  co_return 0;
}

}  // namespace

void add_history_commands(CommandTree& tree) {
  const ClientCommands<HistoryOptions> commands{tree};
  HistoryOptions& options = commands.options();
  tree.add_json(commands.add_for_sandbox(
      "history", "List the commands that a sandbox has run, oldest first", show_history));

  CLI::App& logs = commands.add_for_sandbox(
      "logs", "Show the output of a sandbox's commands and apps", show_logs);
  logs.add_option("process", options.process, "Only this one: a command's id, or an app's name");
  logs.add_flag("-f,--follow", options.follows, "Go on as more is printed");

  tree.add_examples(R"(
space history dev
space logs dev
space logs dev web -f
)");
}

}  // namespace space::cli
