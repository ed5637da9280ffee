#include "runtime/gvisor/deleted_files.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

namespace space::runtime::gvisor {

namespace {

struct DeletedFile {
  std::string name;
  fs::path descriptor;
  struct stat info;
};

// Returns the guest's deleted files that the sentry still has open, largest first.
std::vector<DeletedFile> deleted_files_of(pid_t sentry) {
  constexpr std::string_view kSuffix = " (deleted)";
  std::set<std::pair<dev_t, ino_t>> seen;
  std::vector<DeletedFile> files;
  for (const fs::path& descriptor : fs::directory_iterator{cat("/proc/", sentry, "/fd")}) {
    std::error_code closed;
    const std::string path = fs::read_symlink(descriptor, closed);
    const bool belongs_to_engine =
        path.starts_with("/memfd:") || path.find("/.gvisor.filestore") != std::string::npos;
    struct stat info{};
    if (!path.ends_with(kSuffix) || belongs_to_engine || ::stat(descriptor.c_str(), &info) < 0)
      continue;
    if (seen.emplace(info.st_dev, info.st_ino).second)
      files.push_back(
          {fs::path{path.substr(0, path.size() - kSuffix.size())}.filename(), descriptor, info});
  }
  std::ranges::sort(files, std::greater{},
                    [](const DeletedFile& file) { return file.info.st_size; });
  return files;
}

Error refusal(std::string_view limit, const DeletedFile& file) {
  return deleted_file_open(
      cat("gVisor cannot save ", limit, ": end the process that uses ", quote(file.name)));
}

// Throws if the files would not fit on their disks after a restore. A restore writes each file out
// in full, including its holes. Only a file with no links left frees its blocks for that; a file of
// the image, or one with another hard link, frees nothing.
void require_room_to_restore(const std::vector<DeletedFile>& files) {
  std::map<dev_t, int64_t> needed;
  for (const DeletedFile& file : files) {
    const int64_t freed_bytes = file.info.st_nlink == 0 ? file.info.st_blocks * 512 : 0;
    const int64_t more = needed[file.info.st_dev] += file.info.st_size - freed_bytes;
    struct statvfs disk{};
    if (more > 0 && ::statvfs(file.descriptor.c_str(), &disk) == 0 &&
        std::cmp_greater(more, disk.f_bavail * disk.f_frsize))
      throw refusal("deleted files that would not fit on the disk again", file);
  }
}

}  // namespace

int64_t deleted_file_bytes(pid_t sentry) {
  // A restore uses one write() call, and Linux writes a little under 2 GiB at most in one call.
  constexpr int64_t kMaxDeletedMib = 2047;
  // When it restores a file that has been replaced, gVisor makes the file's name longer.
  constexpr size_t kMaxNameBytes = NAME_MAX - 36;
  const std::vector<DeletedFile> files = deleted_files_of(sentry);
  int64_t total = 0;
  for (const DeletedFile& file : files) {
    if (file.info.st_size > kMaxDeletedMib * kMiB - total)
      throw refusal(cat("over ", kMaxDeletedMib, " MiB of deleted files that are still open"),
                    files.front());
    if (file.name.size() > kMaxNameBytes)
      throw refusal(cat("a deleted file with a name of over ", kMaxNameBytes, " bytes"), file);
    total += file.info.st_size;
  }
  require_room_to_restore(files);
  return total;
}

std::optional<std::string> unsaved_file(std::string_view report) {
  // The report contains text like this:
  //
  // gofer.dentry("tmp/pipe").beforeSave: dead dentry is not saved (deleted=true, …
  constexpr std::string_view kBefore = "gofer.dentry(\"";
  const size_t start = report.find(kBefore);
  const size_t end = report.find("\").", start);
  if (report.find("deleted", end) == std::string_view::npos) return std::nullopt;
  return cat('/', report.substr(start + kBefore.size(), end - start - kBefore.size()));
}

Error deleted_file_open(std::string_view message) {
  return Error(Code::failed_precondition, message).with("reason", "deleted_file_open");
}

}  // namespace space::runtime::gvisor
