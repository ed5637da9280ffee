// Keeps this process's bulk writes (snapshots, images, uploads) out of the part of the data
// folder's file system that running sandboxes and the database need. A file system is shared by the
// whole process, and so is this reserve. Every call is safe from any thread.
#pragma once

#include "base/error.hpp"
#include "base/files.hpp"

namespace space {

int64_t free_bytes(const fs::path& path);

// From now on, bulk writes to the file system of `folder` must leave `bytes` free.
void set_disk_reserve(const fs::path& folder, int64_t bytes);

// Whether `bytes` can be written there without touching the reserve. True on other file systems.
bool has_free_space(const fs::path& path, int64_t bytes = 0);
// These throw Code::no_capacity, with the reason "node_disk_full", if they cannot.
void require_free_space(const fs::path& path, int64_t bytes = 0);
void require_free_space(const Fd& file, int64_t bytes);

// Sets space aside for another program, whose writes we cannot check one by one.
class FreeSpaceClaim {
 public:
  // Throws as `require_free_space` does.
  FreeSpaceClaim(const fs::path& path, int64_t bytes);
  FreeSpaceClaim(const FreeSpaceClaim&) = delete;
  FreeSpaceClaim& operator=(const FreeSpaceClaim&) = delete;
  ~FreeSpaceClaim();

 private:
  int64_t bytes_;
};

}  // namespace space
