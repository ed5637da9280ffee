// The flags of the commands that speak to a server.
#include "cli/commands/client_flags.hpp"

#include "cli/mcp/server.hpp"
#include "cli/client/lookup.hpp"

namespace space::cli {
namespace {

class ClientCommands : ClientFlags {
 public:
  explicit ClientCommands(CommandTree& tree) : ClientFlags(tree) {
    add_run();
    add_sandbox();
    add_checkpoint();
    add_egress();
    add_exec_and_shell();
    add_copy();
    add_port_forward();
    add_mcp();
  }

 private:
  void add_sandbox_settings(CLI::App& command) {
    setting(command, "--template", sandbox_.template_ref, "What to make the sandbox from");
    setting(command, "--image", sandbox_.image,
            "Or an image such as python:3.13, which is imported on first use");
    repeatable(command, "-v,--volume", sandbox_.volumes, "VOLUME:PATH, or VOLUME:PATH:ro");
    add_size_settings(command, sandbox_);
    add_network_settings(command, sandbox_);
  }

  static void add_variables(CLI::App& command, std::vector<std::string>& env) {
    repeatable(command, "-e,--env", env, "NAME=VALUE");
  }

  void add_command_settings(CLI::App& command, bool for_shell) {
    add_variables(command, command_.env);
    setting(command, "--cwd", command_.cwd, "The command's folder");
    setting(command, "--user", command_.user, "Who runs the command");
    setting(command, "--timeout", command_.timeout, "When to kill the command, such as 30s");
    if (!for_shell)
      switch_for(command, "-i,--interactive", command_.interactive, "Pass standard input on");
    command.add_option("command", command_.argv, "The program and its arguments, after --")
        ->required(!for_shell);
  }

  void add_id(CLI::App& command) {
    command.add_option("sandbox", id_, "Its name, its id, or either end of that")->required();
  }

  // For a command whose first argument is a sandbox. When `work` runs, `id_` is its whole id.
  CLI::App& add_for_sandbox(const std::string& name, const std::string& help,
                            std::function<Task<int>()> work, CLI::App* parent = nullptr) {
    CLI::App& command = add_client_command(
        name, help, [this, work = std::move(work)] { return with_whole_id(work); }, parent);
    add_id(command);
    return command;
  }

  Task<int> with_whole_id(std::function<Task<int>()> work) {
    ApiClient api{client()};
    id_ = co_await find_sandbox(api, id_);
    co_return co_await work();
  }

  void add_idle_settings(CLI::App& command) {
    setting(command, "--idle-timeout", sandbox_.idle_timeout,
            "How long it may be idle, such as 10m");
    setting(command, "--suspended-retention", sandbox_.suspended_retention,
            "How long it may stay suspended before it is deleted");
  }

  void add_mcp() {
    CLI::App& command = add_client_command(
        "mcp", "Give a coding agent a sandbox, as an MCP server on standard input and output",
        [this] { return mcp::serve(client(), sandbox_, id_); });
    add_sandbox_settings(command);
    add_variables(command, sandbox_.env);
    add_idle_settings(command);
    setting(command, "--sandbox", id_, "Use this one, and leave it, in place of making one");
  }

  void add_run() {
    CLI::App& command = add_client_command("run", "Run a command in a throw-away sandbox",
                                           [this] { return run(client(), sandbox_, command_); });
    add_sandbox_settings(command);
    add_command_settings(command, false);
    command.positionals_at_end();
  }

