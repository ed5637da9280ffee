#include "base/files.hpp"

#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include "base/defer.hpp"
#include "base/error.hpp"
#include "base/id.hpp"
#include "base/time.hpp"

namespace space {

Fd open_file(const fs::path& path, int flags, mode_t mode) {
  return Fd{check(::open(path.c_str(), flags | O_CLOEXEC, mode), "open ", path)};
}

std::string read_file(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  std::string text;
  std::array<char, 8 * kKiB> buffer{};
  while (const ssize_t got =
             check(::read(file.get(), buffer.data(), buffer.size()), "read ", path)) {
    text.append(buffer.data(), got);
  }
  return text;
}

std::string read_file_or_empty(const fs::path& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return {};
  }
}

void write_all(int fd, std::string_view data) {
  while (!data.empty()) data.remove_prefix(check(::write(fd, data.data(), data.size()), "write"));
}

namespace {

void write_all_to_path(const Fd& file, const fs::path& path, std::string_view data) {
  try {
    write_all(file.get(), data);
  } catch (const Error& error) {
    throw Error::from_errno(error.system_errno(), cat("write ", path));
  }
}

}  // namespace

void write_file(const fs::path& path, std::string_view data, mode_t mode) {
  write_all_to_path(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode), path, data);
}

void make_folder(const fs::path& path, mode_t mode) {
  int result = ::mkdir(path.c_str(), mode);
  if (result < 0 && errno == ENOENT && path.has_parent_path()) {
    make_folder(path.parent_path());
    result = ::mkdir(path.c_str(), mode);
  }
  if (result < 0 && errno == EEXIST) return;
  check(result, "create the folder ", path);
}

void replace_file(const fs::path& path, std::string_view data, const FileOptions& options) {
  const fs::path temporary = cat(path, '.', to_hex(random_bytes(4)), ".new");
  const Fd file = open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, options.mode);
  const Defer remove_temporary{[&] { ::unlink(temporary.c_str()); }};
  if (options.owner) check(::fchown(file.get(), *options.owner, -1), "set the owner of ", path);
  write_all_to_path(file, path, data);
  if (options.durable) check(::fsync(file.get()), "sync ", path);
  check(::rename(temporary.c_str(), path.c_str()), "replace ", path);
  if (options.durable) sync_path(path.parent_path());
}

void sync_path(const fs::path& path) {
  check(::fsync(open_file(path, O_RDONLY).get()), "sync ", path);
}

// flock(2) has no timeout, so this polls.
void lock_exclusively(const Fd& file, std::string_view holder, Duration limit) {
  for (Duration waited{}; ::flock(file.get(), LOCK_EX | LOCK_NB) < 0; waited += 1ms) {
    if (errno != EWOULDBLOCK) check(-1, "lock a file");
    if (waited > limit)
      throw Error(Code::deadline, holder, " took longer than ", format_duration(limit));
    std::this_thread::sleep_for(1ms);
  }
}

bool link_file(const fs::path& from, const fs::path& to) {
  const int result = ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW);
  if (result < 0 && (errno == EXDEV || errno == EMLINK || errno == EPERM)) return false;
  return check(result, "link ", from, " to ", to) == 0;
}

fs::path path_of(const Fd& fd) { return cat("/proc/self/fd/", fd.get()); }

}  // namespace space
