// `space run`, `exec`, `shell` and `attach`: connect this terminal to one command in a sandbox.
#include <termios.h>

#include "cli/client/remote_process.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"

namespace space::cli {
namespace {

using Mode = RemoteProcess::Mode;

struct RunOptions {
  SandboxOptions sandbox;
  CommandOptions command;
};

// The options of `space exec`, `shell` and `attach`.
struct ExecOptions {
  // A name or an abbreviated id. `run_in_existing_sandbox` resolves it, so that a failure gives
  // exit code 125.
  std::string sandbox;
  CommandOptions command;
  bool detaches = false;
  RemoteProcess::Existing existing;
};

// Puts our terminal in raw mode for as long as the result lives, because the guest's terminal does
// the echoing and line editing.
Guard pass_keys_through(Mode mode) {
  termios cooked{};
  if (mode != Mode::terminal || ::tcgetattr(STDIN_FILENO, &cooked) != 0) return {};
  termios raw = cooked;
  ::cfmakeraw(&raw);
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  return Guard{[cooked] { ::tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked); }};
}

Mode mode_of(const CommandOptions& command) {
  return command.interactive ? Mode::with_input : Mode::output_only;
}

Task<> wait_and_run(ApiClient& api, const json::value& accepted, RemoteProcess& process) {
  co_await api.wait_for_operation(accepted);
  co_await process.run();
}

Task<int> run_in_new_sandbox(ClientOptions client, SandboxOptions sandbox, CommandOptions command) {
  // Validate --env now, so that a typo fails before a sandbox is created.
  parse_assignments(command.env);
  ApiClient api{client};
  const json::object body = co_await sandbox_body(api, sandbox);
  // Signals are blocked from here on, so that Ctrl-C cannot end us after the sandbox is created but
  // before we know the id to delete.
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  ApiClient::Request create{"POST", "/sandboxes", body};
  const json::value accepted = co_await api.call(std::move(create));
  const std::string id = text_at(accepted, "sandbox_id");
  RemoteProcess process{api, id, command, mode_of(command)};
  co_await finally(interruptible(signals, wait_and_run(api, accepted, process)),
                   delete_sandbox(api, id));
  co_return process.exit_code();
}

Task<int> run_in_existing_sandbox(ClientOptions client, std::string sandbox, CommandOptions command,
                                  Mode mode) {
  ApiClient api{client};
  sandbox = co_await find_sandbox(api, sandbox);
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  RemoteProcess process{api, std::move(sandbox), command, mode};
  const Guard raw_mode = pass_keys_through(mode);
  co_await on_failure(interruptible(signals, process.run()), process.kill_if_running());
  co_return process.exit_code();
}

Task<int> start_detached(ClientOptions client, ExecOptions options) {
  ApiClient api{client};
  const std::string sandbox = co_await find_sandbox(api, options.sandbox);
  RemoteProcess process{api, sandbox, options.command, mode_of(options.command),
                        [](int, std::string_view) {}};
  print(co_await process.start());
  co_return 0;
}

// An interrupt only ends our own reading. The command is someone else's, and runs on.
Task<int> attach_to_process(ClientOptions client, ExecOptions options) {
  ApiClient api{client};
  const std::string sandbox = co_await find_sandbox(api, options.sandbox);
  options.existing.id = co_await find_process(api, sandbox, options.existing.id);
  Mode mode = mode_of(options.command);
  if (::isatty(STDIN_FILENO) == 1 && SessionId::is_valid(options.existing.id)) {
    ApiClient::Request request{"GET",
                               cat(sandbox_path(sandbox), "/commands/", options.existing.id)};
    if ((co_await api.call(std::move(request))).at("terminal") == true) mode = Mode::terminal;
  }
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  RemoteProcess process{api, sandbox, options.existing, mode};
  const Guard raw_mode = pass_keys_through(mode);
  co_await interruptible(signals, process.run());
  co_return process.has_exited() ? process.exit_code() : 0;
}

Task<int> run_handler(ClientOptions client, RunOptions options, Format /*format*/) {
  return exit_code_of(run_in_new_sandbox(std::move(client), std::move(options.sandbox),
                                         std::move(options.command)));
}

Task<int> exec_handler(ClientOptions client, ExecOptions options, Format /*format*/) {
  if (options.detaches) return exit_code_of(start_detached(std::move(client), std::move(options)));
  const Mode mode = mode_of(options.command);
  return exit_code_of(run_in_existing_sandbox(std::move(client), std::move(options.sandbox),
                                              std::move(options.command), mode));
}

Task<int> shell_handler(ClientOptions client, ExecOptions options, Format /*format*/) {
  if (options.command.argv.empty()) options.command.argv = {"/bin/sh", "-c", R"(exec "$SHELL" -l)"};
  return exit_code_of(run_in_existing_sandbox(std::move(client), std::move(options.sandbox),
                                              std::move(options.command), Mode::terminal));
}

Task<int> attach_handler(ClientOptions client, ExecOptions options, Format /*format*/) {
  return exit_code_of(attach_to_process(std::move(client), std::move(options)));
}

void add_process_settings(CLI::App& command, CommandOptions& options) {
  add_variables(command, options.env);
  setting(command, "--cwd", options.cwd, "The command's folder");
  setting(command, "--user", options.user, "Who runs the command");
  setting(command, "--timeout", options.timeout, "When to kill the command, such as 30s");
}

void add_interactive_switch(CLI::App& command, CommandOptions& options) {
  switch_setting(command, "-i,--interactive", options.interactive, "Pass standard input on");
}

CLI::Option* add_argv(CLI::App& command, CommandOptions& options) {
  return command.add_option("command", options.argv, "The program and its arguments, after --");
}

}  // namespace

