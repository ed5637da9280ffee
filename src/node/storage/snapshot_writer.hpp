#pragma once

#include "model/snapshot.hpp"
#include "node/storage/baseline.hpp"
#include "node/storage/chunk_index.hpp"
#include "node/storage/snapshot_folder.hpp"

namespace space::node {

// A snapshot that is being written. The engine and `clone_disk` fill it while the machine is
// paused. The slow work is in `commit`, which can run after the machine has resumed. Every method
// blocks.
class SnapshotWriter {
 public:
  SnapshotWriter(fs::path folder, SandboxDir dir, const runtime::Traits& traits,
                 std::string agent_secret);

  const fs::path& folder() const { return folder_; }
  const SandboxDir& sandbox() const { return dir_; }
  const MachineConfig& origin() const { return manifest_.origin; }
  runtime::SnapshotKind kind() const { return kind_; }
  void clone_disk() const;

  struct Options {
    std::optional<OrgId> org;  // Not set for a base snapshot, which all organisations share.
    bool stays_on_node = true;
    Hashes hashes = Hashes::checksums;
  };
  // Hashes what has changed since the sandbox's last snapshot, fsyncs the files, and writes the
  // manifest. The snapshot then becomes the sandbox's baseline.
  SnapshotSize commit(const Options& options);
  // Call this when an upload has added to the snapshot's indexes.
  void refresh_baseline() const;

 private:
  void complete_memory() const;

  fs::path folder_;
  SandboxDir dir_;
  bool saves_diffs_;
  runtime::SnapshotKind kind_ = runtime::SnapshotKind::full;
  Manifest manifest_;
};

}  // namespace space::node
