#pragma once

#include "control/sandboxes/sandboxes.hpp"

namespace space::control {

// The snapshots of a sandbox, as its owner sees them.
class Checkpoints {
 public:
  Checkpoints(store::Store& store, Sandboxes& sandboxes, Bus& bus, Fleet& fleet)
      : store_(store), sandboxes_(sandboxes), bus_(bus), fleet_(fleet) {}

  Task<std::vector<Snapshot>> list(OrgId org, SandboxId sandbox, store::Position after,
                                   size_t limit);
  Task<Snapshot> get(OrgId org, SandboxId sandbox, SnapshotId id);
  Task<> remove(OrgId org, SandboxId sandbox, SnapshotId id);
  // Those that outlive their sandboxes, newest first.
  Task<std::vector<Snapshot>> standalone_snapshots(OrgId org);
  Task<> remove_standalone_snapshot(Snapshot snapshot);

  // How the files beneath `path` differ now. A suspended sandbox is not woken for it.
  Task<node::Comparison> changes_since(OrgId org, SandboxId sandbox, SnapshotId id,
                                       std::string path);

 private:
  store::Store& store_;
  Sandboxes& sandboxes_;
  Bus& bus_;
  Fleet& fleet_;
};

}  // namespace space::control
