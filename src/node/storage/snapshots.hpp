#pragma once

#include "guest_client/file_changes.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/archive.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// The snapshots that this node can restore, each in a folder. With a blob store (`archive`), the
// folders are only a cache, and a missing or damaged one is downloaded again. If the blob store is
// encrypted, garbage collection deletes the unencrypted folders of uploaded snapshots.
class Snapshots {
 public:
  Snapshots(NodeCore& core, fs::path folder, Archive* archive);

  // Saves a frozen sandbox as an unfinished snapshot. The sandbox may be thawed once this returns.
  Task<Draft> capture(runtime::Runtime& runtime, SandboxId sandbox, SnapshotId id);
  // Makes a captured snapshot durable, and returns the bytes that it added to the node's disk. It
  // is also uploaded to the blob store, unless `use` is `shared`.
  Task<int64_t> secure(SnapshotId id, Draft draft, Draft::Use use);
  // Deletes the snapshot's folder from this node.
  Task<> discard(SnapshotId id);

  // Throws if the snapshot is damaged or incompatible with this host, as far as that can be known
  // without restoring it.
  Task<> check(runtime::Runtime& runtime, SnapshotId id);
  Task<MachineConfig> restore(runtime::Runtime& runtime, SnapshotId id, BootRequest request);
  // Replaces the sandbox with a stopped one that has a copy of the snapshot's disk.
  Task<> unpack(SnapshotId id, SandboxId sandbox);
  // Lists the snapshot's files under `path`. A temporary guest reads them, because the host must
  // never mount a disk that a VM has written.
  Task<guest_client::Survey> survey(runtime::Runtime& runtime, SnapshotId id, std::string path);

  // The two `collect` methods delete the snapshots that `wanted` does not return. `wanted` is
  // called after the snapshots have been listed, so that one which is added meanwhile is not
  // deleted.
  using Wanted = std::function<Task<std::set<SnapshotId>>()>;
  Task<> collect_on_node(Wanted wanted);
  // Returns false if an upload was in progress, so that the collection should be retried soon.
  Task<bool> collect_in_archive(Wanted wanted);

 private:
  using Work = std::function<Task<>(SnapshotFolder)>;

  // Runs `work` on the snapshot's folder. If the folder is damaged and there is a blob store,
  // downloads it and retries once.
  Task<> with(SnapshotId id, Work work);
  Task<> attempt(const SnapshotId& id, const Work& work, bool fetch);
  // Uploads a snapshot that dates from before the blob store, or its key, was configured. A failure
  // is only logged.
  Task<> backfill(SnapshotId id);
  Task<> heavy(std::function<void()> work);
  Task<> survey_disk(runtime::Runtime& runtime, SnapshotId id, SandboxId guest, std::string path,
                     guest_client::Survey& found);
  fs::path folder_of(const SnapshotId& id) const { return folder_ / id.str(); }

  NodeCore& core_;
  fs::path folder_;
  Archive* archive_;  // Null if there is no blob store.
  // Protects a snapshot's folder from garbage collection. The hold's semaphore is the lock for
  // changing the folder.
  InUse<SnapshotId> in_use_;
  // The snapshots that were found at start-up, and are not yet known to be in the blob store.
  std::set<SnapshotId> to_backfill_;
  // Limits the threads that snapshots occupy, so that a slow disk or blob store cannot starve other
  // work.
  Semaphore heavy_{3};
  Semaphore surveys_{2};
};

}  // namespace space::node
