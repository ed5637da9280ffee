// `space doctor`: finds out which engines work on this host, by booting a guest on each.
#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"
#include "server/data_dir.hpp"

namespace space::cli {
namespace {

struct Report {
  json::array engines;
  std::optional<runtime::Traits> choice;
};

Task<> examine(node::NodeCore& core, const server::NodeOptions& host, Format format,
               Report& report) {
  node::Engines engines{core.table, core.launcher, host.engines, host.agent};
  for (const auto& runtime : engines.all()) {
    const runtime::Traits traits = runtime->traits();
    if (host.engine && traits.engine != host.engine) continue;
    const node::ProbeResult verdict = co_await engines.probe(*runtime);
    const std::optional<std::string> refusal = engines.refusal(traits);
    if (verdict.works && !refusal && !report.choice) report.choice = traits;
    report.engines.push_back(json::object{{"runtime", name_of(traits.engine)},
                                          {"title", traits.title},
                                          {"works", verdict.works},
                                          {"version", verdict.version},
                                          {"boot_ms", verdict.boot_time / 1ms},
                                          {"problem", verdict.problem}});
    if (format == Format::json) continue;
    if (verdict.works) {
      print("ok    ", traits.title, ' ', verdict.version, " booted a guest in ",
            verdict.boot_time / 1ms, " ms", refusal ? ", but " + *refusal : "");
    } else {
      print("FAIL  ", traits.title, ": ", verdict.problem);
    }
  }
}

Task<int> doctor(Executor executor, server::NodeOptions node, Format format) {
  server::require_root("doctor");
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  const server::ScratchDir scratch{"doctor"};
  node.node.data_dir = scratch.path();
  node::NodeCore core{executor, node.node};
  Report report;
  co_await finally(interruptible(signals, examine(core, node, format, report)), core.detach());

  const auto& choice = report.choice;
  if (format == Format::json) {
    print(to_text(json::object{{"engines", report.engines},
                               {"auto", choice ? to_json(choice->engine) : json::value()}}));
  } else if (choice) {
    const bool unsafe = choice->isolation == runtime::Isolation::none;
    print("\n`space up", node.engine ? cat(" --runtime ", name_of(*node.engine)) : "",
          "` will use ", choice->title, unsafe ? ", which is no security boundary." : ".");
  } else {
    print(node.engine ? "\nThat engine does not work here." : "\nNo engine works here.");
  }
  co_return choice ? 0 : 1;
}

}  // namespace

void add_doctor_command(CommandTree& tree, const GuestPrograms& programs) {
  auto& node = make_node_options(tree, programs);
  CLI::App& command = tree.add(
      "doctor", "Check this host by booting a guest on each engine",
      [&tree, &node](const Executor& executor) { return doctor(executor, node, tree.format()); });
  add_engine_settings(command, node);
  tree.add_json(command);
  tree.add_examples("sudo space doctor --runtime firecracker");
}

}  // namespace space::cli
