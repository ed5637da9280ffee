#pragma once

#include "guest_client/file_changes.hpp"
#include "node/storage/snapshot_store.hpp"

namespace space::node {

// The files of a running sandbox or of a snapshot, to be listed and read. The host reads gVisor's
// disks itself, which is many times faster. It must never mount a disk that a VM has written, so
// there it asks the agent, if need be that of a temporary guest. Nothing that comes back is
// trusted.
class GuestFiles {
 public:
  GuestFiles(NodeCore& core, runtime::Runtime& runtime) : core_(core), runtime_(runtime) {}

  // Call one of these first, and `close` afterwards, even if it has failed.
  Task<> open_sandbox(SandboxId id);
  Task<> open_snapshot(SnapshotStore& snapshots, SnapshotId id);
  // Boots a new guest of the image that `other` has, under the host name of `sandbox`. Its files
  // are those that the sandbox had before its first command, unless that began as a copy.
  Task<> open_template_of(const GuestFiles& other, SandboxId sandbox);
  Task<> close();
  const SandboxId& guest() const { return guest_; }

  Task<guest_client::Survey> survey(std::string path);
  // Returns up to `length` bytes, or nullopt if there is no regular file at `path`.
  Task<std::optional<std::string>> read(std::string path, uint64_t offset, size_t length);

 private:
  bool can_host_read(const MachineConfig& config) const;
  fs::path root_on_host() const;

  NodeCore& core_;
  runtime::Runtime& runtime_;
  SandboxId guest_;
  bool is_temporary_ = false;
  bool is_on_host_ = false;
  std::optional<Artifacts> artifacts_;
  Fd mounted_;  // The root of a snapshot's disk, which stays mounted for as long as this is open.
};

}  // namespace space::node
