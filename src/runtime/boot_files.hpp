#pragma once

#include "base/files.hpp"

namespace space::runtime {

// What guests boot from, besides their image.
struct BootFiles {
  fs::path agent;
  fs::path kernel;     // These two are for VMs only, and may be missing.
  fs::path initramfs;  // The kernel's drivers, with the agent as /init.
  std::string version;

  // Writes the agent and the initramfs into `folder`. Running sandboxes keep the files they have.
  static BootFiles prepare(const fs::path& folder, const fs::path& system_dir,
                           std::string_view agent);
  // Throws, naming the fix, if a VM cannot boot from these.
  void require_kernel() const;
};

// Kernel options that every VM engine wants. A panic, or the end of init, ends the engine.
constexpr std::string_view kKernelOptions =
    "console=ttyS0 quiet panic=-1 8250.nr_uarts=1 i8042.noaux i8042.nomux i8042.dumbkbd "
    "swiotlb=noforce cryptomgr.notests no_timer_check audit=0 apparmor=0 pci=off";

// Throws, naming the fix, unless /dev/kvm opens. Only a boot tells whether it works.
void require_kvm();

}  // namespace space::runtime
