#include "guest/merge.hpp"

#include <sys/stat.h>

#include <vector>

#include "base/error.hpp"

namespace space::guest {
namespace {

// Opens a folder to its owner for the length of a scope. Archives hold read-only folders, as Go's
// module cache does, and uploading one a second time must work like the first.
class ScopedOwnerAccess {
 public:
  explicit ScopedOwnerAccess(const fs::path& folder)
      : folder_(open_file(folder, O_PATH | O_DIRECTORY)) {
    struct stat info{};
    check(::fstat(folder_.get(), &info), "inspect ", folder);
    if ((info.st_mode & S_IRWXU) != S_IRWXU && ::chmod(folder.c_str(), info.st_mode | S_IRWXU) == 0)
      mode_ = info.st_mode;
  }
  ScopedOwnerAccess(const ScopedOwnerAccess&) = delete;
  ScopedOwnerAccess& operator=(const ScopedOwnerAccess&) = delete;
  // By its descriptor, since it may have been moved.
  ~ScopedOwnerAccess() {
    if (mode_) ::chmod(path_of(folder_).c_str(), *mode_);
  }

 private:
  Fd folder_;
  std::optional<mode_t> mode_;
};

}  // namespace

void merge_folder(const fs::path& from, const fs::path& to) {
  const ScopedOwnerAccess source{from};
  const ScopedOwnerAccess destination{to};
  for (const auto& entry : std::vector<fs::directory_entry>{fs::directory_iterator{from}, {}}) {
    const fs::path target = to / entry.path().filename();
    const bool is_folder = !entry.is_symlink() && entry.is_directory();
    if (std::error_code missing; is_folder && fs::is_directory(target, missing)) {
      merge_folder(entry, target);
      continue;
    }
    std::optional<ScopedOwnerAccess> moved;  // A move rewrites a folder's "..".
    if (is_folder) moved.emplace(entry);
    check(::rename(entry.path().c_str(), target.c_str()), "write ", target);
  }
}

}  // namespace space::guest
