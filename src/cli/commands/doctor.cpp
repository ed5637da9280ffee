// `space doctor`: checks what this host has and lacks, and boots a guest on each engine.
#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"
#include "cli/doctor/contract.hpp"
#include "cli/doctor/host_checks.hpp"
#include "server/data_dir.hpp"

namespace space::cli {
namespace {

struct DoctorReport {
  json::array engines;
  // The engine that `space up` would use.
  std::optional<runtime::Traits> choice;
  std::vector<Finding> findings;
  std::string server_log;

  bool has_failure() const {
    return std::ranges::count(findings, Verdict::fail, &Finding::verdict) > 0;
  }
};

void print_finding(const Finding& finding) {
  const Verdict verdict = finding.verdict;
  print(verdict == Verdict::ok     ? "ok    "
        : verdict == Verdict::warn ? "warn  "
                                   : "FAIL  ",
        finding.check, finding.detail.empty() ? "" : ": ", finding.detail);
  if (!finding.fix.empty()) print("      ", finding.fix);
}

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

Task<> examine(Executor executor, server::NodeOptions node, bool is_full, Format format,
               DoctorReport& report) {
  const ReportFinding note = [&](Finding finding) {
    if (format == Format::text) print_finding(finding);
    report.findings.push_back(std::move(finding));
  };
  check_host(Distribution::of_this_host(), node.node.system_dir, node.node.data_dir, note);
  const server::ScratchDir scratch{"doctor"};
  node.node.data_dir = scratch.path();
  try {
    node::NodeCore core{executor, node.node};
    co_await finally(probe_engines(core, node, format, report), core.detach());
  } catch (const Error& error) {
    note({"engines", Verdict::fail, error.what()});
  }
  if (!is_full || !report.choice) co_return;
  if (format == Format::text) print("\nTrying real sandboxes on ", report.choice->title, ':');
  report.server_log =
      co_await check_contract(node, report.choice->engine, scratch.path() / "server", note);
}

void print_conclusion(const DoctorReport& report, std::optional<Engine> wanted) {
  const auto& choice = report.choice;
  if (report.has_failure() && !report.server_log.empty())
    print("\nThe end of the test server's log:\n", report.server_log);
  if (!choice) {
    print(wanted ? "\nThat engine does not work here." : "\nNo engine works here.");
    return;
  }
  const bool unsafe = choice->isolation == runtime::Isolation::none;
  print("\n`space up", wanted ? cat(" --runtime ", name_of(*wanted)) : "", "` will use ",
        choice->title, unsafe ? ", which is no security boundary." : ".",
        report.has_failure() ? " But some checks have failed." : "");
}

Task<int> doctor(Executor executor, server::NodeOptions node, std::string version, bool is_full,
                 Format format) {
  server::require_root("doctor");
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  json::object host{{"version", version}};
  for (const auto& [name, value] : describe_host(Distribution::of_this_host())) host[name] = value;
  if (format == Format::text) {
    for (const auto& [name, value] : host)
      print(name, ": ", value.is_string() ? std::string{value.get_string()} : to_text(value));
    print("");
  }
  DoctorReport report;
  co_await interruptible(signals, examine(executor, node, is_full, format, report));

  if (format == Format::json) {
    print(to_text(
        json::object{{"host", host},
                     {"checks", to_json(report.findings)},
                     {"engines", report.engines},
                     {"auto", report.choice ? to_json(report.choice->engine) : json::value()},
                     {"server_log", report.server_log}}));
  } else {
    print_conclusion(report, node.engine);
  }
  co_return report.choice && !report.has_failure() ? 0 : 1;
}

}  // namespace

void add_doctor_command(CommandTree& tree, const GuestPrograms& programs) {
  auto& node = make_node_options(tree, programs);
  const auto is_full = std::make_shared<bool>();
  CLI::App& command =
      tree.add("doctor", "Check what this host has and lacks, and boot a guest on each engine",
               [&tree, &node, is_full](const Executor& executor) {
                 return doctor(executor, with_data_dir(node, tree), tree.app.version(), *is_full,
                               tree.format());
               });
  command.add_flag("--full", *is_full,
                   "Also try limits, isolation, snapshots and network policy on real sandboxes");
  tree.add_data_dir(command);
  add_engine_settings(command, node);
  tree.add_json(command);
  tree.add_examples(
      "sudo space doctor --runtime firecracker\nsudo space doctor --full > report.txt");
}

}  // namespace space::cli
