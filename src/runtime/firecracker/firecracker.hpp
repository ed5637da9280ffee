#pragma once

#include "runtime/boot_files.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime {

// Runs guests in Firecracker, always through its jailer, the program that chroots it and drops its
// privileges. The jail is a tmpfs in the engine's own mount namespace, into which the machine's
// files are bind-mounted.
class Firecracker final : public Runtime {
 public:
  Firecracker(fs::path program, fs::path system_dir, BootFiles files)
      : program_(std::move(program)),
        system_dir_(std::move(system_dir)),
        files_(std::move(files)) {}

  Traits traits() const override;
  fs::path program() const override { return programs().firecracker; }
  std::string inspect() const override;
  EngineFiles engine_files() const override;
  HostLimits host_limits(const Size& size, int64_t process_limit) const override;
  pid_t launch(const LaunchPlan& plan) override;

  Task<> pause(pid_t engine) override;
  Task<> resume(pid_t engine) override;
  Task<> save(pid_t engine, SnapshotKind kind, fs::path folder) override;
  Task<> restore(pid_t engine, fs::path folder) override;

 private:
  struct Programs {
    fs::path firecracker;
    fs::path jailer;
  };
  Programs programs() const;

  fs::path program_;
  fs::path system_dir_;
  BootFiles files_;
};

}  // namespace space::runtime
