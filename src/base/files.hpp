// Blocking file operations. On the event loop's thread, use them only for small virtual files, such
// as those in /proc and /sys.
#pragma once

#include <fcntl.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace space {

namespace fs = std::filesystem;

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

Fd open_file(const fs::path& path, int flags, mode_t mode = 0600);
std::string read_file(const fs::path& path);
// Returns "" if the file cannot be read, as happens when its process or cgroup has just gone.
std::string read_file_or_empty(const fs::path& path);
void write_all(int fd, std::string_view data);
// Overwrites the file in place, as /proc and /sys require. For an atomic write, use `replace_file`.
void write_file(const fs::path& path, std::string_view data, mode_t mode = 0644);
// Creates a folder and any missing parents. `mode` applies only to `path`, and only if it is new.
void make_folder(const fs::path& path, mode_t mode = 0755);

struct FileOptions {
  mode_t mode = 0600;
  std::optional<uid_t> owner;
  bool durable = true;  // Calls fsync, so that the file survives a power failure.
};

// Replaces a file atomically, so readers see either the old content or the new.
void replace_file(const fs::path& path, std::string_view data, const FileOptions& options = {});
void sync_path(const fs::path& path);
// Takes an flock(2) lock, which lasts until every copy of the descriptor is closed. After `limit`,
// throws Code::deadline with a message that names `holder` as the one who has the lock.
void lock_exclusively(const Fd& file, std::string_view holder, std::chrono::microseconds limit);
// Creates a hard link. Returns false if a link is impossible, as it is across file systems.
bool link_file(const fs::path& from, const fs::path& to);
// Returns the /proc/self/fd path of a descriptor, for calls that accept only a path.
fs::path path_of(const Fd& fd);

}  // namespace space
