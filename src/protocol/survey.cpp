#include "protocol/survey.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"

namespace space::protocol {
namespace {

int64_t microseconds_of(const timespec& time) {
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

}  // namespace

FileEntry entry_for(const fs::path& path, bool follow_link) {
  struct stat info{};
  check(::fstatat(AT_FDCWD, path.c_str(), &info, follow_link ? 0 : AT_SYMLINK_NOFOLLOW), "inspect ",
        path);
  FileEntry entry{path,
                  info.st_mode,
                  static_cast<uint64_t>(info.st_size),
                  microseconds_of(info.st_mtim),
                  info.st_uid,
                  info.st_gid,
                  info.st_nlink};
  entry.changed_us = microseconds_of(info.st_ctim);
  entry.accessed_us = microseconds_of(info.st_atim);
  if (std::error_code ignored; S_ISLNK(info.st_mode))
    entry.link_target = fs::read_symlink(path, ignored);
  return entry;
}

void TreeWalker::next_batch(std::vector<FileEntry>& entries) {
  constexpr size_t kBatch = 1000;
  std::error_code gone;
  if (const auto root = std::exchange(root_, std::nullopt)) {
    if (*root != "/" && fs::exists(fs::symlink_status(*root, gone)))
      entries.push_back(entry_for(*root));
    folders_.push_back(*root);
  }
  for (const size_t end = entries.size() + kBatch; !is_done() && entries.size() < end;) {
    if (item_ == fs::directory_iterator{}) {
      item_ = fs::directory_iterator{folders_.back(), gone};
      folders_.pop_back();
      continue;
    }
    const fs::path path = item_->path();
    item_.increment(gone);
    if (std::ranges::count(kSkippedBySurvey, path.native()) > 0) continue;
    try {
      if (S_ISDIR(entries.emplace_back(entry_for(path)).mode)) folders_.push_back(path);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file was just removed.
    }
  }
}

}  // namespace space::protocol
