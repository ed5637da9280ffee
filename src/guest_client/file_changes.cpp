#include "guest_client/file_changes.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace space::guest_client {
namespace {

using protocol::FileEntry;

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
  constexpr size_t kMaxFiles = 400'000;
  co_await guest.send(protocol::Survey{std::move(path)});
  Survey entries;
  co_await guest.collect<protocol::Ok>(entries, kMaxFiles);
  for (FileEntry& entry : entries) entry.changed_us = std::max<int64_t>(entry.changed_us, 0);
  co_await offload([&] { std::ranges::sort(entries, {}, &FileEntry::path); });
  co_return entries;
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
