// The commands that manage this host.
#include "cli/bench/bench.hpp"
#include "cli/commands/server_flags.hpp"
#include "server/telemetry_setup.hpp"
#include "gateway/gateway.hpp"
#include "node/lease/watchdog.hpp"

namespace space::cli {
namespace {

Task<int> keep_watch(fs::path data_dir, int64_t node_memory_mib) {
  node::Watchdog{data_dir, runtime::Cgroup::for_server(data_dir), node_memory_mib}.run();
  co_return 0;
}

class HostCommands {
 public:
  HostCommands(CommandTree& tree, std::string_view agent, std::string_view packer) : tree_(tree) {
    host_.packer = packer;
    host_.agent = agent;
    host_.node.system_dir = "/var/cache/space";
    add_up();
    add_serve();
    add_migrate();
    add_down();
    add_env();
    add_doctor();
    add_bench();
    add_log_format(*tree_.add("gateway", "Started by the server", gateway::run).group(""));
    add_server("warden", "Started by the server",
               [this](const Executor&) {
                 return keep_watch(tree_.data_dir, host_.node.capacity.memory_mib);
               })
        .group("")
        ->add_option("--node-memory-mib", host_.node.capacity.memory_mib);
  }

 private:
  CLI::App& add_server(const std::string& name, const std::string& help, Command work,
                       CLI::App* group = nullptr) {
    CLI::App& command = tree_.add(name, help, std::move(work), group);
    tree_.add_data_dir(command);
    return command;
  }

  CLI::App& add_role(const std::string& name, const std::string& help, const Command& work,
                     CLI::App* group = nullptr) {
    const auto run = [this, name, work](const Executor& executor) {
      up_.telemetry.metrics_access.token = trim(secret_variable("SPACE_METRICS_TOKEN"));
      return observed(up_.telemetry, name, work(executor));
    };
    CLI::App& command = add_server(name, help, run, group);
    add_telemetry_settings(command, up_.telemetry);
    return command;
  }

  void add_up() {
    CLI::App& command =
        add_role("up", "Run the server in the foreground",
                 [this](const Executor& executor) { return up(executor, host(), options()); });
    add_port_settings(command, up_);
    add_control_settings(command, up_);
    add_controller_settings(command, up_);
    add_archive_settings(command, up_);
    add_node_settings(command, host_, up_);
  }

  void add_serve() {
    CLI::App* group = tree_.add_group("serve", "Run one role of a cluster in the foreground");
    const auto add_front = [&](const char* name, const char* help, Front front) -> CLI::App& {
      CLI::App& command = add_role(
          name, help,
          [this, front](const Executor& executor) {
            return serve_clients(executor, front, tree_.data_dir, options());
          },
          group);
      add_port_settings(command, up_);
      add_control_settings(command, up_);
      return command;
    };
    add_archive_settings(add_front("api", "The management, admin and E2B APIs", Front::api), up_);
    add_front("data-plane", "Sessions, ports, and E2B's traffic to sandboxes", Front::data_plane);

    ClusterOptions& cluster = up_.cluster;
    CLI::App& controller = add_role(
        "controller", "Carries out what the APIs accept, and keeps track of workers",
        [this](const Executor& executor) {
          return serve_controller(executor, tree_.data_dir, options());
        },
        group);
    add_control_settings(controller, up_);
    add_controller_settings(controller, up_);
    setting(controller, "--internal-listen", cluster.internal_listen,
            "Where workers call it; 0.0.0.0:8070 by default");
    duration_setting(controller, "--node-lease", cluster.lease,
                     "How long a worker goes on without hearing from a controller");
    setting(controller, "--placement", cluster.placement, "Who chooses a sandbox's node")
        ->check(CLI::IsMember({"direct", "kubernetes"}));
    path_setting(controller, "--kubernetes-pod-template", cluster.pod_template,
                 "The Pod that holds a sandbox's place, as JSON");
    path_setting(controller, "--kubernetes-account-dir", cluster.account_dir,
                 "Holds the service account's token, ca.crt and namespace");

    CLI::App& worker = add_role(
        "worker", "Runs sandboxes. It joins with the token in SPACE_JOIN_TOKEN",
        [this](const Executor& executor) { return serve_worker(executor, host(), options()); },
        group);
    setting(worker, "--controller", cluster.controllers, "HOST:PORT of one or more")
        ->delimiter(',')
        ->default_str("")
        ->required();
    setting(worker, "--internal-listen", cluster.internal_listen,
            "Where the control plane calls it; 0.0.0.0:8071 by default");
    setting(worker, "--advertise", cluster.advertised,
            "HOST:PORT that leads there; by default its address towards the controller");
    setting(worker, "--node-name", cluster.node_name, "By default the host's name");
    add_archive_settings(worker, up_);
    add_node_settings(worker, host_, up_);
  }

