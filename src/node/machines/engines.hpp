#pragma once

#include "node/machines/machine_launcher.hpp"
#include "runtime/boot_files.hpp"

namespace space::node {

struct EngineSettings {
  // The paths of the engines' programs. Each is empty unless the operator has set it.
  fs::path firecracker;
  fs::path runsc;
  fs::path qemu;
  // How long a guest on KVM may take to boot before KVM counts as broken.
  Duration kvm_probe_timeout = 5s;
  bool allows_emulation = false;
};

// The result of booting a test guest to find out whether an engine works on this host.
struct ProbeResult {
  int format = 1;
  bool works = false;
  std::string version;
  std::string problem;  // Why the engine does not work, and how to fix that.
  Duration boot_time{};
  bool timed_out = false;
};
BOOST_DESCRIBE_STRUCT(ProbeResult, (), (format, works, version, problem, boot_time, timed_out))

// The engines that could run guests on this node, in order of preference. It probes them to find
// out which ones really work.
class Engines {
 public:
  Engines(MachineTable& table, MachineLauncher& launcher, const EngineSettings& settings,
          std::string_view agent);

  const std::vector<std::unique_ptr<runtime::Runtime>>& all() const { return runtimes_; }

  // Tests an engine by booting a guest, ignoring any cached result. No cheaper test is reliable:
  // some hosts have a /dev/kvm that opens but cannot run a kernel.
  Task<ProbeResult> probe(runtime::Runtime& runtime);
  // Returns why an engine may not be chosen even if it works, or nullopt if it may.
  std::optional<std::string> refusal(const runtime::Traits& traits) const;
  // Returns the most preferred engine that works, limited to `wanted` if that is set. Successful
  // probes, and those that timed out on KVM, are cached until the host restarts or one of the
  // programs changes. If no engine works, throws an error that lists each engine's problem.
  Task<runtime::Runtime*> choose(std::optional<Engine> wanted);
  // Returns the runtime that controls a running machine of that engine. An earlier server may have
  // started the machine with another engine than this server's.
  runtime::Runtime& runtime_for(Engine engine) const;

  // Returns the problem of each engine that `choose` probed and found not to work.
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
