#include "guest_client/file_changes.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "protocol/survey.hpp"

namespace space::guest_client {
namespace {

using protocol::FileEntry;

constexpr size_t kMaxFiles = 400'000;

void put_in_order(Survey& entries) {
  for (FileEntry& entry : entries) entry.changed_us = std::max<int64_t>(entry.changed_us, 0);
  std::ranges::sort(entries, {}, &FileEntry::path);
}

bool differs(const FileEntry& old, Time then, const FileEntry& entry) {
  if (std::tie(old.mode, old.uid, old.gid, old.link_target) !=
      std::tie(entry.mode, entry.uid, entry.gid, entry.link_target)) {
    return true;
  }
  if (S_ISDIR(entry.mode)) return false;
  // gVisor keeps its own timestamps for open files, which differ slightly from those on the disk.
  // So a small difference is ignored, unless the file's timestamp is later than the first survey.
  const Duration slack = Time{Duration{entry.changed_us}} > then ? 0ms : 100ms;
  const Duration apart{std::max(old.changed_us, entry.changed_us) -
                       std::min(old.changed_us, entry.changed_us)};
  return old.size != entry.size || apart > slack;
}

}  // namespace

Task<Survey> survey_files(GuestCall& guest, std::string path) {
  co_await guest.send(protocol::Survey{std::move(path)});
  Survey entries;
  co_await guest.collect<protocol::Ok>(entries, kMaxFiles);
  co_await offload([&] { put_in_order(entries); });
  co_return entries;
}

Survey survey_mounted_files(const fs::path& root, const std::string& path) {
  constexpr size_t kMaxPathBytes = size_t{48} << 20;
  // The guest may swap a folder for a symlink during the walk, which must not lead out of its root.
  check(::chdir(root.c_str()), "enter a guest's files");
  check(::chroot("."), "confine a thread to a guest's files");
  Survey entries;
  size_t bytes = 0;
  for (protocol::TreeWalker walker{path}; !walker.is_done();) {
    const size_t known = entries.size();
    walker.next_batch(entries);
    for (const FileEntry& entry : std::span{entries}.subspan(known))
      bytes += entry.path.size() + entry.link_target.value_or("").size();
    if (entries.size() > kMaxFiles || bytes > kMaxPathBytes)
      throw Error(Code::too_large, quote(path), " has more than ", kMaxFiles,
                  " files, or their names are too long: compare less of it");
  }
  put_in_order(entries);
  return entries;
}

std::vector<FileChange> compare(const Survey& before, Time then, const Survey& after) {
  std::vector<FileChange> changes;
  auto old = before.begin();
  for (const FileEntry& entry : after) {
    for (; old != before.end() && old->path < entry.path; ++old)
      changes.push_back({Difference::removed, *old});
    if (old == before.end() || old->path != entry.path) {
      changes.push_back({Difference::created, entry});
    } else if (differs(*old++, then, entry)) {
      changes.push_back({Difference::modified, entry});
    }
  }
  for (; old != before.end(); ++old) changes.push_back({Difference::removed, *old});
  return changes;
}

}  // namespace space::guest_client
