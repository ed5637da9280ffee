#include "base/mount.hpp"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/error.hpp"

namespace space {
namespace {

// The ext4 mount options. `noinit_itable`: the disk is a sparse file that already reads as zeros,
// and zeroing the inode tables would allocate them. `discard`: frees the blocks of deleted files,
// so that snapshots do not include them. The last two: after a failed write, the file system
// records the error and turns read-only, so that no failure goes unnoticed.
constexpr const char* kDiskOptions = "noinit_itable,discard,data_err=abort,errors=remount-ro";

}  // namespace

void mount_new(const char* type, const fs::path& target, unsigned long flags,
               const std::string& options, const fs::path& device) {
  make_folder(target);
  const char* source = device.empty() ? type : device.c_str();
  if (::mount(source, target.c_str(), type, flags, options.c_str()) == 0) return;
  if (errno == ENODEV) {
    throw Error(Code::failed_precondition, "this kernel lacks the ", type,
                " file system: `sudo space doctor` says how to get it");
  }
  check(-1, "mount ", type, " on ", target);
}

void mount_volume(const fs::path& device, const fs::path& target, bool read_only) {
  mount_new("ext4", target, MS_NOATIME | MS_NODEV | (read_only ? MS_RDONLY : 0), kDiskOptions,
            device);
}

void mount_layers(const fs::path& image_device, const fs::path& disk_device, const fs::path& base) {
  const fs::path image = base / "image";
  const fs::path disk = base / "disk";
  // The guest controls the content of both file systems, and with gVisor they are mounted on the
  // host.
  constexpr unsigned long kUntrusted = MS_NODEV | MS_NOSUID;
  mount_new("erofs", image, MS_RDONLY | kUntrusted, {}, image_device);
  mount_new("ext4", disk, MS_NOATIME | kUntrusted, kDiskOptions, disk_device);
  make_folder(disk / "upper");
  make_folder(disk / "work");
  // The options are explicit because kernels differ in their defaults, and a disk must mount on all
  // of them. Without xino, files and folders would appear to be on different devices, and `du -x`
  // would skip files.
  mount_new("overlay", base / "root", MS_NODEV,
            cat("lowerdir=", image, ",upperdir=", disk / "upper", ",workdir=", disk / "work",
                ",redirect_dir=on,index=off,metacopy=off,xino=on"));
  // Programs assume that /tmp exists, but some images lack it.
  if (const fs::path tmp = base / "root/tmp"; ::mkdir(tmp.c_str(), 0) == 0)
    ::chmod(tmp.c_str(), 01777);
}

}  // namespace space
