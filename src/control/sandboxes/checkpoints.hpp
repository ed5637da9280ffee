#pragma once

#include "control/sandboxes/sandboxes.hpp"

namespace space::control {

// Lists, deletes and compares the snapshots of a sandbox, for its owner.
class Checkpoints {
 public:
  Checkpoints(store::Store& store, Sandboxes& sandboxes, Bus& bus, Fleet& fleet)
      : store_(store), sandboxes_(sandboxes), bus_(bus), fleet_(fleet) {}

  Task<std::vector<Snapshot>> list(OrgId org, SandboxId sandbox, store::Position after,
                                   size_t limit);
  Task<Snapshot> get(OrgId org, SandboxId sandbox, SnapshotId id);
  Task<> remove(OrgId org, SandboxId sandbox, SnapshotId id);
  // Returns the organisation's snapshots that outlive their sandboxes, newest first.
  Task<std::vector<Snapshot>> standalone_snapshots(OrgId org);
  Task<> remove_standalone_snapshot(Snapshot snapshot);

  // Returns how the files under `path` have changed since the snapshot, or without one, how they
  // differ from the template. A suspended sandbox is not woken: its snapshot is compared instead.
  Task<node::Comparison> changes_since(OrgId org, SandboxId sandbox, std::optional<SnapshotId> id,
                                       std::string path);
  // Like `changes_since`, but returns a patch for `git apply`.
  Task<std::string> patch_since(OrgId org, SandboxId sandbox, std::optional<SnapshotId> id,
                                std::string folder);

 private:
  template <class Request>
  Task<typename Request::Reply> compare(OrgId org, SandboxId sandbox, std::optional<SnapshotId> id,
                                        std::string path);

  store::Store& store_;
  Sandboxes& sandboxes_;
  Bus& bus_;
  Fleet& fleet_;
};

}  // namespace space::control
