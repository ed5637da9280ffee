#include "cli/program.hpp"

#include <sys/stat.h>

#include <csignal>

#include "cli/commands/commands.hpp"

namespace space::cli {
namespace {

constexpr std::string_view kFirstSteps = R"(First steps:
  sudo space up                                  # a server on this machine
  space run -- python3 -c 'print(6 * 7)'         # in another terminal
  space sandbox create --name dev && space shell dev

Each command has --help, with examples.)";

// `space --help` lists the commands in this order.
void add_all_commands(CommandTree& tree, const GuestPrograms& programs) {
  add_up_command(tree, programs);
  add_serve_commands(tree, programs);
  add_migrate_command(tree);
  add_down_command(tree, programs);
  add_env_command(tree);
  add_doctor_command(tree, programs);
  add_bench_command(tree, programs);
  add_internal_commands(tree);
  add_run_command(tree);
  add_sandbox_commands(tree);
  add_checkpoint_commands(tree);
  add_egress_commands(tree);
  add_credential_commands(tree);
  add_exec_and_shell_commands(tree);
  add_history_commands(tree);
  add_event_commands(tree);
  add_cp_command(tree);
  add_sync_command(tree);
  add_port_forward_command(tree);
  add_ssh_commands(tree);
  add_mcp_command(tree);
  add_template_commands(tree);
  add_recording_commands(tree);
  add_volume_commands(tree);
  add_warm_pool_commands(tree);
  add_quota_commands(tree);
  add_node_commands(tree);
  add_login_commands(tree);
  add_org_commands(tree);
  add_user_commands(tree);
  add_key_commands(tree);
  add_audit_command(tree);
  add_completion_commands(tree);
}

Task<> store_exit_code(Task<int> command, int& exit_code) {
  exit_code = co_await std::move(command);
}

}  // namespace

int main(int argc, char** argv, std::string_view version, const GuestPrograms& programs) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  // Engine processes outlive the server, so they must not inherit descriptors that our parent left
  // open.
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  // Ignore the caller's umask. Code that creates a private file passes a strict mode itself.
  ::umask(022);

  CommandTree tree;
  tree.app.set_version_flag("--version", cat("space ", version));
  tree.app.require_subcommand(1);
  add_all_commands(tree, programs);
  // The footer is set last, because a subcommand inherits the footer that its parent has when the
  // subcommand is added.
  tree.app.footer(std::string{kFirstSteps});
  int exit_code = 2;
  try {
    tree.parse({argv + std::min(argc, 1), argv + argc});
    exit_code = 1;
    run_loop([&](const Executor& executor) {
      return store_exit_code(tree.chosen(executor), exit_code);
    });
  } catch (const CLI::ParseError& error) {
    if (tree.app.exit(error) == 0) return 0;
    if (error.get_exit_code() == static_cast<int>(CLI::ExitCodes::ExtrasError) &&
        std::ranges::any_of(std::array{"run", "exec", "shell", "ssh"},
                            [&](const char* name) { return tree.app.got_subcommand(name); }))
      print_diagnostic("a command's own flags go after --");
  } catch (...) {
    const Error error = Error::from();
    if (error.code() == Code::cancelled) return 128 + SIGINT;
    print_diagnostic(error.what());
  }
  return exit_code;
}

}  // namespace space::cli
