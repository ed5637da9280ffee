#include "control/reconcile/recovery.hpp"

#include <optional>
#include <vector>

#include "control/sandboxes/transitions.hpp"
#include "store/store.hpp"

namespace space::control {

using store::Records;

namespace {

std::optional<Snapshot> snapshot_to_recover(Records& records, const Clock& clock,
                                            const Sandbox& sandbox, bool is_waking) {
  // A sandbox with volumes cannot be recovered, because its volumes are on the lost node too.
  if (sandbox.spec.volume_mounts) return std::nullopt;
  // A sandbox that was being woken or rolled back continues from that same snapshot.
  if (is_waking && sandbox.snapshot_id) return records.snapshots.find(*sandbox.snapshot_id);
  // After a rollback, only its target and later snapshots count. The user has given up the others.
  const std::optional<Rollback>& rollback = sandbox.last_rollback;
  for (const Snapshot& snapshot :
       transitions::listed_snapshots(records, clock, sandbox)) {  // Newest first.
    if (!rollback || snapshot.created_at > rollback->at || snapshot.id == rollback->snapshot_id)
      return snapshot;
  }
  return std::nullopt;
}

// Returns whether the sandbox would not be running once its current operation had ended.
bool is_meant_to_sleep(const Sandbox& sandbox, const std::vector<Operation>& open) {
  using enum SandboxState;
  if (sandbox.state == checkpointing) return !open.empty() && open[0].origin == paused;
  if (sandbox.state == restoring)
    return !open.empty() && open[0].kind == OperationKind::rollback_sandbox &&
           !open[0].arguments.auto_restart;
  return sandbox.state == paused || sandbox.state == pausing || sandbox.state == suspending ||
         sandbox.state == stopping;
}

}  // namespace

bool needs_recovery(const Sandbox& sandbox) {
  using enum SandboxState;
  return sandbox.node_id && sandbox.state != stopped && sandbox.state != failed &&
         sandbox.state != deleting;
}

void recover(Records& records, const Clock& clock, Sandbox sandbox) {
  using enum SandboxState;
  const Node node = store::referenced(records.nodes.find(sandbox.node_id.value()));
  std::vector<Operation> open = records.operations.open_for(sandbox.id);
  ++sandbox.generation;
  if (!open.empty() && open[0].kind == OperationKind::create_sandbox) {
    // The sandbox has never been used, so its create simply starts again on another node.
    sandbox.node_id.reset();
    return records.sandboxes.save(sandbox);
  }

  const Failure why{
      Code::unavailable, cat("its node ", node.name, " was lost"), {{"reason", "node_lost"}}};
  const bool was_asleep = is_meant_to_sleep(sandbox, open);
  if (!open.empty() && open[0].attempts > 0)
    transitions::abandon(records, clock, open[0], OperationState::failed, why);
  const std::optional<Snapshot> snapshot =
      sandbox.state == starting ? std::nullopt
                                : snapshot_to_recover(records, clock, sandbox,
                                                      !open.empty() && open[0].origin == suspended);
  sandbox.cpu_quota.reset();
  if (!snapshot)
    return transitions::set_state(
        records, clock, sandbox, failed,
        why.message +
            ", and it has no snapshot to go on from. If the node comes back, "
            "it can be started on its disk");

  sandbox.snapshot_id = snapshot->id;
  sandbox.held_memory_mib = snapshot->size(sandbox.spec).memory_mib;
  sandbox.recovery = {snapshot->id, snapshot->created_at, node.id, clock.now()};
  sandbox.clocks.suspension = clock.now();
  transitions::set_state(records, clock, sandbox, suspended);
  if (!was_asleep)
    transitions::enqueue(records, clock, sandbox, OperationKind::wake_sandbox, {.automatic = true});
}

}  // namespace space::control
