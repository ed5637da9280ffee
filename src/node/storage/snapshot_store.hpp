#pragma once

#include "node/storage/snapshot_transfer.hpp"

namespace space::node {

// The snapshots that this node can restore. With a blob store, the node's copies are only a cache,
// and a missing or damaged one is downloaded again.
class SnapshotStore {
 public:
  // `remote` is null if there is no blob store.
  SnapshotStore(NodeCore& core, RemoteStore* remote);

  // Saves a frozen sandbox as an unfinished snapshot. The sandbox may be thawed once this returns.
  Task<SnapshotWriter> capture(runtime::Runtime& runtime, SandboxId sandbox, SnapshotId id);
  enum class Copies : uint8_t { node_only, node_and_remote };
  // Makes a captured snapshot durable.
  Task<SnapshotSize> commit(SnapshotId id, SnapshotWriter writer, OrgId org, Copies copies);
  // Deletes the snapshot's folder from this node.
  Task<> discard(SnapshotId id);
  // Makes sure that the blob store has a snapshot of this node. Returns false if it does not.
  Task<bool> back_up(ObjectStore::Lease snapshot);

  // Throws if the snapshot is damaged or incompatible with this host, as far as that can be known
  // without restoring it.
  Task<> check(runtime::Runtime& runtime, SnapshotId id);
  Task<MachineConfig> restore(runtime::Runtime& runtime, SnapshotId id, BootRequest request);
  // Replaces the sandbox with a stopped one that has a clone of the snapshot's disk.
  Task<> unpack(SnapshotId id, SandboxId sandbox);

 private:
  using Work = std::function<Task<>(SnapshotFolder)>;

  ObjectStore::Lease lease(const SnapshotId& id) {
    return core_.objects.lease({ObjectKind::snapshots, id.str()});
  }
  // Runs `work` on the snapshot's folder. If the folder is damaged and there is a blob store,
  // downloads it and retries once.
  Task<> with(SnapshotId id, Work work);
  Task<> download(const SnapshotId& id, fs::path folder, SnapshotTransfer::Reuse reuse);
  Task<> check_files(runtime::Runtime& runtime, SnapshotFolder snapshot);

  NodeCore& core_;
  std::optional<SnapshotTransfer> transfer_;
  // Limits the threads that read and write snapshots, so that a slow disk cannot starve other work.
  Semaphore disk_work_{4};
};

}  // namespace space::node
