// `space down`: suspends or stops this host's sandboxes, and stops its server.
#include "server/down.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"

namespace space::cli {
namespace {

struct DownOptions {
  bool stop = false;
  std::string database_url;
};

Task<int> shut_down_and_report(Executor executor, server::NodeOptions node, DownOptions options) {
  const auto mode = options.stop ? server::DownMode::stop : server::DownMode::suspend;
  print(co_await server::down(executor, std::move(node), options.database_url, mode));
  co_return 0;
}

}  // namespace

void add_down_command(CommandTree& tree, const GuestPrograms& programs) {
  auto& node = make_node_options(tree, programs);
  auto& options = tree.make_options<DownOptions>();
  CLI::App& command =
      tree.add("down", "Suspend the sandboxes until the next start, and stop the server",
               [&tree, &node, &options](const Executor& executor) {
                 return shut_down_and_report(executor, with_data_dir(node, tree), options);
               });
  tree.add_data_dir(command);
  command.add_flag("--stop", options.stop,
                   "End the sandboxes' processes instead, and keep only their files");
  add_database_url(command, options.database_url);

  tree.add_examples("space down");
}

}  // namespace space::cli
