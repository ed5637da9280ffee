#include "node/storage/gc/remote_entries.hpp"

#include "base/fault.hpp"
#include "node/storage/uploads.hpp"
#include "node/storage/volume_files.hpp"

namespace space::node {
namespace {

std::set<std::string> wanted_subjects(const WantedObjects& wanted) {
  std::set<std::string> names;
  for (const SnapshotId& id : wanted.snapshots) names.insert(cat("snapshots/", id));
  for (const auto& [digest, org] : wanted.images) names.insert("images/" + digest);
  for (const RecordingPart& part : wanted.recordings) names.insert(cat("recordings/", part.id));
  for (const Volume& volume : wanted.volumes) {
    // The current generation may have been uploaded, and not yet recorded as stored.
    for (const int64_t generation : {volume.stored_generation, volume.generation})
      names.insert(VolumeFiles::entry_of(volume, generation));
  }
  return names;
}

// Every build that ends with an image adds an entry for it, and one is enough.
void remove_duplicates(RemoteStore& remote, const std::vector<std::string>& entries) {
  const auto kept = std::ranges::find_if(entries, [&](const std::string& entry) {
    return remote.is_complete(entry) && remote.state_of(entry) == RemoteStore::State::whole;
  });
  if (kept == entries.end()) return;
  for (const std::string& entry : entries) {
    if (entry != *kept && remote.is_complete(entry)) remote.remove(entry);
  }
}

}  // namespace

void remove_unwanted_entries(RemoteStore& remote, const std::set<std::string>& entries,
                             const WantedObjects& wanted) {
  const std::set<std::string> subjects = wanted_subjects(wanted);
  std::map<std::string, std::vector<std::string>> copies;
  for (const std::string& entry : entries) {
    const auto owns_it = [&](const BuildId& build) { return entry.ends_with(build.str()); };
    if (std::ranges::any_of(wanted.builds, owns_it)) continue;
    if (entry.starts_with("uploads/") && !Uploads::has_expired(entry)) continue;
    if (subjects.contains(subject_of(entry))) {
      copies[subject_of(entry)].push_back(entry);
      continue;
    }
    remote.remove(entry);
    fault_point("sweep.entry_removed");
  }
  for (const auto& [subject, names] : copies) {
    if (names.size() > 1) remove_duplicates(remote, names);
  }
}

}  // namespace space::node
