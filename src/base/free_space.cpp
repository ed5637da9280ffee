#include "base/free_space.hpp"

#include <sys/statvfs.h>

#include <atomic>
#include <mutex>

namespace space {
namespace {

std::atomic<uint64_t> reserved_file_system;
std::atomic<int64_t> reserved_bytes;
std::atomic<int64_t> claimed_bytes;

// The nested file system, and a folder on the one that holds it.
std::atomic<uint64_t> nested_file_system;
std::mutex outer_folder_mutex;
fs::path outer_folder;

// The measurements of a file system, or of the outer one if it is nested.
struct FileSystem {
  explicit FileSystem(const fs::path& path) {
    check(::statvfs(path.c_str(), &info), "measure the free space of ", path);
    measure_outer();
  }
  explicit FileSystem(const Fd& file) {
    check(::fstatvfs(file.get(), &info), "measure free space");
    measure_outer();
  }

  void measure_outer() {
    is_nested = nested_file_system != 0 && info.f_fsid == nested_file_system;
    if (!is_nested) return;
    const std::scoped_lock lock{outer_folder_mutex};
    check(::statvfs(outer_folder.c_str(), &info), "measure the free space of ", outer_folder);
  }

  int64_t free_bytes() const { return static_cast<int64_t>(info.f_bavail * info.f_frsize); }

  bool has_room_for(int64_t bytes) const {
    return reserved_bytes == 0 || info.f_fsid != reserved_file_system ||
           free_bytes() >= reserved_bytes + claimed_bytes + bytes;
  }

  void require_room_for(int64_t bytes) const {
    if (has_room_for(bytes)) return;
    throw Error(Code::no_capacity, "the node's data folder is nearly full: it has ",
                free_bytes() / kMiB, " MiB free, and this needs ",
                (reserved_bytes + claimed_bytes + bytes) / kMiB + 1,
                " MiB with the reserve. Delete sandboxes, checkpoints or templates, or enlarge its "
                "file system")
        .with("reason", "node_disk_full");
  }

  struct statvfs info{};
  bool is_nested = false;
};

}  // namespace

int64_t free_bytes(const fs::path& path) { return FileSystem{path}.free_bytes(); }

void set_disk_reserve(const fs::path& folder, int64_t bytes) {
  reserved_file_system = FileSystem{folder}.info.f_fsid;
  reserved_bytes = bytes;
}

void set_nested_file_system(const fs::path& inner, const fs::path& outer) {
  nested_file_system = 0;
  const uint64_t id = FileSystem{inner}.info.f_fsid;
  const std::scoped_lock lock{outer_folder_mutex};
  outer_folder = outer;
  nested_file_system = id;
}

bool has_free_space(const fs::path& path, int64_t bytes) {
  return FileSystem{path}.has_room_for(bytes);
}

int64_t missing_free_space(const fs::path& path, int64_t bytes) {
  return reserved_bytes + claimed_bytes + bytes - free_bytes(path);
}

void require_free_space(const fs::path& path, int64_t bytes) {
  FileSystem{path}.require_room_for(bytes);
}

void account_for_write(const Fd& file, int64_t bytes) {
  constexpr int64_t kWritebackBytes = 8 * kMiB;
  const FileSystem file_system{file};
  file_system.require_room_for(bytes);
  // The outer file system sees a write only when it leaves the page cache, so do not let much wait.
  thread_local int64_t waiting = 0;
  waiting += file_system.is_nested ? bytes : 0;
  if (waiting < kWritebackBytes) return;
  waiting = 0;
  ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

FreeSpaceClaim::FreeSpaceClaim(const fs::path& path, int64_t bytes) : bytes_(bytes) {
  require_free_space(path, bytes);
  claimed_bytes += bytes;
}

FreeSpaceClaim::~FreeSpaceClaim() { claimed_bytes -= bytes_; }

}  // namespace space
