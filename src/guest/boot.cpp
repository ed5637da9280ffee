#include "guest/boot.hpp"

#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <set>

#include "base/mount.hpp"
#include "base/socket.hpp"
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

bool is_read_only(const fs::path& device) {
  int read_only = 0;
  check(::ioctl(open_file(device, O_RDONLY).get(), BLKROGET, &read_only), "inspect ", device);
  return read_only != 0;
}

void enter_root() {
  // Engines number the two disks differently, but only the image is read-only.
  const bool image_is_first = is_read_only("/dev/vda");
  mount_layers(image_is_first ? "/dev/vda" : "/dev/vdb", image_is_first ? "/dev/vdb" : "/dev/vda",
               "/");
  mount_new("tmpfs", "/root/.space", MS_NOSUID | MS_NODEV, "mode=755,size=64k");
  const std::string agent = cat("/root", protocol::kAgentPath);
  write_file(agent, "");
  check(::mount("/init", agent.c_str(), nullptr, MS_BIND, nullptr), "share the agent");
  // The initramfs cannot be pivoted away from, so the new root is moved over it.
  check(::chdir("/root"), "enter the new root");
  check(::mount(".", "/", nullptr, MS_MOVE, nullptr), "move the new root");
  check(::chroot("."), "switch to the new root");
}

void mount_kernel_file_systems() {
  constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  mount_new("proc", "/proc", kInert);
  mount_new("sysfs", "/sys", kInert);
  // Without favordynmods, each command would wait milliseconds to join its cgroup.
  mount_new("cgroup2", "/sys/fs/cgroup", kInert, "favordynmods");
  mount_new("devtmpfs", "/dev", MS_NOSUID);
  mount_new("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666");
  mount_new("tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV);
  fs::create_symlink("/proc/self/fd", "/dev/fd");
  fs::create_symlink("/proc/self/fd/0", "/dev/stdin");
  fs::create_symlink("/proc/self/fd/1", "/dev/stdout");
  fs::create_symlink("/proc/self/fd/2", "/dev/stderr");
}

}  // namespace

void prepare_system(Kernel kernel) {
  ::umask(022);
  const rlimit open_files{65536, 65536};
  check(::setrlimit(RLIMIT_NOFILE, &open_files), "raise the limit on open files");
  const rlimit stack{8 * kMiB, RLIM_INFINITY};
  check(::setrlimit(RLIMIT_STACK, &stack), "set the size of stacks");
  if (kernel == Kernel::gvisor) return;

  mount_new("devtmpfs", "/dev", MS_NOSUID);
  load_drivers();
  enter_root();
  mount_kernel_file_systems();
  configure_interface("lo");
  configure_interface("eth0", protocol::kGuestIp, protocol::kLinkPrefixBits);
  add_default_route(protocol::kHostIp);
}

}  // namespace space::guest
