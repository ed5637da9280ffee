// Blocking file work. On the event loop, use it only for small files that the kernel makes up.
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
// Empty if the file cannot be read, as when its process or cgroup has just gone.
std::string read_file_or_empty(const fs::path& path);
void write_all(int fd, std::string_view data);
// Writes in place, which is what /proc and /sys need.
void write_file(const fs::path& path, std::string_view data, mode_t mode = 0644);
// Makes a folder, and its parents if need be. Only a folder that is new gets `mode`.
void make_folder(const fs::path& path, mode_t mode = 0755);

struct FileOptions {
  mode_t mode = 0600;
  std::optional<uid_t> owner;
  bool durable = true;  // Survives a power cut, not just a crash of this process.
};

// Readers see the old content or the new, never a part.
void replace_file(const fs::path& path, std::string_view data, const FileOptions& options = {});
void sync_path(const fs::path& path);
// The lock lasts as long as any copy of the descriptor. Throws, naming `holder`, past `limit`.
void lock_exclusively(const Fd& file, std::string_view holder, std::chrono::microseconds limit);
// Gives a file a second name. Across file systems, where that cannot be, it returns false.
bool link_file(const fs::path& from, const fs::path& to);
// A name for an open descriptor, for calls that take only a path.
fs::path path_of(const Fd& fd);

}  // namespace space