  void add_migrate() {
    CLI::App& command =
        add_server("migrate", "Move a stopped server's records from SQLite to PostgreSQL",
                   [this](const Executor&) { return migrate(tree_.data_dir, options()); });
    setting(command, "--database-url", up_.database_url, "An empty database")->required();
    path_setting(command, "--credentials-key-file", up_.egress.key_file, "As the server has it");
  }

  void add_down() {
    CLI::App& command =
        add_server("down", "Suspend the sandboxes until the next start, and stop the server",
                   [this](const Executor& executor) {
                     return down(executor, host(), up_.database_url,
                                 stops_ ? DownMode::stop : DownMode::suspend);
                   });
    command.add_flag("--stop", stops_,
                     "End the sandboxes' processes instead, and keep only their files");
    add_database_url(command, up_);
  }

  void add_env() {
    CLI::App& command =
        tree_.add("env", "Print the variables that clients need: eval \"$(space env)\"",
                  [this](const Executor&) { return env(tree_.data_dir, tree_.format()); });
    tree_.add_data_dir(command);
    tree_.add_json(command);
  }

  void add_doctor() {
    CLI::App& command = tree_.add(
        "doctor", "Check this host by booting a guest on each engine",
        [this](const Executor& executor) { return doctor(executor, host(), tree_.format()); });
    add_engine_settings(command, host_);
    tree_.add_json(command);
  }

  void add_bench() {
    CLI::App& command = tree_.add("bench", "Measure this host, beside the bare engines",
                                  [this](const Executor& executor) {
                                    return bench(executor, host(), bench_, tree_.format());
                                  });
    add_engine_settings(command, host_);
    setting(command, "--rounds", bench_.rounds, "Of each serial measurement")
        ->check(CLI::Range(1, 10'000));
    setting(command, "--burst", bench_.burst, "Creates at once")->check(CLI::Range(1, 1000));
    tree_.add_json(command);
  }

  const UpOptions& options() {
    if (const std::string password = secret_variable("SPACE_CONSOLE_PASSWORD"); !password.empty())
      up_.console_password = password;
    up_.archive.s3.access_key = secret_variable("AWS_ACCESS_KEY_ID");
    up_.archive.s3.secret_key = secret_variable("AWS_SECRET_ACCESS_KEY");
    up_.archive.s3.session_token = secret_variable("AWS_SESSION_TOKEN");
    up_.cluster.join_token = trim(secret_variable("SPACE_JOIN_TOKEN"));
    return up_;
  }

  const NodeOptions& host() {
    host_.node.data_dir = tree_.data_dir;
    return host_;
  }

  CommandTree& tree_;
  NodeOptions host_;
  UpOptions up_;
  BenchOptions bench_;
  bool stops_ = false;
};

}  // namespace

std::shared_ptr<void> add_host_commands(CommandTree& tree, std::string_view agent,
                                        std::string_view packer) {
  return std::make_shared<HostCommands>(tree, agent, packer);
}

}  // namespace space::cli
