#include "guest/merge.hpp"

#include <sys/stat.h>

#include <vector>

#include "base/error.hpp"

namespace space::guest {
namespace {

// Gives a folder's owner read, write and execute permission until the end of the scope. Archives
// can contain read-only folders, as Go's module cache does, and uploading such an archive a second
// time must be able to write into them.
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
  // Restores the mode through the descriptor, because the folder may have been renamed meanwhile.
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
    // Moving a folder updates its ".." entry, which needs write permission on the folder itself.
    std::optional<ScopedOwnerAccess> moved;
    if (is_folder) moved.emplace(entry);
    check(::rename(entry.path().c_str(), target.c_str()), "write ", target);
  }
}

}  // namespace space::guest
