// `space run`, `exec` and `shell`.
#include <termios.h>

#include "base/defer.hpp"
#include "cli/commands/commands.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/client/lookup.hpp"
#include "cli/client/remote_process.hpp"

namespace space::cli {
namespace {

using Mode = RemoteProcess::Mode;

Mode mode_of(const CommandOptions& command) {
  return command.interactive ? Mode::with_input : Mode::output_only;
}

Task<> wait_and_run(ApiClient& api, const json::value& accepted, RemoteProcess& process) {
  co_await api.complete(accepted);
  co_await process.run();
}

Task<int> run_in_new(ClientOptions client, SandboxOptions sandbox, CommandOptions command) {
  variables_from(command.env);  // So that a mistake here costs no sandbox.
  ApiClient api{client};
  const json::object body = co_await sandbox_body(api, sandbox);
  // Held from here on, so that Ctrl-C cannot come between the create and knowing what to delete.
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  ApiClient::Request create{"POST", "/sandboxes", body};
  const json::value accepted = co_await api.call(std::move(create));
  const std::string id = text_at(accepted, "sandbox_id");
  RemoteProcess process{api, id, command, mode_of(command)};
  co_await finally(interruptible(signals, wait_and_run(api, accepted, process)),
                   delete_sandbox(api, id));
  co_return process.exit_code();
}

Task<int> run_in(ClientOptions client, std::string sandbox, CommandOptions command, Mode mode) {
  ApiClient api{client};
  sandbox = co_await find_sandbox(api, sandbox);
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  RemoteProcess process{api, std::move(sandbox), command, mode};
  // The guest's terminal does the echoing and editing, so ours must pass every key on as it is.
  termios cooked{};
  const bool is_raw = mode == Mode::terminal && ::tcgetattr(STDIN_FILENO, &cooked) == 0;
  const Defer restore{[&] {
    if (is_raw) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked);
  }};
  if (termios raw = cooked; is_raw) {
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  co_await on_failure(interruptible(signals, process.run()), process.abandon());
  co_return process.exit_code();
}

}  // namespace

Task<int> run(ClientOptions client, SandboxOptions sandbox, CommandOptions command) {
  return exit_code_of(run_in_new(std::move(client), std::move(sandbox), std::move(command)));
}

Task<int> exec(ClientOptions client, std::string sandbox, CommandOptions command) {
  const Mode mode = mode_of(command);
  return exit_code_of(run_in(std::move(client), std::move(sandbox), std::move(command), mode));
}

Task<int> shell(ClientOptions client, std::string sandbox, CommandOptions command) {
  if (command.argv.empty()) command.argv = {"/bin/sh", "-c", R"(exec "$SHELL" -l)"};
  return exit_code_of(
      run_in(std::move(client), std::move(sandbox), std::move(command), Mode::terminal));
}

}  // namespace space::cli
