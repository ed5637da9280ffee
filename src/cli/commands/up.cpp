// The flags of `space up`. The server that it runs is put together in server/up.cpp.
#include "server/up.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"

namespace space::cli {

void add_up_command(CommandTree& tree, const GuestPrograms& programs) {
  auto& node = make_node_options(tree, programs);
  auto& options = tree.make_options<server::ServerOptions>();
  CLI::App& command = add_role(tree, nullptr, "up", "Run the server in the foreground", options,
                               [&tree, &node, &options](const Executor& executor) {
                                 return server::up(executor, with_data_dir(node, tree), options);
                               });
  add_port_settings(command, options);
  add_control_settings(command, options);
  add_controller_settings(command, options);
  add_archive_settings(command, options);
  add_node_settings(command, node, options);

  tree.add_examples(R"(
sudo space up
sudo space up --runtime gvisor --listen 0.0.0.0:8080 --log-format json
sudo space up --config space.toml
)");
}

}  // namespace space::cli
