#include "node/storage/cow_fs.hpp"

#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/free_space.hpp"
#include "base/log.hpp"
#include "base/mount.hpp"
#include "base/sparse.hpp"
#include "base/subprocess.hpp"
#include "runtime/host/mounts.hpp"

namespace space::node {
namespace {

// The subfolders of the data folder that also exist inside the file system.
constexpr std::array kCowFolders{"sandboxes", "snapshots", "bases",      "images", "layers",
                                 "mounts",    "volumes",   "recordings", "scratch"};
// A file in the root of the file system. Seeing it while nothing is mounted reveals a copy.
constexpr const char* kCowMarker = "mounted";

struct stat stat_of(const fs::path& path) {
  struct stat info{};
  check(::stat(path.c_str(), &info), "inspect ", path);
  return info;
}

struct statvfs statvfs_of(const fs::path& path) {
  struct statvfs info{};
  check(::statvfs(path.c_str(), &info), "measure ", path);
  return info;
}

bool has_reflinks(const fs::path& folder) {
  const Fd from{::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
  const Fd to{::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
  return from && to && ::ioctl(to.get(), FICLONE, from.get()) == 0;
}

// Returns twice the size of the host's file system, so that only the host's can fill up, and the
// node has to watch only that one. ext4 allows no file of 16 TiB.
int64_t wanted_image_size(const fs::path& data_dir) {
  constexpr int64_t kGiB = 1024 * kMiB;
  const struct statvfs host = statvfs_of(data_dir);
  const auto gib = static_cast<int64_t>(host.f_blocks * host.f_frsize) / kGiB + 1;
  return std::clamp<int64_t>(2 * gib, 16, 16 * 1024 - 1) * kGiB;
}

// Opens the loop device that `image` is attached to, if there is one.
Fd open_attached_device(const fs::path& image) {
  const struct stat file = stat_of(image);
  for (const fs::path& block : fs::directory_iterator{"/sys/block"}) {
    // Opening another's device could delay its removal, so look at the file's name first.
    if (!read_file_or_empty(block / "loop/backing_file").ends_with(cat(image.filename(), '\n')))
      continue;
    Fd device{::open(("/dev" / block.filename()).c_str(), O_RDONLY | O_CLOEXEC)};
    if (loop_info64 info{}; ::ioctl(device.get(), LOOP_GET_STATUS64, &info) == 0 &&
                            info.lo_device == file.st_dev && info.lo_inode == file.st_ino)
      return device;
  }
  return {};
}

fs::path xfs_program(std::string_view name) {
  if (const auto program = find_program(name)) return *program;
  throw Error(Code::failed_precondition, name, " is not installed: install xfsprogs");
}

// Also removes the mount point, which detaches the copies of the mount in other mount namespaces.
void detach_mount(const fs::path& folder) {
  ::umount2(folder.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  ::rmdir(folder.c_str());
}

}  // namespace

fs::path locate(const fs::path& data_dir, std::string_view folder, std::string_view name) {
  fs::path outside = data_dir / folder / name;
  const fs::path inside = data_dir / "cow" / folder;
  // This must not throw when the file system has failed, because the watchdog depends on it.
  const auto is_missing = [](const fs::path& path) {
    return ::access(path.c_str(), F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
  };
  return !is_missing(outside) || is_missing(inside) ? outside : inside / name;
}

std::vector<fs::path> list_folder(const fs::path& data_dir, std::string_view folder) {
  std::vector<fs::path> entries;
  for (const fs::path& place : {data_dir / folder, data_dir / "cow" / folder}) {
    if (fs::exists(place)) entries.insert(entries.end(), fs::directory_iterator{place}, {});
  }
  return entries;
}

CowFileSystem::CowFileSystem(fs::path data_dir, const std::function<void()>& end_machines)
    : data_dir_(std::move(data_dir)) {
  // After a write to its log has failed, XFS answers everything with EIO.
  if (struct stat root{}; ::stat(folder_.c_str(), &root) < 0 && errno == EIO) {
    log::warn(folder_, " has failed, so its sandboxes are ended and it is mounted again");
    end_machines();
    detach_mount(folder_);
  }
  if (!is_mounted() && fs::exists(folder_ / kCowMarker)) adopt_copied_files();
  const bool is_new = !fs::exists(image_);
  if (is_new && has_reflinks(data_dir_)) return;
  try {
    if (is_new) create();
    if (!is_mounted()) mount();
  } catch (const Error& error) {
    if (!is_new) throw Error(error.code(), "cannot mount ", image_, ": ", error.what());
    fs::remove(cat(image_, ".part"));
    fs::remove(image_);
    log::warn(
        "snapshots, forks and layers will be full copies, because the data folder has no "
        "reflinks and XFS cannot be set up in it: ",
        error.what());
    return;
  }
  // A server may have died in `unmount`.
  ::ioctl(open_file(folder_, O_RDONLY).get(), FITHAW, 0);
  set_nested_file_system(folder_, data_dir_);
  if (fs::exists(folder_ / kCowMarker)) return;
  for (const char* name : kCowFolders) make_folder(folder_ / name, 0700);
  fs::permissions(folder_, fs::perms{0700});
  replace_file(folder_ / kCowMarker, "");
}

// Returns true if the mount at the folder is that of the present image file. Restoring a backup
// over a data folder replaces that file.
bool CowFileSystem::is_mounted() const {
  if (!fs::exists(folder_) || !fs::exists(image_)) return false;
  const Fd device = open_attached_device(image_);
  return device && stat_of(path_of(device)).st_rdev == stat_of(folder_).st_dev;
}

void CowFileSystem::create() const {
  const fs::path draft = cat(image_, ".part");
  const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  check(::ftruncate(file.get(), wanted_image_size(data_dir_)), "size ", draft);
  // mkfs allocates the log, so XFS can go on recording deletions when the host's disk is full.
  std::vector<std::string> mkfs{xfs_program("mkfs.xfs"),
                                "-q",
                                "-K",
                                "-m",
                                "reflink=1,rmapbt=0",
                                "-s",
                                "size=4096",
                                "-l",
                                "size=64m",
                                draft};
  // A new mkfs turns on features that an older kernel cannot mount, as under a container. It lists
  // the features that it knows in a dry run.
  const std::string known = run_tool({mkfs[0], "-N", draft});
  for (const auto& [section, feature] :
       {std::pair{"-i", "nrext64="}, {"-i", "exchange="}, {"-n", "parent="}}) {
    if (known.find(feature) != std::string::npos)
      mkfs.insert(mkfs.end() - 1, {section, cat(feature, 0)});
  }
  run_tool(mkfs);
  check(::fsync(file.get()), "sync ", draft);
  fs::rename(draft, image_);
  sync_path(data_dir_);
}

void CowFileSystem::mount() const {
  // Running sandboxes keep the file system alive when its mount has gone, as with a server in a
  // container. Mounting the same device again joins them, where a second device would corrupt it.
  const Fd attached = open_attached_device(image_);
  std::optional<runtime::LoopDevice> created;
  const fs::path device = attached ? fs::read_symlink(path_of(attached))
                                   : created.emplace(image_, runtime::Access::read_write).path();
  // `discard` punches freed blocks out of the image file. `nouuid` lets a restored copy be mounted
  // beside its original.
  mount_new("xfs", folder_, MS_NOATIME | MS_NODEV | MS_NOSUID, "discard,nouuid,logbsize=256k",
            device);
}

// A backup that was made while the file system was mounted has its files as well as its image. The
// image may have changed while it was being copied, so only the files can be trusted.
void CowFileSystem::adopt_copied_files() const {
  const fs::path aside = cat(image_, ".unused");
  if (fs::exists(image_)) fs::rename(image_, aside);
  for (const char* name : kCowFolders) {
    make_folder(data_dir_ / name, 0700);
    std::error_code missing;
    // mv can also move a folder off another file system, and keeps holes.
    for (const fs::path& entry :
         std::vector<fs::path>{fs::directory_iterator{folder_ / name, missing}, {}}) {
      fs::remove_all(data_dir_ / name / entry.filename());
      run_tool({find_program("mv").value(), entry, data_dir_ / name}, 1h);
    }
  }
  check(::syncfs(open_file(data_dir_, O_RDONLY).get()), "sync ", data_dir_);
  for (const char* name : kCowFolders) fs::remove(folder_ / name);
  fs::remove(folder_ / kCowMarker);
  detach_mount(folder_);
  log::warn("took over the files in ", folder_, " in place of their image, which is now ", aside,
            ". Delete that once you have checked that nothing is missing");
}

void CowFileSystem::maintain() {
  if (!fs::exists(image_)) return;
  // XFS discards freed blocks when it writes its log, which an fsync of any change makes it do.
  const uint64_t free_blocks = statvfs_of(folder_).f_bfree;
  if (std::exchange(last_free_blocks_, free_blocks) != free_blocks) {
    fs::last_write_time(folder_ / kCowMarker, fs::file_time_type::clock::now());
    sync_path(folder_ / kCowMarker);
  }
  const struct statvfs inner = statvfs_of(folder_);
  const auto size = static_cast<int64_t>(inner.f_blocks * inner.f_frsize);
  if (size < wanted_image_size(data_dir_) / 4 * 3) grow();
}

void CowFileSystem::grow() const {
  const auto size = static_cast<uintmax_t>(wanted_image_size(data_dir_));
  fs::resize_file(image_, std::max(size, fs::file_size(image_)));
  check(::ioctl(open_attached_device(image_).get(), LOOP_SET_CAPACITY), "enlarge ", image_);
  run_tool({xfs_program("xfs_growfs"), folder_});
}

void CowFileSystem::trim() const {
  if (!fs::exists(image_)) return;
  fstrim_range everything{.len = UINT64_MAX};
  ::ioctl(open_file(folder_, O_RDONLY).get(), FITRIM, &everything);
}

void CowFileSystem::unmount() const {
  if (!is_mounted()) return;
  // The kernel finishes the unmount only when this process has exited. A freeze writes everything
  // out now, so that a backup can start at once. It would hang if the host's disk were full.
  const Fd root{::open(folder_.c_str(), O_RDONLY | O_CLOEXEC)};
  if (has_free_space(data_dir_) && ::ioctl(root.get(), FIFREEZE, 0) == 0)
    ::ioctl(root.get(), FITHAW, 0);
  detach_mount(folder_);
}

}  // namespace space::node
