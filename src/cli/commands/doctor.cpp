// `space doctor`: finds out which engines work on this host, by booting a guest on each.
#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"
#include "server/data_dir.hpp"

namespace space::cli {
namespace {

struct DoctorReport {
  json::array engines;
  // The engine that `space up` would use.
  std::optional<runtime::Traits> choice;
};

Task<> probe_engines(node::NodeCore& core, const server::NodeOptions& host, Format format,
                     DoctorReport& report) {
  node::Engines engines{core.table, core.launcher, host.engines, host.agent};
  for (const auto& runtime : engines.all()) {
    const runtime::Traits traits = runtime->traits();
    if (host.engine && traits.engine != host.engine) continue;
    const node::ProbeResult result = co_await engines.probe(*runtime);
    const std::optional<std::string> refusal = engines.refusal(traits);
    if (result.works && !refusal && !report.choice) report.choice = traits;
    report.engines.push_back(json::object{{"runtime", name_of(traits.engine)},
                                          {"title", traits.title},
                                          {"works", result.works},
                                          {"version", result.version},
                                          {"boot_ms", result.boot_time / 1ms},
                                          {"problem", result.problem}});
    if (format == Format::json) continue;
    if (result.works) {
      print("ok    ", traits.title, ' ', result.version, " booted a guest in ",
            result.boot_time / 1ms, " ms", refusal ? ", but " + *refusal : "");
    } else {
      print("FAIL  ", traits.title, ": ", result.problem);
    }
  }
}

Task<int> doctor(Executor executor, server::NodeOptions node, Format format) {
  server::require_root("doctor");
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  const server::ScratchDir scratch{"doctor"};
  node.node.data_dir = scratch.path();
  node::NodeCore core{executor, node.node};
  DoctorReport report;
  co_await finally(interruptible(signals, probe_engines(core, node, format, report)),
                   core.detach());

  const auto& choice = report.choice;
  const bool has_git = find_executable("git", {}).has_value();
  if (!has_git && format == Format::text)
    print("warn  git is not installed, so `space checkpoint diff --patch` will not work");
  if (format == Format::json) {
    print(to_text(json::object{{"engines", report.engines},
                               {"git", has_git},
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
