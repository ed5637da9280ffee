#pragma once

#include "node/machines/machine_launcher.hpp"
#include "runtime/boot_files.hpp"

namespace space::node {

struct EngineSettings {
  fs::path firecracker;  // Each is empty unless the operator has named a program.
  fs::path runsc;
  fs::path qemu;
  // How long a guest on KVM may take to boot before KVM counts as broken.
  Duration kvm_probe_limit = 5s;
  bool allows_emulation = false;
};

// Whether an engine works on this host.
struct ProbeResult {
  int format = 1;
  bool works = false;
  std::string version;
  std::string problem;  // With its fix.
  Duration boot_time{};
  bool timed_out = false;
};
BOOST_DESCRIBE_STRUCT(ProbeResult, (), (format, works, version, problem, boot_time, timed_out))

// The ways in which this node might run a guest, best first, and which of them really work.
class Engines {
 public:
  Engines(MachineTable& table, MachineLauncher& launcher, const EngineSettings& settings,
          std::string_view agent);

  const std::vector<std::unique_ptr<runtime::Runtime>>& all() const { return runtimes_; }

  // Boots a guest, since nothing less tells: some hosts have a /dev/kvm that cannot run a kernel.
  Task<ProbeResult> probe(runtime::Runtime& runtime);
  // Why an engine may not be chosen even if it works, or nothing.
  std::optional<std::string> refusal(const runtime::Traits& traits) const;
  // The best that works, of `wanted` or of all. Verdicts are kept until the host restarts or one of
  // the programs changes. Throws, with every problem, if there is none.
  Task<runtime::Runtime*> choose(std::optional<Engine> wanted);
  // For a machine that runs already, perhaps started by a server with another engine.
  runtime::Runtime& runtime_for(Engine engine) const;

  // Why `choose` passed over the engines that it did.
  const std::map<Engine, std::string>& problems() const { return problems_; }

 private:
  enum class CachedResult : uint8_t { use, ignore };

  Task<ProbeResult> run_probe(runtime::Runtime& runtime, CachedResult cached);
  Task<ProbeResult> try_boot(runtime::Runtime& runtime, Image image);

  MachineTable& table_;
  MachineLauncher& launcher_;
  std::map<Engine, std::string> problems_;
  fs::path results_dir_;
  Duration kvm_probe_timeout_;
  bool allows_emulation_;
  runtime::BootFiles files_;
  std::vector<std::unique_ptr<runtime::Runtime>> runtimes_;
};

}  // namespace space::node
