// The hidden commands with which a server starts its own helper processes.
#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"
#include "gateway/gateway.hpp"
#include "node/lease/watchdog.hpp"

namespace space::cli {
namespace {

Task<int> run_watchdog(fs::path data_dir, int64_t node_memory_mib) {
  node::Watchdog{data_dir, runtime::Cgroup::for_server(data_dir), node_memory_mib}.run();
  co_return 0;
}

}  // namespace

void add_internal_commands(CommandTree& tree) {
  CLI::App& gateway = tree.add("gateway", "Started by the server", gateway::run);
  add_log_format(gateway);
  hide_from_help(gateway);

  // "warden" is the name under which the server starts node::Watchdog.
  auto& node = tree.make_options<server::NodeOptions>().node;
  CLI::App& watchdog = tree.add("warden", "Started by the server", [&tree, &node](const Executor&) {
    return run_watchdog(tree.data_dir, node.capacity.memory_mib);
  });
  tree.add_data_dir(watchdog);
  watchdog.add_option("--node-memory-mib", node.capacity.memory_mib);
  hide_from_help(watchdog);
}

}  // namespace space::cli
