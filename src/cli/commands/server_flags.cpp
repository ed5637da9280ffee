#include "cli/commands/server_flags.hpp"

#include "server/telemetry_setup.hpp"
#include "telemetry/logs.hpp"

namespace space::cli {
namespace {

void add_gateway_settings(CLI::App& command, gateway::Settings& gateway) {
  add_route_settings(command, gateway);
  setting(command, "--egress-resolv-conf", gateway.resolv_conf, "Names the DNS servers to ask");
  setting(command, "--egress-connections", gateway.connections, "Open at once, for each sandbox")
      ->check(CLI::Range(1, 65536));
  setting(command, "--egress-processes", gateway.processes,
          "How many share the sandboxes; 0 for one for each processor, from 4 to 32")
      ->check(CLI::Range(0, 256));
  setting(command, "--egress-cache-mib", gateway.cache_mib,
          "The size of the HTTP cache; 0 for none")
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 40));
  setting(command, "--egress-lookups-per-second", gateway.lookups_per_second,
          "DNS queries of each sandbox; 0 for no limit")
      ->check(CLI::Range(0, 1'000'000));
  setting(command, "--egress-mib-per-second", gateway.mib_per_second,
          "Bandwidth of each sandbox; 0 for no limit")
      ->check(CLI::Range(0, 1'000'000));
}

void add_image_settings(CLI::App& command, server::ImageOptions& images) {
  const CLI::Range sane{int64_t{0}, int64_t{1} << 32};
  setting(command, "--image-max-files", images.limits.files, "The most files in one")->check(sane);
  setting(command, "--image-cache-mib", images.cache_mib,
          "Room on this node for base snapshots, and for images and snapshots that are in the blob "
          "store")
      ->check(sane);
  setting(command, "--build-cache-mib", images.step_cache_mib,
          "Room for the results of build steps")
      ->check(sane);
  setting(command, "--builds-at-once", images.builds_at_once,
          "Imports and builds that run together")
      ->check(CLI::Range(1, 64));
}

void add_telemetry_settings(CLI::App& command, server::TelemetryOptions& options) {
  add_log_format(command);
  setting(command, "--metrics-listen", options.metrics_listen,
          "An address for /metrics alone, which then leaves the management port");
  switch_setting(command, "--allow-anonymous-metrics", options.metrics_access.allows_anyone,
                 "Let other hosts read /metrics without the token in SPACE_METRICS_TOKEN");
  setting(command, "--otlp-endpoint", options.otlp_endpoint,
          "A collector of traces by OTLP over HTTP, such as http://127.0.0.1:4318");
}

}  // namespace

server::NodeOptions& make_node_options(CommandTree& tree, const GuestPrograms& programs) {
  auto& options = tree.make_options<server::NodeOptions>();
  options.agent = programs.agent;
  options.packer = programs.packer;
  options.node.system_dir = "/var/cache/space";
  return options;
}

server::NodeOptions with_data_dir(server::NodeOptions node, const CommandTree& tree) {
  node.node.data_dir = tree.data_dir;
  return node;
}

server::ServerOptions with_secrets(server::ServerOptions options) {
  if (const std::string password = secret_variable("SPACE_CONSOLE_PASSWORD"); !password.empty())
    options.console_password = password;
  options.blobs.s3.access_key = secret_variable("AWS_ACCESS_KEY_ID");
  options.blobs.s3.secret_key = secret_variable("AWS_SECRET_ACCESS_KEY");
  options.blobs.s3.session_token = secret_variable("AWS_SESSION_TOKEN");
  options.cluster.join_token = trim(secret_variable("SPACE_JOIN_TOKEN"));
  options.telemetry.metrics_access.token = trim(secret_variable("SPACE_METRICS_TOKEN"));
  return options;
}

CLI::App& add_role(CommandTree& tree, CLI::App* group, const std::string& name,
                   const std::string& help, server::ServerOptions& options, Command serve) {
  const auto run = [&options, name, serve = std::move(serve)](const Executor& executor) {
    options = with_secrets(options);
    return server::run_with_telemetry(options.telemetry, name, serve(executor));
  };
  CLI::App& command = tree.add(name, help, run, group);
  tree.add_data_dir(command);
  add_telemetry_settings(command, options.telemetry);
  return command;
}

