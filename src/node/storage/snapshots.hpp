#pragma once

#include "guest_client/file_changes.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/archive.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// The snapshots that this node can restore. Each is a folder, and with an archive that folder is
// only a cache: one that is missing or damaged is fetched again, and if the archive encrypts, none
// is left lying in the clear.
class Snapshots {
 public:
  Snapshots(NodeCore& core, fs::path folder, Archive* archive);

  // The sandbox must be frozen, and may be thawed as soon as this returns.
  Task<Draft> capture(runtime::Runtime& runtime, SandboxId sandbox, SnapshotId id);
  // Makes it durable, and returns its size. One for shared use never leaves the node.
  Task<int64_t> secure(SnapshotId id, Draft draft, Draft::Use use);
  // Frees the node's disk of one that has failed.
  Task<> discard(SnapshotId id);

  // Throws whatever would keep it from being restored, as far as that can be known.
  Task<> check(runtime::Runtime& runtime, SnapshotId id);
  Task<MachineConfig> restore(runtime::Runtime& runtime, SnapshotId id, BootRequest request);
  // Leaves the sandbox as if it had been stopped at that instant.
  Task<> unpack(SnapshotId id, SandboxId sandbox);
  // Its files beneath `path`, as a throw-away guest sees them: the host never mounts a VM's disk.
  Task<guest_client::Survey> survey(runtime::Runtime& runtime, SnapshotId id, std::string path);

  // Each removes those that `wanted`, asked after they have been listed, does not name.
  using Wanted = std::function<Task<std::set<SnapshotId>>()>;
  Task<> collect_on_node(Wanted wanted);
  // False if it should be tried again soon.
  Task<bool> collect_in_archive(Wanted wanted);

 private:
  using Work = std::function<Task<>(SnapshotFolder)>;

  Task<> with(SnapshotId id, Work work);
  Task<> attempt(const SnapshotId& id, const Work& work, bool fetch);
  // Uploads a snapshot that is older than the blob store or its key. A failure is only logged.
  Task<> backfill(SnapshotId id);
  Task<> heavy(std::function<void()> work);
  Task<> survey_disk(runtime::Runtime& runtime, SnapshotId id, SandboxId guest, std::string path,
                     guest_client::Survey& found);
  fs::path folder_of(const SnapshotId& id) const { return folder_ / id.str(); }

  NodeCore& core_;
  fs::path folder_;
  Archive* archive_;  // Null if there is no blob store.
  // A folder stays while it is in here. The semaphore is for changing it.
  InUse<SnapshotId> in_use_;
  std::set<SnapshotId> to_backfill_;  // Found at start-up, and not yet known to be in the archive.
  Semaphore heavy_{3};  // Leaves threads for other work, however slow the disk or the archive.
  Semaphore surveys_{2};
};

}  // namespace space::node
