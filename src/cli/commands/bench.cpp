// The flags of `space bench`. The benchmark itself is in cli/bench.
#include "cli/bench/bench.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"

namespace space::cli {

void add_bench_command(CommandTree& tree, const GuestPrograms& programs) {
  auto& node = make_node_options(tree, programs);
  auto& options = tree.make_options<BenchOptions>();
  CLI::App& command = tree.add("bench", "Measure this host, beside the bare engines",
                               [&tree, &node, &options](const Executor& executor) {
                                 return bench(executor, node, options, tree.format());
                               });
  add_engine_settings(command, node);
  setting(command, "--rounds", options.rounds, "Of each serial measurement")
      ->check(CLI::Range(1, 10'000));
  setting(command, "--burst", options.burst, "Creates at once")->check(CLI::Range(1, 1000));
  setting(command, "--files", options.files, "In the source tree of the real work")
      ->check(CLI::Range(1, 1'000'000));
  tree.add_json(command);
  tree.add_examples("sudo space bench --runtime gvisor --rounds 100");
}

}  // namespace space::cli