void add_log_format(CLI::App& command) {
  const auto choose = [](const std::string& format) {
    if (to_lower(format) == "json") telemetry::use_json_logs();
  };
  command.add_option_function<std::string>("--log-format", choose, "json also logs each request")
      ->envname("SPACE_LOG_FORMAT")
      ->default_str("text")
      ->check(CLI::IsMember({"text", "json"}, CLI::ignore_case));
}

void add_engine_settings(CLI::App& command, server::NodeOptions& host) {
  path_setting(command, "--system-dir", host.node.system_dir,
               "Where scripts/setup put the kernel and images");
  const auto choose = [&host](const std::string& name) { host.engine = parse_enum<Engine>(name); };
  std::vector<std::string> choices{"auto"};
  for (const Engine engine : kEngines) choices.emplace_back(name_of(engine));
  command.add_option_function<std::string>("--runtime", choose, "The engine that runs sandboxes")
      ->envname("SPACE_RUNTIME")
      ->default_str("auto")
      ->check(CLI::IsMember(choices));
  path_setting(command, "--firecracker", host.engines.firecracker,
               "Firecracker, with its jailer beside it");
  path_setting(command, "--runsc", host.engines.runsc,
               "An unpacked release of gVisor, or its runsc");
  path_setting(command, "--qemu", host.engines.qemu, "qemu-system-x86_64");
  switch_setting(command, "--allow-emulation", host.engines.allows_emulation,
                 "Use QEMU without KVM if need be, which is no security boundary");
  duration_setting(command, "--boot-timeout", host.node.boot_timeout,
                   "How long a guest may take to boot");
  duration_setting(command, "--kvm-probe-timeout", host.engines.kvm_probe_timeout,
                   "How soon a guest must boot for KVM to count as working");
}

void add_database_url(CLI::App& command, std::string& url) {
  setting(command, "--database-url", url,
          "PostgreSQL, in place of SQLite; put one with a password in the variable");
}

