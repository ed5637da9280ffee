// The flags of the commands that manage this host.
#include "cli/bench/bench.hpp"
#include "cli/flags.hpp"
#include "cli/telemetry_setup.hpp"
#include "gateway/gateway.hpp"
#include "node/warden.hpp"

namespace space::cli {
namespace {

Task<int> keep_watch(fs::path data_dir) {
  node::Warden{data_dir, runtime::Cgroup::for_server(data_dir)}.keep_watch();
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
    add_server("warden", "Started by a worker", [this](const Executor&) {
      return keep_watch(tree_.data_dir);
    }).group("");
  }

 private:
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

  void add_gateway_settings(CLI::App& command) {
    gateway::Settings& gateway = up_.egress.gateway;
    setting(command, "--egress-allow-private", gateway.opened_ranges,
            "Private ranges that policies may allow")
        ->delimiter(',')
        ->default_str("");
    setting(command, "--egress-proxy", gateway.proxy,
            "An HTTP proxy for what leaves; put one with a password in the variable");
    switch_for(command, "--egress-proxy-by-name", gateway.proxy_by_name,
               "Give it names, and leave the checking of addresses to it");
    setting(command, "--egress-resolv-conf", gateway.resolv_conf, "Names the DNS servers to ask");
    setting(command, "--egress-connections", gateway.connections, "Open at once, for each sandbox")
        ->check(CLI::Range(1, 65536));
    setting(command, "--egress-lookups-per-second", gateway.lookups_per_second,
            "DNS queries of each sandbox; 0 for no limit")
        ->check(CLI::Range(0, 1'000'000));
    setting(command, "--egress-mib-per-second", gateway.mib_per_second,
            "Bandwidth of each sandbox; 0 for no limit")
        ->check(CLI::Range(0, 1'000'000));
  }

  void add_database_url(CLI::App& command) {
    setting(command, "--database-url", up_.database_url,
            "PostgreSQL, in place of SQLite; put one with a password in the variable");
  }

