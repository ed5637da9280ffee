// `space run`, `space exec` and `space shell`: run one command in a sandbox.
#include <termios.h>

#include "base/defer.hpp"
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

// The options of `space exec` and `space shell`.
struct ExecOptions {
  // A name or an abbreviated id. `run_in_existing_sandbox` resolves it, so that a failure gives
  // exit code 125.
  std::string sandbox;
  CommandOptions command;
};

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
  // The guest's terminal does the echoing and line editing, so ours is put in raw mode.
  termios cooked{};
  const bool is_raw = mode == Mode::terminal && ::tcgetattr(STDIN_FILENO, &cooked) == 0;
  const Defer restore{[&] {
    if (is_raw) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked);
  }};
  if (termios raw = cooked; is_raw) {
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  co_await on_failure(interruptible(signals, process.run()), process.kill_if_running());
  co_return process.exit_code();
}

Task<int> run_handler(ClientOptions client, RunOptions options, Format /*format*/) {
  return exit_code_of(run_in_new_sandbox(std::move(client), std::move(options.sandbox),
                                         std::move(options.command)));
}

Task<int> exec_handler(ClientOptions client, ExecOptions options, Format /*format*/) {
  const Mode mode = mode_of(options.command);
  return exit_code_of(run_in_existing_sandbox(std::move(client), std::move(options.sandbox),
                                              std::move(options.command), mode));
}

Task<int> shell_handler(ClientOptions client, ExecOptions options, Format /*format*/) {
  if (options.command.argv.empty()) options.command.argv = {"/bin/sh", "-c", R"(exec "$SHELL" -l)"};
  return exit_code_of(run_in_existing_sandbox(std::move(client), std::move(options.sandbox),
                                              std::move(options.command), Mode::terminal));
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
  add_argv(exec, options.command)->required();

  CLI::App& shell = commands.add("shell", "Open a terminal in a sandbox", shell_handler);
  add_sandbox_argument(shell, options.sandbox);
  add_process_settings(shell, options.command);
  add_argv(shell, options.command);

  tree.add_examples(R"(
space exec dev -- ls -l
space exec -i dev -- wc -l < notes.txt
space shell dev
space shell dev --user root
)");
}

}  // namespace space::cli
