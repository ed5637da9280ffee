#include "node/changes/versions.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace space::node {
namespace {

constexpr Duration kContentComparisonTime = 30s;

Task<bool> is_only_touched(FolderVersions& versions, const protocol::FileEntry& entry,
                           Time deadline) {
  constexpr size_t kPieceBytes = 4 * kMiB;
  const protocol::FileEntry* old = versions.before.find(entry.path);
  if (old == nullptr ||
      std::tie(old->mode, old->uid, old->gid, old->size, old->link_target) !=
          std::tie(entry.mode, entry.uid, entry.gid, entry.size, entry.link_target))
    co_return false;
  for (uint64_t offset = 0; S_ISREG(entry.mode) && offset < entry.size; offset += kPieceBytes) {
    if (now() > deadline) co_return false;
    const auto was = co_await versions.before.files.read(entry.path, offset, kPieceBytes);
    const auto is = co_await versions.after.files.read(entry.path, offset, kPieceBytes);
    if (!is || is != was) co_return false;
  }
  co_return true;
}

}  // namespace

const protocol::FileEntry* FolderVersion::find(const std::string& path) const {
  const auto found = std::ranges::lower_bound(survey, path, {}, &protocol::FileEntry::path);
  return found != survey.end() && found->path == path ? &*found : nullptr;
}

Task<std::vector<guest_client::FileChange>> without_touched(
    FolderVersions& versions, std::vector<guest_client::FileChange> changes) {
  const Time deadline = now() + kContentComparisonTime;
  std::vector<guest_client::FileChange> kept;
  for (guest_client::FileChange& change : changes) {
    if (change.difference == guest_client::Difference::modified) {
      if (co_await is_only_touched(versions, change.entry, deadline)) continue;
    }
    kept.push_back(std::move(change));
  }
  co_return kept;
}

}  // namespace space::node