void add_run_command(CommandTree& tree) {
  const ClientCommands<RunOptions> commands{tree};
  RunOptions& options = commands.options();

  CLI::App& run = commands.add("run", "Run a command in a throw-away sandbox", run_handler);
  add_sandbox_settings(run, options.sandbox);
  add_process_settings(run, options.command);
  add_interactive_switch(run, options.command);
  add_argv(run, options.command)->required();
  run.positionals_at_end();

  tree.add_examples(R"(
space run -- python3 -c 'print(6 * 7)'
space run --image node:22 --allow npm -- npm view left-pad version
)");
}

void add_exec_and_shell_commands(CommandTree& tree) {
  const ClientCommands<ExecOptions> commands{tree};
  ExecOptions& options = commands.options();

  CLI::App& exec = commands.add("exec", "Run a command in a sandbox", exec_handler);
  add_sandbox_argument(exec, options.sandbox);
  add_process_settings(exec, options.command);
  add_interactive_switch(exec, options.command);
  exec.add_flag("-d,--detach", options.detaches,
                "Print the process's id, and leave it running; with -i, its input stays open");
  add_argv(exec, options.command)->required();

  CLI::App& shell = commands.add("shell", "Open a terminal in a sandbox", shell_handler);
  add_sandbox_argument(shell, options.sandbox);
  add_process_settings(shell, options.command);
  add_argv(shell, options.command);

  CLI::App& attach =
      commands.add("attach", "Go back to a command or a terminal; Ctrl-] leaves a terminal running",
                   attach_handler);
  add_sandbox_argument(attach, options.sandbox);
  attach.add_option("process", options.existing.id, "Its id, from `space history`")->required();
  attach.add_option("--offset", options.existing.offset,
                    "The byte of its output to start at; a negative one counts from the end");
  add_interactive_switch(attach, options.command);

  tree.add_examples(R"(
space exec dev -- ls -l
space exec -i dev -- wc -l < notes.txt
space exec --detach dev -- make test
space attach dev 3f9a61c2
space shell dev
space shell dev --user root
)");
}

}  // namespace space::cli