void add_control_settings(CLI::App& command, server::ServerOptions& up) {
  server::EgressOptions& egress = up.egress;
  const CLI::Range sane{int64_t{0}, int64_t{1} << 48};
  add_database_url(command, up.database_url);
  switch_setting(command, "--runtime-fallback", up.runtime_fallback,
                 "Use an engine that there is, even when a request asks for another");
  setting(command, "--queue-limit", up.queue_limit,
          "Sandboxes of one organisation that may wait to start")
      ->check(CLI::Range(1, 10'000));
  setting(command, "--native-org-sandbox-limit", up.quota.sandboxes,
          "Each organisation's quota of sandboxes")
      ->check(sane);
  setting(command, "--org-vcpu-limit", up.quota.vcpu, "Of vCPUs")->check(sane);
  setting(command, "--org-memory-mib-limit", up.quota.memory_mib, "Of memory")->check(sane);
  setting(command, "--org-storage-mib-limit", up.quota.storage_mib,
          "Of disks, volumes and checkpoints")
      ->check(sane);
  setting(command, "--registries", up.images.registries,
          "From which organisations other than the managing one may import")
      ->delimiter(',');
  setting(command, "--egress-profiles", egress.profiles, "Named sets of allows, as JSON");
  switch_setting(command, "--egress-profiles-for-all", egress.profiles_for_all,
                 "Apply them to creates that are not federated too");
  setting(command, "--tls-interception-exemptions", egress.exemptions,
          "Domains that are never intercepted, as JSON");
  path_setting(command, "--credentials-dir", egress.credentials_dir,
               "Holds the secrets of the provider `file`");
  path_setting(command, "--credentials-key-file", egress.key_file,
               "Holds the key that stored secrets are encrypted with");
  setting(command, "--federation-key", up.federation_keys,
          "Ids of the keys that may act for outside subjects")
      ->delimiter(',')
      ->default_str("");
}

void add_controller_settings(CLI::App& command, server::ServerOptions& up) {
  setting(command, "--seed-pool", up.seed_pool, "Sandboxes of seed to keep ready")
      ->check(CLI::Range(0, 10'000));
  setting(command, "--spare-engines", up.spare_engines,
          "Sandboxes to start ahead, for creates that miss the pools")
      ->check(CLI::Range(0, 1000));
  duration_setting(command, "--release-retention", up.images.retention,
                   "How long a release with no tag and no sandbox is kept");
}

void add_port_settings(CLI::App& command, server::ServerOptions& up) {
  setting(command, "--listen", up.listen, "The management API's address");
  setting(command, "--data-plane-listen", up.data_plane_listen, "The data plane's address");
  setting(command, "--data-plane-public-url", up.data_plane_public_url,
          "Goes in front of attachment URLs");
  setting(command, "--domain", up.domain,
          "Ports get host names under it, which must lead to the data plane");
  path_setting(command, "--tls-certificate", up.tls_certificate,
               "For both ports, with its chain, as PEM; by default one of our own");
  path_setting(command, "--tls-key", up.tls_key, "Its key, if that is in another file");
  switch_setting(command, "--allow-plain-http", up.allows_plain_http,
                 "With --tls-certificate, still take plain HTTP from other hosts, such as a proxy");
}

void add_route_settings(CLI::App& command, gateway::Settings& gateway) {
  setting(command, "--egress-allow-private", gateway.opened_ranges,
          "Private ranges that policies may allow, and webhooks may reach")
      ->delimiter(',')
      ->default_str("");
  setting(command, "--egress-proxy", gateway.proxy,
          "An HTTP proxy for what leaves; put one with a password in the variable");
  switch_setting(command, "--egress-proxy-by-name", gateway.proxy_by_name,
                 "Give it names, and leave the checking of addresses to it");
}

void add_archive_settings(CLI::App& command, server::ServerOptions& up) {
  server::BlobStoreOptions& remote = up.blobs;
  setting(command, "--blob-store", remote.blob_store,
          "Where snapshots, images and volumes also go: a folder, or s3://BUCKET[/PREFIX]");
  setting(command, "--s3-endpoint", remote.s3.endpoint,
          "The S3 server's URL, if it is not Amazon's");
  for (const char* name : {"AWS_DEFAULT_REGION", "AWS_REGION"}) {
    if (const std::string region = secret_variable(name); !region.empty())
      remote.s3.region = region;
  }
  setting(command, "--s3-region", remote.s3.region,
          "Its region; AWS_REGION or AWS_DEFAULT_REGION by default");
  path_setting(command, "--snapshot-key-file", remote.key_file,
               "Holds the key that snapshots are encrypted with");
  setting(command, "--image-max-mib", up.images.limits.mib,
          "The largest image or context, unpacked")
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 32));
}

void add_node_settings(CLI::App& command, server::NodeOptions& host, server::ServerOptions& up) {
  add_engine_settings(command, host);
  add_gateway_settings(command, up.egress.gateway);
  add_image_settings(command, up.images);
  node::Settings& node = host.node;
  setting(command, "--node-memory-mib", node.capacity.memory_mib,
          "What all sandboxes may really use; 0 for nearly all of the host's")
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 40));
  const CLI::Range any_amount{int64_t{0}, int64_t{1} << 40};
  setting(command, "--max-vcpu", node.ceilings.vcpu,
          "The most processors of one sandbox; 0 for the host's, or 32 if that is more")
      ->check(any_amount);
  setting(command, "--max-memory-mib", node.ceilings.memory_mib,
          "Its most memory; 0 for all that sandboxes may use")
      ->check(any_amount);
  setting(command, "--max-disk-mib", node.ceilings.disk_mib,
          "Its largest disk; 0 for the data folder's, or 128 GiB if that is more")
      ->check(any_amount);
  setting(command, "--max-processes", node.ceilings.processes,
          "Its most processes; 0 for an eighth of the host's limit")
      ->check(any_amount);
  setting(command, "--memory-overcommit", node.capacity.overcommit,
          "How many times that their sizes may add up to")
      ->check(CLI::Range(1.0, 1000.0));
  duration_setting(command, "--queue-timeout", node.capacity.wait_timeout,
                   "How long a sandbox may wait for memory");
  duration_setting(command, "--agent-timeout", node.agent_timeout,
                   "How long a guest may be silent; more than 5s");
  setting(command, "--output-mib", node.output_mib_per_process,
          "Output that a guest keeps for each process")
      ->check(CLI::Range(1, 256));
  setting(command, "--base-snapshots", node.base_snapshots,
          "Start VMs from a snapshot of a booted one: true or false");
  switch_setting(command, "--detach-cgroups", node.detaches_cgroups,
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

}  // namespace space::cli