  // What every role of the control plane must agree on.
  void add_control_settings(CLI::App& command) {
    EgressOptions& egress = up_.egress;
    const CLI::Range sane{int64_t{0}, int64_t{1} << 48};
    add_database_url(command);
    switch_for(command, "--runtime-fallback", up_.runtime_fallback,
               "Use an engine that there is, even when a request asks for another");
    setting(command, "--queue-limit", up_.queue_limit,
            "Sandboxes of one organisation that may wait to start")
        ->check(CLI::Range(1, 10'000));
    setting(command, "--native-org-sandbox-limit", up_.quota.sandboxes,
            "Each organisation's quota of sandboxes")
        ->check(sane);
    setting(command, "--org-vcpu-limit", up_.quota.vcpu, "Of vCPUs")->check(sane);
    setting(command, "--org-memory-mib-limit", up_.quota.memory_mib, "Of memory")->check(sane);
    setting(command, "--org-storage-mib-limit", up_.quota.storage_mib,
            "Of disks, volumes and checkpoints")
        ->check(sane);
    setting(command, "--registries", up_.images.registries,
            "From which organisations other than the managing one may import")
        ->delimiter(',');
    setting(command, "--egress-profiles", egress.profiles, "Named sets of allows, as JSON");
    switch_for(command, "--egress-profiles-for-all", egress.profiles_for_all,
               "Apply them to creates that are not federated too");
    setting(command, "--tls-interception-exemptions", egress.exemptions,
            "Domains that are never intercepted, as JSON");
    path_setting(command, "--credentials-dir", egress.credentials_dir,
                 "Holds the secrets of the provider `file`");
    path_setting(command, "--credentials-key-file", egress.key_file,
                 "Holds the key that stored secrets are encrypted with");
    setting(command, "--federation-key", up_.federation_keys,
            "Ids of the keys that may act for outside subjects")
        ->delimiter(',')
        ->default_str("");
  }

  void add_image_settings(CLI::App& command) {
    ImageOptions& images = up_.images;
    const CLI::Range sane{int64_t{0}, int64_t{1} << 32};

    setting(command, "--image-max-files", images.limits.files, "The most files in one")
        ->check(sane);
    setting(command, "--image-cache-mib", images.cache_mib,
            "Room on this node for images that are in the blob store")
        ->check(sane);
    setting(command, "--build-cache-mib", images.step_cache_mib,
            "Room for the results of build steps")
        ->check(sane);
    setting(command, "--builds-at-once", images.builds_at_once,
            "Imports and builds that run together")
        ->check(CLI::Range(1, 64));
  }

  void add_controller_settings(CLI::App& command) {
    setting(command, "--seed-pool", up_.seed_pool, "Sandboxes of seed to keep ready")
        ->check(CLI::Range(0, 10'000));
    setting(command, "--spare-engines", up_.spare_engines,
            "Engines to start ahead, for creates that miss the pools")
        ->check(CLI::Range(0, 1000));
    duration_setting(command, "--release-retention", up_.images.retention,
                     "How long a release with no tag and no sandbox is kept");
  }

  void add_port_settings(CLI::App& command) {
    setting(command, "--listen", up_.listen, "The management API's address");
    setting(command, "--data-plane-listen", up_.data_plane_listen, "The data plane's address");
    setting(command, "--data-plane-public-url", up_.data_plane_public_url,
            "Goes in front of attachment URLs");
    setting(command, "--domain", up_.domain,
            "Ports get host names under it, which must lead to the data plane");
    path_setting(command, "--tls-certificate", up_.tls_certificate,
                 "For both ports, with its chain, as PEM; by default one of our own");
    path_setting(command, "--tls-key", up_.tls_key, "Its key, if that is in another file");
  }

  void add_archive_settings(CLI::App& command) {
    ArchiveOptions& archive = up_.archive;
    setting(command, "--blob-store", archive.blob_store,
            "Where snapshots, images and volumes also go: a folder, or s3://BUCKET[/PREFIX]");
    setting(command, "--s3-endpoint", archive.s3.endpoint,
            "The S3 server's URL, if it is not Amazon's");
    setting(command, "--s3-region", archive.s3.region, "Its region");
    path_setting(command, "--snapshot-key-file", archive.key_file,
                 "Holds the key that snapshots are encrypted with");
    setting(command, "--image-max-mib", up_.images.limits.mib,
            "The largest image or context, unpacked")
        ->check(CLI::Range(int64_t{0}, int64_t{1} << 32));
  }

  void add_node_settings(CLI::App& command) {
    add_engine_settings(command);
    add_gateway_settings(command);
    add_image_settings(command);
    worker::Settings& node = host_.node;
    setting(command, "--node-memory-mib", node.capacity.memory_mib,
            "What all sandboxes may really use; 0 for nearly all of the host's")
        ->check(CLI::Range(int64_t{0}, int64_t{1} << 40));
    setting(command, "--memory-overcommit", node.capacity.overcommit,
            "How many times that their sizes may add up to")
        ->check(CLI::Range(1.0, 1000.0));
    duration_setting(command, "--queue-timeout", node.capacity.wait_limit,
                     "How long a sandbox may wait for memory");
    duration_setting(command, "--agent-timeout", node.agent_limit,
                     "How long a guest may be silent; more than 5s");
    setting(command, "--output-mib", node.output_mib_per_process,
            "Output that a guest keeps for each process")
        ->check(CLI::Range(1, 256));
    setting(command, "--base-snapshots", node.base_snapshots,
            "Start VMs from a snapshot of a booted one: true or false");
    switch_for(command, "--detach-cgroups", node.detaches_cgroups,
               "On cgroup v1 too, keep sandboxes outside the server's own groups");
    auto& [iops, disk, network] = node.throttle;
    const CLI::Range sane{0, 1'000'000};
    setting(command, "--disk-iops", iops, "A VM's disk operations a second; 0 for no limit")
        ->check(sane);
    setting(command, "--disk-mib-per-second", disk, "A VM's disk bandwidth; 0 for no limit")
        ->check(sane);
    setting(command, "--network-mib-per-second", network,
            "A Firecracker VM's bandwidth, each way; 0 for no limit")
        ->check(sane);
  }

  CLI::App& add_server(const std::string& name, const std::string& help, Command work,
                       CLI::App* group = nullptr) {
    CLI::App& command = tree_.add(name, help, std::move(work), group);
    tree_.add_data_dir(command);
    return command;
  }

  CLI::App& add_role(const std::string& name, const std::string& help, const Command& work,
                     CLI::App* group = nullptr) {
    const auto run = [this, name, work](const Executor& executor) {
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
    add_port_settings(command);
    add_control_settings(command);
    add_controller_settings(command);
    add_archive_settings(command);
    add_node_settings(command);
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
      add_port_settings(command);
      add_control_settings(command);
      return command;
    };
    add_archive_settings(add_front("api", "The management, admin and E2B APIs", Front::api));
    add_front("data-plane", "Sessions, ports, and E2B's traffic to sandboxes", Front::data_plane);

    ClusterOptions& cluster = up_.cluster;
    CLI::App& controller = add_role(
        "controller", "Carries out what the APIs accept, and keeps track of workers",
        [this](const Executor& executor) {
          return serve_controller(executor, tree_.data_dir, options());
        },
        group);
    add_control_settings(controller);
    add_controller_settings(controller);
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
    add_archive_settings(worker);
    add_node_settings(worker);
  }

  void add_migrate() {
    CLI::App& command =
        add_server("migrate", "Move a stopped server's records from SQLite to PostgreSQL",
                   [this](const Executor&) { return migrate(tree_.data_dir, options()); });
    setting(command, "--database-url", up_.database_url, "An empty database")->required();
    path_setting(command, "--credentials-key-file", up_.egress.key_file, "As the server has it");
  }

  void add_down() {
    add_database_url(add_server(
        "down", "Stop the server and its sandboxes",
        [this](const Executor& executor) { return down(executor, host(), up_.database_url); }));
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
    add_engine_settings(command);
    tree_.add_json(command);
  }

  void add_bench() {
    CLI::App& command = tree_.add("bench", "Measure this host, beside the bare engines",
                                  [this](const Executor& executor) {
                                    return bench(executor, host(), bench_, tree_.format());
                                  });
    add_engine_settings(command);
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
};

}  // namespace

std::shared_ptr<void> add_host_commands(CommandTree& tree, std::string_view agent,
                                        std::string_view packer) {
  return std::make_shared<HostCommands>(tree, agent, packer);
}

}  // namespace space::cli
