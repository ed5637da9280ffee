#include "guest/boot.hpp"

#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <set>

#include "base/mount.hpp"
#include "base/socket.hpp"
#include "guest/disks.hpp"
#include "guest/modules.hpp"
#include "protocol/guest_network.hpp"
#include "protocol/messages.hpp"

namespace space::guest {
namespace {

// Loads the kernel modules in the initramfs, in the order of their file names.
void load_drivers() {
  const std::set<fs::path> in_order{fs::directory_iterator{"/modules"}, {}};
  for (const fs::path& module : in_order) {
    const long result = ::syscall(SYS_finit_module, open_file(module, O_RDONLY).get(), "", 0);
    // ENODEV comes from an optional accelerated driver on a CPU that lacks the feature it needs.
    if (result < 0 && errno != ENODEV) check(result, "load ", module);
    // The initramfs is in RAM, so the file would otherwise use memory for as long as the VM runs.
    fs::remove(module);
  }
}

// Mounts the sandbox's root file system, with the agent's folder in it, and makes it "/".
void enter_root() {
  mount_layers(find_disk(std::nullopt), find_disk(""), "/");
  mount_new("tmpfs", cat("/root", protocol::kAgentFolder), MS_NODEV, "mode=755,size=16m");
  const std::string agent = cat("/root", protocol::kAgentPath);
  write_file(agent, "");
  check(::mount("/init", agent.c_str(), nullptr, MS_BIND, nullptr), "share the agent");
  keep_modules("/root");
  // pivot_root does not work on an initramfs. So do what switch_root does: move the new root's
  // mount on top of "/", then chroot, because the move alone does not change this process's root.
  check(::chdir("/root"), "enter the new root");
  check(::mount(".", "/", nullptr, MS_MOVE, nullptr), "move the new root");
  check(::chroot("."), "switch to the new root");
}

void mount_kernel_file_systems() {
  constexpr unsigned long kNoSuidDevExec = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  mount_new("proc", "/proc", kNoSuidDevExec);
  mount_new("sysfs", "/sys", kNoSuidDevExec);
  // The favordynmods option makes moving a process between cgroups fast. Without it, each command
  // would wait milliseconds to join its cgroup.
  mount_new("cgroup2", "/sys/fs/cgroup", kNoSuidDevExec, "favordynmods");
  mount_new("devtmpfs", "/dev", MS_NOSUID);
  mount_new("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666");
  mount_new("tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV);
  fs::create_symlink("/proc/self/fd", "/dev/fd");
  fs::create_symlink("/proc/self/fd/0", "/dev/stdin");
  fs::create_symlink("/proc/self/fd/1", "/dev/stdout");
  fs::create_symlink("/proc/self/fd/2", "/dev/stderr");
}

}  // namespace

void set_up_volume(Kernel kernel, const protocol::Mount& volume, const ProcessUser& owner) {
  if (kernel == Kernel::linux_vm)
    mount_volume(find_disk(volume.label), volume.path, volume.read_only);
  if (volume.read_only) return;
  // A new ext4 file system contains lost+found. Remove it, so that a new volume counts as empty.
  ::rmdir(cat(volume.path, "/lost+found").c_str());
  if (fs::is_empty(volume.path))
    check(::chown(volume.path.c_str(), owner.uid, owner.gid), "hand over ", volume.path);
}

void prepare_system(Kernel kernel) {
  ::umask(022);
  const rlimit open_files{65536, 65536};
  check(::setrlimit(RLIMIT_NOFILE, &open_files), "raise the limit on open files");
  // 8 MiB is Linux's default. gVisor's default is only 64 KiB.
  const rlimit locked_memory{8 * kMiB, 8 * kMiB};
  check(::setrlimit(RLIMIT_MEMLOCK, &locked_memory), "raise the limit on locked memory");
  // On gVisor the agent starts with a small stack limit, which commands must not inherit.
  const rlimit stack{8 * kMiB, RLIM_INFINITY};
  check(::setrlimit(RLIMIT_STACK, &stack), "set the size of stacks");
  if (kernel == Kernel::gvisor) {
    // runsc mounts a tmpfs over an empty /tmp. Unmount it so that /tmp is on the disk: files in a
    // tmpfs would count as memory, and would be lost when the sandbox stops.
    if (struct statfs tmp{}; ::statfs("/tmp", &tmp) == 0 && tmp.f_type == TMPFS_MAGIC)
      ::umount2("/tmp", MNT_DETACH);
  } else {
    mount_new("devtmpfs", "/dev", MS_NOSUID);
    load_drivers();
    enter_root();
    mount_kernel_file_systems();
    enable_module_loading();
    protocol::configure_guest_network();
  }
}

}  // namespace space::guest
