// The disk reserve is free space on the data folder's file system that is kept for running
// sandboxes and the database. Bulk writes (snapshots, images, uploads) call these functions so that
// they do not use it up. The reserve is global to the process, and every function is thread-safe.
#pragma once

#include "base/error.hpp"
#include "base/files.hpp"

namespace space {

int64_t free_bytes(const fs::path& path);

// From now on, bulk writes to the file system of `folder` must leave `bytes` free.
void set_disk_reserve(const fs::path& folder, int64_t bytes);
// From now on, the file system of `inner` counts as part of that of `outer`, because it lies in a
// sparse file there.
void set_nested_file_system(const fs::path& inner, const fs::path& outer);

// Returns whether `bytes` can be written at `path` without using the reserve. Always returns true
// for a file system that has no reserve.
bool has_free_space(const fs::path& path, int64_t bytes = 0);
// Returns how much must be freed before `has_free_space` is true, which may be negative.
int64_t missing_free_space(const fs::path& path, int64_t bytes);
// Like `has_free_space`, but these throw Code::no_capacity with the reason "node_disk_full".
void require_free_space(const fs::path& path, int64_t bytes = 0);
// Call this before each bulk write to `file`. It throws as `require_free_space` does.
void account_for_write(const Fd& file, int64_t bytes);

// Counts `bytes` as used for as long as this object lives. Hold one while another program writes,
// because its writes cannot be checked one by one.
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
