#include "runtime/gvisor/deleted_files.hpp"

#include <sys/stat.h>

#include <set>

namespace space::runtime::gvisor {

int64_t deleted_file_bytes(pid_t sentry) {
  // Linux writes a little under 2 GiB in one call, at most.
  constexpr int64_t kMaxDeletedMib = 2047;
  constexpr std::string_view kSuffix = " (deleted)";
  std::set<std::pair<dev_t, ino_t>> seen;
  int64_t total = 0;
  std::pair<int64_t, std::string> largest;
  for (const fs::path& descriptor : fs::directory_iterator{cat("/proc/", sentry, "/fd")}) {
    std::error_code closed;
    const std::string name = fs::read_symlink(descriptor, closed);
    struct stat file{};
    if (!name.ends_with(kSuffix) || name.starts_with("/memfd:") ||
        name.find("/.gvisor.filestore") != std::string::npos ||
        ::stat(descriptor.c_str(), &file) < 0 || !seen.emplace(file.st_dev, file.st_ino).second)
      continue;
    total += std::min<int64_t>(file.st_size, int64_t{1} << 40);  // So that it cannot overflow.
    largest = std::max(largest, {file.st_size, name.substr(0, name.size() - kSuffix.size())});
  }
  if (total <= kMaxDeletedMib * kMiB) return total;
  throw deleted_file_open(cat("gVisor can save up to ", kMaxDeletedMib,
                              " MiB of deleted files that are still open, and the sandbox has ",
                              total / kMiB, " MiB: end the process that uses ",
                              quote(fs::path{largest.second}.filename().native())));
}

std::optional<std::string> unsaved_file(std::string_view report) {
  // As in: gofer.dentry("tmp/pipe").beforeSave: dead dentry is not saved (deleted=true, …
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