  void add_sandbox() {
    CLI::App* group =
        tree_.add_group("sandbox", "Create, list, suspend, wake, fork and delete sandboxes");
    CLI::App& create = add_client_command(
        "create", "Create a sandbox, and print its id",
        [this] { return sandbox_create(client(), sandbox_, tree_.format()); }, group);
    add_sandbox_settings(create);
    setting(create, "--name", sandbox_.name, "A name to know it by");
    add_variables(create, sandbox_.env);
    repeatable(create, "--metadata", sandbox_.metadata, "KEY=VALUE, to find it by");
    setting(create, "--from-checkpoint", sandbox_.from_checkpoint,
            "A snapshot's id, in place of a template");
    add_idle_settings(create);
    setting(create, "--idle-action", sandbox_.idle_action, "What happens then: suspend or delete");
    setting(create, "--max-lifetime", sandbox_.max_lifetime,
            "When it is deleted, whatever it does");
    tree_.add_json(create);

    CLI::App& list = add_client_command(
        "list", "List sandboxes, newest first",
        [this] { return sandbox_list(client(), where_, tree_.format()); }, group);
    repeatable(list, "--where", where_, "Only those with this metadata: KEY=VALUE");
    tree_.add_json(list);
    CLI::App& get = add_for_sandbox(
        "get", "Show a sandbox", [this] { return sandbox_get(client(), id_, tree_.format()); },
        group);
    tree_.add_json(get);
    CLI::App& remove = add_client_command(
        "delete", "Delete sandboxes", [this] { return sandbox_delete(client(), ids_, where_); },
        group);
    remove.add_option("sandboxes", ids_, "Their names or ids");
    // No variable: one that was set for a listing must not widen a delete.
    remove.add_option("--where", where_, "All with this metadata: KEY=VALUE; may be repeated")
        ->allow_extra_args(false);
    add_lifecycle(group);
  }

  void add_lifecycle(CLI::App* group) {
    for (const auto& [verb, help] : std::initializer_list<std::pair<const char*, const char*>>{
             {"pause", "Freeze sandboxes, which keep their memory"},
             {"resume", "Let paused sandboxes run"},
             {"suspend", "Save sandboxes, and free their memory"},
             {"restore", "Let suspended sandboxes run"},
             {"wake", "Resume or restore sandboxes, as each needs"},
             {"stop", "End the processes of sandboxes, and keep their files"},
             {"kill", "Stop sandboxes without letting them write out their files"},
             {"start", "Boot stopped or failed sandboxes on their files"}}) {
      add_client_command(
          verb, help, [this, verb] { return sandbox_act(client(), ids_, verb); }, group)
          .add_option("sandboxes", ids_, "Their names or ids")
          ->required();
    }

    CLI::App& fork = add_for_sandbox(
        "fork", "Copy a running sandbox, and print the copies' ids",
        [this] { return sandbox_fork(client(), id_, count_); }, group);
    setting(fork, "--count", count_, "How many, up to 100");

    CLI::App& update = add_for_sandbox(
        "update", "Change a sandbox", [this] { return sandbox_update(client(), id_, sandbox_); },
        group);
    add_network_settings(update, sandbox_);
    repeatable(update, "--metadata", sandbox_.metadata, "KEY=VALUE, in place of all that it has");
    setting(update, "--vcpu", sandbox_.vcpu, "Its CPU quota, until it next starts or is restored");
    setting(update, "--memory-mib", sandbox_.memory_mib, "Its memory, from its next start");
    from_flags_alone(update);

    CLI::App& timeout = add_for_sandbox(
        "set-timeout", "Restart a sandbox's idle clock, with a new limit",
        [this] { return sandbox_set_timeout(client(), id_, duration_); }, group);
    timeout.add_option("timeout", duration_, "Such as 10m")->required();
  }

  void add_egress() {
    CLI::App& log = add_for_sandbox(
        "log", "Show what was allowed and denied, oldest first",
        [this] { return egress_log(client(), id_, tree_.format()); },
        tree_.add_group("egress", "See what leaves a sandbox"));
    tree_.add_json(log);

    CLI::App* group =
        tree_.add_group("credential", "Keep secrets that sandboxes can use and never see");
    const auto add = [&](const char* name, const char* help,
                         std::function<Task<int>()> work) -> CLI::App& {
      CLI::App& command = add_client_command(name, help, std::move(work), group);
      command.add_option("name", credential_.name, "The credential's name")->required();
      return command;
    };
    CLI::App& create = add("add", "Store the secret on standard input",
                           [this] { return credential_add(client(), credential_); });
    setting(create, "--preset", credential_.preset, "github, npm, or with --host also git or pip");
    repeatable(create, "--host", credential_.hosts, "Where it may be sent");
    setting(create, "--header", credential_.header,
            "The header that carries it; Authorization by default");
    setting(create, "--scheme", credential_.scheme,
            "bearer, basic or raw; bearer by default for Authorization, else raw");
    setting(create, "--username", credential_.username, "For basic");
    setting(create, "--file", credential_.file,
            "Read it from this file in the server's --credentials-dir instead");
    add("rotate", "Replace the secret with that on standard input",
        [this] { return credential_rotate(client(), credential_.name); });
    add("delete", "Delete a credential that no sandbox uses",
        [this] { return credential_delete(client(), credential_.name); });
    tree_.add_json(add_client_command(
        "list", "List credentials", [this] { return credential_list(client(), tree_.format()); },
        group));
  }

