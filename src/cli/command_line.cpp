// The only file that knows CLI11. Every flag is also a SPACE_* variable.
#include <sys/stat.h>

#include <csignal>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace space::cli {
namespace {

using Command = std::function<Task<int>(const Executor&)>;

std::string variable_for(std::string_view flag) {
  std::string name = "SPACE_";
  for (const char c : flag.substr(flag.rfind("--") + 2))
    name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

template <class T>
CLI::Option* setting(CLI::App& app, const std::string& flag, T& value, const std::string& help) {
  return app.add_option(flag, value, help)->envname(variable_for(flag))->capture_default_str();
}

void switch_for(CLI::App& app, const std::string& flag, bool& value, const std::string& help) {
  app.add_flag(flag, value, help)->envname(variable_for(flag));
}

void path_setting(CLI::App& app, const std::string& flag, fs::path& value,
                  const std::string& help) {
  const auto assign = [&value](const std::string& text) { value = fs::absolute(text); };
  app.add_option_function<std::string>(flag, assign, help)
      ->envname(variable_for(flag))
      ->type_name("PATH")
      ->default_str(value);
}

void duration_setting(CLI::App& app, const std::string& flag, Duration& value,
                      const std::string& help) {
  const auto assign = [&value, flag](const std::string& text) {
    const std::optional<Duration> duration = parse_duration(text);
    if (!duration)
      throw CLI::ValidationError(flag, quote(text) + " is not a duration such as 30s or 2m");
    value = *duration;
  };
  app.add_option_function<std::string>(flag, assign, help)
      ->envname(variable_for(flag))
      ->type_name("DURATION")
      ->default_str(cat(value / 1s, 's'));
}

class CommandLine {
 public:
  CommandLine(std::string_view version, std::string_view agent) {
    host_.agent = agent;
    host_.node.data_dir = "/var/lib/space";
    host_.node.system_dir = "/var/cache/space";
    app.set_version_flag("--version", cat("space ", version));
    app.require_subcommand(1);
    add_up();
    add_down();
    add_env();
    add_doctor();
    add_run();
    add_sandbox();
    add_exec_and_shell();
    add_copy();
    add_port_forward();
  }

  CLI::App app{"Disposable Linux sandboxes for AI agents.", "space"};
  Command chosen;

 private:
  // With any other kind of callback, CLI11 reads the variables of commands that were not chosen
  // too, and they override the flags of the one that was.
  CLI::App& add(const std::string& name, const std::string& help, Command command,
                CLI::App* parent = nullptr) {
    return *(parent == nullptr ? app : *parent)
                .add_subcommand(name, help)
                ->parse_complete_callback(
                    [this, command = std::move(command)] { chosen = command; });
  }

  void add_data_dir(CLI::App& command) {
    path_setting(command, "--data-dir", host_.node.data_dir, "The server's data folder");
  }
  void add_json(CLI::App& command) { switch_for(command, "--json", json_, "Print JSON"); }
  Format format() const { return json_ ? Format::json : Format::text; }

  void add_engine_settings(CLI::App& command) {
    path_setting(command, "--system-dir", host_.node.system_dir,
                 "Where scripts/setup put the kernel and images");
    const auto choose = [this](const std::string& name) {
      host_.engine = parse_enum<Engine>(name);
    };
    command.add_option_function<std::string>("--runtime", choose, "The engine that runs sandboxes")
        ->envname("SPACE_RUNTIME")
        ->default_str("auto")
        ->check(CLI::IsMember({"auto", "firecracker", "qemu", "gvisor"}));
    path_setting(command, "--firecracker", host_.engines.firecracker,
                 "Firecracker, with its jailer beside it");
    path_setting(command, "--runsc", host_.engines.runsc, "gVisor's runsc");
    path_setting(command, "--qemu", host_.engines.qemu, "qemu-system-x86_64");
    duration_setting(command, "--boot-timeout", host_.node.boot_limit,
                     "How long a guest may take to boot");
    duration_setting(command, "--kvm-probe-timeout", host_.engines.kvm_probe_limit,
                     "How soon a guest must boot for KVM to count as working");
  }

  void add_up() {
    CLI::App& command =
        add("up", "Run the server in the foreground", [this](const Executor& executor) {
          // A variable only, since anyone on the host can read a command line.
          const char* password = std::getenv("SPACE_CONSOLE_PASSWORD");
          if (password != nullptr && *password != '\0') up_.console_password = password;
          return up(executor, host_, up_);
        });
    add_data_dir(command);
    add_engine_settings(command);
    switch_for(command, "--runtime-fallback", up_.runtime_fallback,
               "Use this server's engine even when a request asks for another");
    setting(command, "--listen", up_.listen, "The management API's address");
    setting(command, "--data-plane-listen", up_.data_plane_listen, "The data plane's address");
    setting(command, "--data-plane-public-url", up_.data_plane_public_url,
            "Goes in front of attachment URLs");
    setting(command, "--domain", up_.domain,
            "Ports get host names under it, which must lead to the data plane");
    duration_setting(command, "--agent-timeout", host_.node.agent_limit,
                     "How long a guest may be silent; more than 5s");
    setting(command, "--output-mib", host_.node.output_mib_per_process,
            "Output that a guest keeps for each process")
        ->check(CLI::Range(1, 256));
    auto& [iops, disk, network] = host_.node.throttle;
    const CLI::Range sane{0, 1'000'000};
    setting(command, "--disk-iops", iops, "A VM's disk operations a second; 0 for no limit")
        ->check(sane);
    setting(command, "--disk-mib-per-second", disk, "A VM's disk bandwidth; 0 for no limit")
        ->check(sane);
    setting(command, "--network-mib-per-second", network,
            "A Firecracker VM's bandwidth, each way; 0 for no limit")
        ->check(sane);
  }

  void add_down() {
    add_data_dir(add("down", "Stop the server and its sandboxes",
                     [this](const Executor& executor) { return down(executor, host_); }));
  }

  void add_env() {
    CLI::App& command = add("env", "Print the variables that clients need: eval \"$(space env)\"",
                            [this](const Executor&) { return env(host_.node.data_dir, format()); });
    add_data_dir(command);
    add_json(command);
  }

  void add_doctor() {
    CLI::App& command =
        add("doctor", "Check this host by booting a guest on each engine",
            [this](const Executor& executor) { return doctor(executor, host_, format()); });
    add_engine_settings(command);
    add_json(command);
  }

  void add_client_settings(CLI::App& command) {
    add_data_dir(command);
    setting(command, "--api-url", client_.api_url, "The server, if it is not the data folder's");
    setting(command, "--data-plane-url", client_.data_plane_url, "Its data plane");
  }

  ClientOptions client() {
    const char* token = std::getenv("SPACE_API_TOKEN");
    return {host_.node.data_dir, client_.api_url, client_.data_plane_url,
            token == nullptr ? "" : token};
  }

  CLI::App& add_client_command(const std::string& name, const std::string& help,
                               std::function<Task<int>()> work, CLI::App* parent = nullptr) {
    CLI::App& command =
        add(name, help, [work = std::move(work)](const Executor&) { return work(); }, parent);
    add_client_settings(command);
    return command;
  }

  void add_sandbox_settings(CLI::App& command) {
    setting(command, "--template", sandbox_.template_ref, "What to make the sandbox from");
    setting(command, "--vcpu", sandbox_.vcpu, "Its processors");
    setting(command, "--memory-mib", sandbox_.memory_mib, "Its memory");
    setting(command, "--disk-mib", sandbox_.disk_mib, "Its disk");
  }

  static void add_variables(CLI::App& command, std::vector<std::string>& env) {
    setting(command, "-e,--env", env, "NAME=VALUE; may be repeated")
        ->allow_extra_args(false)
        ->default_str("");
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
    command.add_option("sandbox", id_, "A sandbox's id")->required();
  }

  void add_run() {
    CLI::App& command = add_client_command("run", "Run a command in a throw-away sandbox",
                                           [this] { return run(client(), sandbox_, command_); });
    add_sandbox_settings(command);
    add_command_settings(command, false);
    command.positionals_at_end();
  }

  void add_sandbox() {
    CLI::App* group = app.add_subcommand("sandbox", "Create, list, inspect and delete sandboxes");
    group->require_subcommand(1);
    CLI::App& create = add_client_command(
        "create", "Create a sandbox, and print its id",
        [this] { return sandbox_create(client(), sandbox_, format()); }, group);
    add_sandbox_settings(create);
    setting(create, "--name", sandbox_.name, "A name to know it by");
    add_variables(create, sandbox_.env);
    add_json(create);
    add_json(add_client_command(
        "list", "List sandboxes, newest first", [this] { return sandbox_list(client(), format()); },
        group));
    CLI::App& get = add_client_command(
        "get", "Show a sandbox", [this] { return sandbox_get(client(), id_, format()); }, group);
    add_id(get);
    add_json(get);
    add_client_command(
        "delete", "Delete sandboxes", [this] { return sandbox_delete(client(), ids_); }, group)
        .add_option("sandboxes", ids_, "Their ids")
        ->required();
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
        add_client_command("port-forward", "Reach a sandbox's port through a local one",
                           [this] { return port_forward(client(), id_, to_); });
    add_id(command);
    command.add_option("ports", to_, "PORT, or LOCAL:PORT")->required();
  }

  NodeOptions host_;
  UpOptions up_;
  ClientOptions client_;
  SandboxOptions sandbox_;
  CommandOptions command_;
  std::vector<std::string> ids_;
  std::string id_;
  std::string from_;
  std::string to_;
  bool json_ = false;
};

Task<> store_exit_code(Task<int> command, int& exit_code) {
  exit_code = co_await std::move(command);
}

}  // namespace

int main(int argc, char** argv, std::string_view version, std::string_view agent) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  // Engines live on after us, and must not hold whatever our parent left open.
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  ::umask(022);  // Every private file states its own mode.

  CommandLine line{version, agent};
  int exit_code = 1;
  try {
    line.app.parse(argc, argv);
    run_loop([&](const Executor& executor) {
      return store_exit_code(line.chosen(executor), exit_code);
    });
  } catch (const CLI::ParseError& error) {
    if (line.app.exit(error) == 0) return 0;
    if (error.get_name() == "ExtrasError") complain("a command's own flags go after --");
    return 2;
  } catch (...) {
    const Error error = Error::from();
    if (error.code() == Code::cancelled) return 128 + SIGINT;
    complain(error.what());
  }
  return exit_code;
}

}  // namespace space::cli
