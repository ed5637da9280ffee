#pragma once

#include <mutex>

#include "runtime/boot_files.hpp"
#include "runtime/host/mounts.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime {

// Runs guests in gVisor, a kernel in user space that needs no KVM. The host mounts the guest's
// image and disks through loop devices, in the engine's own mount namespace, and controls the guest
// by running gVisor's executable, runsc.
class Gvisor final : public Runtime {
 public:
  Gvisor(fs::path runsc, fs::path system_dir, BootFiles files)
      : runsc_(std::move(runsc)), system_dir_(std::move(system_dir)), files_(std::move(files)) {}

  Traits traits() const override;
  std::string inspect() const override;
  HostLimits host_limits(const Size& size, int64_t process_limit) const override;
  int64_t memory_to_save(pid_t engine) const override;
  int64_t memory_to_restore(const fs::path& folder) const override;
  EngineFiles engine_files() const override;
  pid_t launch(const LaunchPlan& plan) override;
  void with_disk_mounted(const fs::path& image, const fs::path& disk,
                         const std::function<void(const fs::path&)>& work) override;
  void drop_removed_images() override;

  Task<> pause(pid_t engine) override;
  Task<> resume(pid_t engine) override;
  Task<> write_back(pid_t engine) override;
  Task<> save(pid_t engine, SnapshotKind kind, fs::path folder) override;
  Task<> restore(pid_t engine, fs::path folder) override;
  Task<> until_loaded(pid_t engine) override;

 private:
  // An image's loop device, with a mount of it that is not attached to any path. That mount keeps
  // the image's page cache alive while no sandbox is using the image.
  struct OpenImage {
    LoopDevice device;
    std::optional<Binding> mount;
    Fd file;
    Time last_used;
  };

  fs::path program() const override;
  std::shared_ptr<OpenImage> open_image(const fs::path& image);

  fs::path runsc_;
  fs::path system_dir_;
  BootFiles files_;
  std::mutex images_mutex_;
  std::map<std::pair<dev_t, ino_t>, std::shared_ptr<OpenImage>> images_;
};

}  // namespace space::runtime
