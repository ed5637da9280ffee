#pragma once

#include <mutex>

#include "runtime/boot_files.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime {

// Runs guests in QEMU's microvm machine type. Each QEMU process has its own user id and a seccomp
// filter. Its namespaces hide all other processes, every network except the link to its guest, and
// all files except its own and read-only system folders such as /usr.
class Qemu final : public Runtime {
 public:
  enum class Accelerator : uint8_t { kvm, emulation };

  Qemu(Accelerator accelerator, fs::path program, fs::path system_dir, BootFiles files)
      : accelerator_(accelerator),
        program_(std::move(program)),
        system_dir_(std::move(system_dir)),
        files_(std::move(files)) {}

  Traits traits() const override;
  std::string inspect() const override;
  HostLimits host_limits(const Size& size, int64_t process_limit) const override;
  // QEMU's executable is not included, because it works only with the libraries, modules and
  // firmware that it was installed with.
  EngineFiles engine_files() const override {
    return {{"vmlinux", files_.kernel}, {"initramfs", files_.initramfs}};
  }
  pid_t launch(const LaunchPlan& plan) override;

  Task<> pause(pid_t engine) override;
  Task<> resume(pid_t engine) override;
  Task<> save(pid_t engine, SnapshotKind kind, fs::path folder) override;
  Task<> restore(pid_t engine, fs::path folder) override;

 private:
  // Returns QEMU's command-line arguments. The paths in them are those inside the jail.
  std::vector<std::string> arguments(const LaunchPlan& plan) const;
  fs::path program() const override {
    return locate_engine(program_, system_dir_, "qemu-system-x86_64", "SPACE_QEMU");
  }
  void enter_jail(const LaunchPlan& plan, const fs::path& program) const;
  // Returns whether this QEMU lets us set the length of the virtio queues. Blocks.
  bool has_queue_size_property(const fs::path& program);

  Accelerator accelerator_;
  fs::path program_;
  fs::path system_dir_;
  BootFiles files_;

  std::mutex probe_mutex_;
  std::optional<fs::file_time_type> probed_program_time_;
  bool has_queue_size_property_ = false;
};

}  // namespace space::runtime
