#pragma once

#include "runtime/runtime.hpp"

namespace space::worker {

// A machine at one instant, as a folder: its devices, its memory and its disk. It never changes
// once it is sealed, and must outlive every machine that is restored from it.
class Snapshot {
 public:
  explicit Snapshot(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& folder() const { return folder_; }
  runtime::SnapshotFiles files() const { return {folder_ / "state", folder_ / "memory"}; }
  fs::path disk() const { return folder_ / "disk.ext4"; }
  // Only the pages that changed since the snapshot before, if this one was made that way.
  fs::path changes() const { return folder_ / "memory.diff"; }

  // These three block.
  void apply_changes_to(const Snapshot& previous) const;
  // Syncs the files, then writes the manifest without which the folder is no snapshot.
  void seal(const std::string& agent_secret) const;
  std::string agent_secret() const;

 private:
  fs::path folder_;
};

}  // namespace space::worker