  void add_checkpoint() {
    CLI::App* group = tree_.add_group(
        "checkpoint", "Take checkpoints of a sandbox, review what has changed, and go back");
    const auto add = [&](const char* name, const char* help,
                         std::function<Task<int>()> work) -> CLI::App& {
      return add_for_sandbox(name, help, std::move(work), group);
    };
    const auto add_name = [this](CLI::App& command) {
      command.add_option("checkpoint", name_, "Its name or id")->required();
    };

    CLI::App& create = add("create", "Take a checkpoint, and print its id",
                           [this] { return checkpoint_create(client(), id_, name_, duration_); });
    create.add_option("name", name_, "A name to know it by");
    setting(create, "--retention", duration_, "When to delete it, such as 7d");
    tree_.add_json(add("list", "List a sandbox's snapshots, newest first",
                       [this] { return checkpoint_list(client(), id_, tree_.format()); }));

    CLI::App& diff = add("diff", "List the files that have changed since a checkpoint", [this] {
      return checkpoint_diff(client(), id_, name_, path_, tree_.format());
    });
    add_name(diff);
    diff.add_option("folder", path_, "Only beneath this folder");
    tree_.add_json(diff);

    CLI::App& rollback =
        add("rollback", "Go back to a checkpoint, and give up all that came after",
            [this] { return checkpoint_rollback(client(), id_, name_, !stay_suspended_); });
    add_name(rollback);
    switch_for(rollback, "--stay-suspended", stay_suspended_, "Do not wake it afterwards");
    add_name(add("delete", "Delete a checkpoint",
                 [this] { return checkpoint_delete(client(), id_, name_); }));

    CLI::App& schedule = add("schedule", "Take checkpoints periodically", [this] {
      return checkpoint_schedule(client(), id_, duration_, keep_);
    });
    schedule.add_option("interval", duration_, "Such as 15m, or off")->required();
    setting(schedule, "--keep", keep_, "How many of the newest to keep");
  }

  void add_exec_and_shell() {
    CLI::App& run = add_client_command("exec", "Run a command in a sandbox",
                                       [this] { return exec(client(), id_, command_); });
    add_id(run);
    add_command_settings(run, false);
    CLI::App& open = add_client_command("shell", "Open a terminal in a sandbox",
                                        [this] { return shell(client(), id_, command_); });
    add_id(open);
    add_command_settings(open, true);
  }

  void add_copy() {
    CLI::App& command =
        add_client_command("cp", "Copy a file or folder to or from a sandbox",
                           [this] { return copy(client(), from_, to_, command_.user); });
    command.add_option("from", from_, "PATH or SANDBOX:PATH")->required();
    command.add_option("to", to_, "SANDBOX:PATH or PATH")->required();
    setting(command, "--user", command_.user, "Whose access to use in the sandbox");
  }

  void add_port_forward() {
    CLI::App& command =
        add_for_sandbox("port-forward", "Reach a sandbox's port through a local one",
                        [this] { return port_forward(client(), id_, to_); });
    command.add_option("ports", to_, "PORT, or LOCAL:PORT")->required();
  }

  SandboxOptions sandbox_;
  CommandOptions command_;
  CredentialOptions credential_;
  std::vector<std::string> ids_;
  std::vector<std::string> where_;
  std::string id_;
  std::string name_;
  std::string duration_;
  std::string path_ = "/";
  int64_t count_ = 1;
  std::optional<int64_t> keep_;
  bool stay_suspended_ = false;
  std::string from_;
  std::string to_;
};

}  // namespace

std::shared_ptr<void> add_client_commands(CommandTree& tree) {
  return std::make_shared<ClientCommands>(tree);
}

}  // namespace space::cli
