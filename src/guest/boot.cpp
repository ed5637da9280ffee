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
#include "protocol/guest_network.hpp"
#include "protocol/messages.hpp"

namespace space::guest {
namespace {

void load_drivers() {
  const std::set<fs::path> in_order{fs::directory_iterator{"/modules"}, {}};
  for (const fs::path& module : in_order) {
    const long result = ::syscall(SYS_finit_module, open_file(module, O_RDONLY).get(), "", 0);
    // A driver that speeds something up refuses a CPU without the feature, and is not missed.
    if (result < 0 && errno != ENODEV) check(result, "load ", module);
    fs::remove(module);  // It would hold memory for good.
  }
}

// Engines number the disks differently, so each is known by its superblock. The image has no ext4
// label, the sandbox's disk an empty one, and a volume its own.
fs::path find_disk(const std::optional<std::string>& label) {
  constexpr size_t kMagic = 0x38;
  constexpr size_t kLabel = 0x78;
  for (char letter = 'a';; ++letter) {
    fs::path device = cat("/dev/vd", letter);
    std::string block(kLabel + 17, '\0');
    check(::pread(open_file(device, O_RDONLY).get(), block.data(), block.size() - 1, 1024), "read ",
          device);
    const bool is_ext4 =
        !block.starts_with("\xe2\xe1\xf5\xe0") && block.substr(kMagic, 2) == "\x53\xef";
    if (is_ext4 ? label == &block[kLabel] : !label) return device;
  }
}

void enter_root() {
  mount_layers(find_disk(std::nullopt), find_disk(""), "/");
  mount_new("tmpfs", cat("/root", protocol::kAgentFolder), MS_NODEV, "mode=755,size=16m");
  const std::string agent = cat("/root", protocol::kAgentPath);
  write_file(agent, "");
  check(::mount("/init", agent.c_str(), nullptr, MS_BIND, nullptr), "share the agent");
  // The initramfs cannot be pivoted away from, so the new root is moved over it.
  check(::chdir("/root"), "enter the new root");
  check(::mount(".", "/", nullptr, MS_MOVE, nullptr), "move the new root");
  check(::chroot("."), "switch to the new root");
}

void mount_kernel_file_systems() {
  constexpr unsigned long kNoSuidDevExec = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  mount_new("proc", "/proc", kNoSuidDevExec);
  mount_new("sysfs", "/sys", kNoSuidDevExec);
  // Without favordynmods, each command would wait milliseconds to join its cgroup.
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
  ::rmdir(cat(volume.path, "/lost+found").c_str());
  if (fs::is_empty(volume.path))
    check(::chown(volume.path.c_str(), owner.uid, owner.gid), "hand over ", volume.path);
}

void prepare_system(Kernel kernel) {
  ::umask(022);
  const rlimit open_files{65536, 65536};
  check(::setrlimit(RLIMIT_NOFILE, &open_files), "raise the limit on open files");
  const rlimit locked_memory{8 * kMiB, 8 * kMiB};  // Linux's default, where gVisor's is 64 KiB.
  check(::setrlimit(RLIMIT_MEMLOCK, &locked_memory), "raise the limit on locked memory");
  const rlimit stack{8 * kMiB, RLIM_INFINITY};
  check(::setrlimit(RLIMIT_STACK, &stack), "set the size of stacks");
  if (kernel == Kernel::gvisor) {
    // runsc covers an empty /tmp with a tmpfs, which would count as memory and go with a stop.
    if (struct statfs tmp{}; ::statfs("/tmp", &tmp) == 0 && tmp.f_type == TMPFS_MAGIC)
      ::umount2("/tmp", MNT_DETACH);
  } else {
    mount_new("devtmpfs", "/dev", MS_NOSUID);
    load_drivers();
    enter_root();
    mount_kernel_file_systems();
    protocol::configure_guest_network();
  }
}

}  // namespace space::guest
