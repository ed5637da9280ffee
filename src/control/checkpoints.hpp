#pragma once

#include "control/sandboxes.hpp"

namespace space::control {

// The snapshots of a sandbox, as its owner sees them.
class Checkpoints {
 public:
  Checkpoints(store::Store& store, Sandboxes& sandboxes, Reconciler& reconciler, Machinery node)
      : store_(store), sandboxes_(sandboxes), reconciler_(reconciler), node_(node) {}

  Task<std::vector<Snapshot>> list(OrgId org, SandboxId sandbox, store::Position after,
                                   size_t limit);
  Task<Snapshot> get(OrgId org, SandboxId sandbox, SnapshotId id);
  Task<> remove(OrgId org, SandboxId sandbox, SnapshotId id);
  // Those that outlive their sandboxes, newest first.
  Task<std::vector<Snapshot>> keepsakes(OrgId org);
  Task<> remove_keepsake(Snapshot keepsake);

  // How the files beneath `path` differ now. A suspended sandbox is not woken for it.
  Task<std::vector<worker::FileChange>> changes_since(OrgId org, SandboxId sandbox, SnapshotId id,
                                                      std::string path);

 private:
  store::Store& store_;
  Sandboxes& sandboxes_;
  Reconciler& reconciler_;
  Machinery node_;
  Semaphore comparisons_{2};  // Each may hold the names of 400,000 files twice.
};

}  // namespace space::control
