#include "runtime/host/mounts.hpp"

#include <linux/loop.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <future>

#include "base/error.hpp"
#include "base/time.hpp"

namespace space::runtime {

void in_private_mounts(const std::function<void()>& work) {
  std::async(std::launch::async, [&work] {
    // CLONE_FS gives this thread its own root and current folder, which threads normally share.
    check(::unshare(CLONE_FS | CLONE_NEWNS), "create a mount namespace");
    // With MS_SLAVE, mounts made here do not reach the host, but the host's unmounts still apply
    // here. With MS_PRIVATE, this namespace would keep file systems busy that the host has
    // unmounted.
    check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
          "detach from the host's mounts");
    work();
  }).get();
}

void in_mounts_of(pid_t engine, const std::function<void()>& work) {
  in_mounts(open_mounts_of(engine), work);
}

Fd open_mounts_of(pid_t engine) { return open_file(cat("/proc/", engine, "/ns/mnt"), O_RDONLY); }

void in_mounts(const Fd& mounts, const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    // setns refuses to change the mount namespace of a thread that shares its root with other
    // threads.
    check(::unshare(CLONE_FS), "leave the other threads' root");
    check(::setns(mounts.get(), CLONE_NEWNS), "enter an engine's mounts");
    work();
  }).get();
}

// OPEN_TREE_CLONE makes a bind mount that is not attached anywhere yet. Its restrictions are set
// before it is attached, so it is never reachable without them.
Binding::Binding(const fs::path& source, Access access)
    : tree_(check(
          ::open_tree(AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
          "bind ", source)) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  if (access == Access::read_only) attributes.attr_set |= MOUNT_ATTR_RDONLY;
  check(::mount_setattr(tree_.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                        sizeof(attributes)),
        "restrict ", source);
}

void Binding::attach(const fs::path& target) const {
  struct stat source{};
  check(::fstat(tree_.get(), &source), "inspect what is to go on ", target);
  // A folder can be mounted only on a folder, and a file only on a file.
  if (S_ISDIR(source.st_mode)) {
    make_folder(target);
  } else {
    if (target.has_parent_path()) make_folder(target.parent_path());
    if (::mknod(target.c_str(), S_IFREG, 0) < 0 && errno != EEXIST) check(-1, "create ", target);
  }
  check(::move_mount(tree_.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount ",
        target);
}

void copy_device(const fs::path& device, const fs::path& target, uid_t owner) {
  struct stat info{};
  check(::stat(device.c_str(), &info), "find ", device);
  make_folder(target.parent_path());
  check(::mknod(target.c_str(), S_IFCHR | 0600, info.st_rdev), "create ", target);
  check(::chown(target.c_str(), owner, owner), "hand over ", target);
}

void pivot_into(const fs::path& root) {
  check(::chdir(root.c_str()), "enter ", root);
  // With "." for both arguments, pivot_root stacks the old root on top of the new one, so no folder
  // is needed to hold it. Unmounting "." then removes the old root, and with it the host's files.
  check(::syscall(SYS_pivot_root, ".", "."), "pivot into ", root);
  check(::umount2(".", MNT_DETACH), "drop the host's file systems");
}

Fd open_released_disk(const fs::path& file) {
  Fd disk = open_file(file, O_RDWR);
  // A loop device keeps its backing descriptor open, and so holds this lock until it is gone.
  lock_exclusively(disk, "releasing the sandbox's disk", 60s);
  return disk;
}

LoopDevice::LoopDevice(const fs::path& file, Access access) {
  constexpr int kMaxAttempts = 100;
  const bool read_only = access == Access::read_only;
  const Fd backing = read_only ? open_file(file, O_RDONLY) : open_released_disk(file);
  const Fd control = open_file("/dev/loop-control", O_RDWR);
  loop_config config{.fd = static_cast<uint32_t>(backing.get()), .block_size = 4096};
  // AUTOCLEAR removes the device when its last user closes it, so a crash cannot leak it. DIRECT_IO
  // keeps each page from being cached twice, once for the device and once for the file.
  config.info.lo_flags =
      LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO | (read_only ? LO_FLAGS_READ_ONLY : 0);
  for (int attempt = 1;; ++attempt) {
    path_ =
        cat("/dev/loop", check(::ioctl(control.get(), LOOP_CTL_GET_FREE), "find a loop device"));
    device_ = open_file(path_, O_RDWR);
    if (::ioctl(device_.get(), LOOP_CONFIGURE, &config) == 0) return;
    // EBUSY means that another process took the free device first, so try the next one.
    if (errno != EBUSY || attempt == kMaxAttempts) check(-1, "attach ", file, " to ", path_);
  }
}

}  // namespace space::runtime
