#pragma once

#include "base/files.hpp"

namespace space::runtime {

// The files that a guest needs to boot, apart from its image.
struct BootFiles {
  fs::path agent;
  // `kernel` and `initramfs` are used only by VMs, and may not exist on this host.
  fs::path kernel;
  fs::path initramfs;  // Contains the kernel's modules, and the agent as /init.
  std::string version;

  // Writes the agent and the initramfs into `folder`. They replace the old files by rename, so
  // running sandboxes keep the versions that they started with.
  static BootFiles prepare(const fs::path& folder, const fs::path& system_dir,
                           std::string_view agent);
  // Throws, with advice for the operator, if the guest kernel is not installed.
  void require_kernel() const;
};

// The guest kernel's command line on every VM engine. With panic=-1, a kernel panic or the exit of
// init reboots at once, which makes the engine exit.
constexpr std::string_view kKernelOptions =
    "console=ttyS0 quiet panic=-1 8250.nr_uarts=1 i8042.noaux i8042.nomux i8042.dumbkbd "
    "swiotlb=noforce cryptomgr.notests no_timer_check audit=0 apparmor=0 pci=off";

// Throws, with advice for the operator, unless /dev/kvm can be opened. On some hosts it opens but
// cannot run a guest, which only a boot reveals.
void require_kvm();

}  // namespace space::runtime
