#include "base/free_space.hpp"

#include <sys/statvfs.h>

#include <atomic>

namespace space {
namespace {

std::atomic<uint64_t> reserved_file_system;
std::atomic<int64_t> reserved_bytes;
std::atomic<int64_t> claimed_bytes;

struct FileSystem {
  explicit FileSystem(const fs::path& path) {
    check(::statvfs(path.c_str(), &info), "measure the free space of ", path);
  }
  explicit FileSystem(const Fd& file) {
    check(::fstatvfs(file.get(), &info), "measure free space");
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
};

}  // namespace

int64_t free_bytes(const fs::path& path) { return FileSystem{path}.free_bytes(); }

void set_disk_reserve(const fs::path& folder, int64_t bytes) {
  reserved_file_system = FileSystem{folder}.info.f_fsid;
  reserved_bytes = bytes;
}

bool has_free_space(const fs::path& path, int64_t bytes) {
  return FileSystem{path}.has_room_for(bytes);
}

void require_free_space(const fs::path& path, int64_t bytes) {
  FileSystem{path}.require_room_for(bytes);
}

void require_free_space(const Fd& file, int64_t bytes) { FileSystem{file}.require_room_for(bytes); }

FreeSpaceClaim::FreeSpaceClaim(const fs::path& path, int64_t bytes) : bytes_(bytes) {
  require_free_space(path, bytes);
  claimed_bytes += bytes;
}

FreeSpaceClaim::~FreeSpaceClaim() { claimed_bytes -= bytes_; }

}  // namespace space
