// The flags of `space serve`. The roles that it runs are put together in server/serve_*.cpp.
#include "server/serve.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"

namespace space::cli {
namespace {

CLI::App& add_client_role(CommandTree& tree, CLI::App* group, const std::string& name,
                          const std::string& help, server::ClientRole role,
                          server::ServerOptions& options) {
  CLI::App& command =
      add_role(tree, group, name, help, options, [&tree, &options, role](const Executor& executor) {
        return server::serve_clients(executor, role, tree.data_dir, options);
      });
  add_port_settings(command, options);
  add_control_settings(command, options);
  return command;
}

void add_controller_role(CommandTree& tree, CLI::App* group, server::ServerOptions& options) {
  server::ClusterOptions& cluster = options.cluster;
  CLI::App& controller = add_role(
      tree, group, "controller", "Carries out what the APIs accept, and keeps track of workers",
      options, [&tree, &options](const Executor& executor) {
        return server::serve_controller(executor, tree.data_dir, options);
      });
  add_control_settings(controller, options);
  add_controller_settings(controller, options);
  add_route_settings(controller, options.egress.gateway);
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
}

void add_worker_role(CommandTree& tree, CLI::App* group, server::NodeOptions& node,
                     server::ServerOptions& options) {
  server::ClusterOptions& cluster = options.cluster;
  CLI::App& worker =
      add_role(tree, group, "worker", "Runs sandboxes. It joins with the token in SPACE_JOIN_TOKEN",
               options, [&tree, &node, &options](const Executor& executor) {
                 return server::serve_worker(executor, with_data_dir(node, tree), options);
               });
  setting(worker, "--controller", cluster.controllers, "HOST:PORT of one or more")
      ->delimiter(',')
      ->default_str("")
      ->required();
  setting(worker, "--internal-listen", cluster.internal_listen,
          "Where the control plane calls it; 0.0.0.0:8071 by default");
  setting(worker, "--advertise", cluster.advertised,
          "HOST:PORT that leads there; by default its address towards the controller");
  setting(worker, "--node-name", cluster.node_name, "By default the host's name");
  add_archive_settings(worker, options);
  add_node_settings(worker, node, options);
}

}  // namespace

void add_serve_commands(CommandTree& tree, const GuestPrograms& programs) {
  CLI::App* group = tree.add_group("serve", "Run one role of a cluster in the foreground");
  auto& options = tree.make_options<server::ServerOptions>();

  CLI::App& api = add_client_role(tree, group, "api", "The management, admin and E2B APIs",
                                  server::ClientRole::api, options);
  add_archive_settings(api, options);
  add_route_settings(api, options.egress.gateway);
  add_client_role(tree, group, "data-plane", "Sessions, ports, and E2B's traffic to sandboxes",
                  server::ClientRole::data_plane, options);
  add_controller_role(tree, group, options);
  add_worker_role(tree, group, make_node_options(tree, programs), options);

  tree.add_examples(R"(
space serve api --listen 0.0.0.0:8080
space serve controller --placement kubernetes
sudo space serve worker --controller controller.example:8070
)");
}

}  // namespace space::cli
