#include "control/reconcile/snapshot_steps.hpp"

#include "base/fault.hpp"
#include "control/reconcile/freezer.hpp"
#include "control/reconcile/step_failure.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control::steps {

using store::Records;

namespace {

// Takes the snapshot of one operation.
class SnapshotTaker {
 public:
  SnapshotTaker(StepContext& step, SnapshotPurpose purpose)
      : step_(step), purpose_(purpose), freezer_(step) {}

  // Once the snapshot is durable, records it in one commit with `change`. A failure discards the
  // snapshot, and leaves the sandbox as it was, or paused if its machine cannot be thawed.
  Task<> take(StepContext::Change change) {
    co_await freezer_.run_or_undo(save_and_record(change), undo());
    fault_point("snapshot.recorded");
  }

 private:
  Task<> save_and_record(const StepContext::Change& change);

  Task<> undo() {
    if (may_be_recorded_) co_return;
    // Discard before the thaw, because a disk that the capture has filled would stall the guest.
    co_await finally(step_.send(node::Discard{step_.id(), step_.snapshot_id()}), freezer_.thaw());
  }

  StepContext& step_;
  SnapshotPurpose purpose_;
  Freezer freezer_;
  // Set if an outage hid the result of the commit. The snapshot may then be in use, and must stay.
  bool may_be_recorded_ = false;
};

Task<> SnapshotTaker::save_and_record(const StepContext::Change& change) {
  StepContext& step = step_;
  co_await freezer_.freeze();
  const Time frozen_at = step.core.clock.now();
  const node::Captured captured =
      co_await step.ask(node::Capture{step.id(), step.sandbox.engine, step.snapshot_id()});
  Snapshot snapshot = Snapshot::of(step.sandbox, step.snapshot_id(), purpose_, captured.host,
                                   captured.memory_mib, frozen_at);
  snapshot.name = step.operation.arguments.checkpoint;

  if (purpose_ != SnapshotPurpose::suspend) {
    co_await freezer_.thaw();
    co_await step.record([&](Records& records, Sandbox& stored) {
      transitions::set_state(records, step.core.clock, stored, step.plan.to);
    });
  }
  const SnapshotSize size = co_await step.ask(
      node::Secure{step.id(), snapshot.id, snapshot.org_id, purpose_ == SnapshotPurpose::fork});
  fault_point("snapshot.secured");

  if (const auto retention = step.operation.arguments.retention)
    snapshot.expires_at = step.core.clock.now() + *retention;
  try {
    co_await step.record([&](Records& records, Sandbox& stored) {
      records.snapshots.add(snapshot, size);
      change(records, stored);
    });
  } catch (const Error& error) {
    may_be_recorded_ = is_outage(error);
    throw;
  }
}

Task<> take_snapshot(StepContext& step, SnapshotPurpose purpose, StepContext::Change change) {
  SnapshotTaker taker{step, purpose};
  co_await taker.take(std::move(change));
}

// Whether an earlier attempt has already recorded this operation's snapshot.
Task<bool> has_snapshot(StepContext& step) {
  if (!step.is_retry()) co_return false;
  co_return co_await step.core.store.read(
      [&](Records& records) { return records.snapshots.find(step.snapshot_id()).has_value(); });
}

SnapshotPurpose checkpoint_purpose(const Arguments& arguments) {
  if (arguments.is_keepsake) return SnapshotPurpose::keepsake;
  return arguments.automatic ? SnapshotPurpose::periodic : SnapshotPurpose::checkpoint;
}

void require_room_for_standalone(Records& records, const OrgId& org) {
  constexpr size_t kMaxStandaloneSnapshots = 1000;
  if (records.snapshots.list_standalone(org).size() >= kMaxStandaloneSnapshots)
    throw Error(Code::conflict, "the organisation has ", kMaxStandaloneSnapshots,
                " snapshots, which is the limit: delete one first");
}

void require_room_for_checkpoint(Records& records, const StepContext& step) {
  const std::optional<std::string>& name = step.operation.arguments.checkpoint;
  const std::vector<Snapshot> kept =
      transitions::listed_snapshots(records, step.core.clock, step.sandbox);
  if (name && std::ranges::count(kept, name, &Snapshot::name) > 0)
    throw Error(Code::conflict, "the sandbox has a checkpoint named ", quote(*name), " already");
  if (std::cmp_greater_equal(
          std::ranges::count(kept, SnapshotPurpose::checkpoint, &Snapshot::purpose),
          kMaxCheckpoints))
    throw Error(Code::conflict, "the sandbox has ", kMaxCheckpoints,
                " checkpoints, which is the limit: delete one first");
}

// Periodic checkpoints need no check, because each new one replaces the oldest.
Task<> require_room_for(StepContext& step, SnapshotPurpose purpose) {
  if (purpose == SnapshotPurpose::periodic) co_return;
  co_await step.core.store.read([&](Records& records) {
    if (purpose == SnapshotPurpose::keepsake) {
      require_room_for_standalone(records, step.sandbox.org_id);
    } else {
      require_room_for_checkpoint(records, step);
    }
  });
}

// Expires the sandbox's oldest periodic checkpoints, beyond the number that it keeps.
void prune_periodic(Records& records, const Clock& clock, const Sandbox& sandbox) {
  int64_t room = sandbox.periodic.value_or(PeriodicCheckpoints{}).keep;
  for (const Snapshot& snapshot : transitions::listed_snapshots(records, clock, sandbox)) {
    if (snapshot.purpose == SnapshotPurpose::periodic && --room < 0)
      transitions::expire(records, snapshot);
  }
}

// Admits a fork's children, and stores their ids as the operation's outcome so that a retry finds
// them.
void add_children(Records& records, StepContext& step, const Sandbox& parent) {
  Operation& operation = step.operation;
  Sandbox child{.org_id = parent.org_id,
                .spec = parent.spec,
                .engine = parent.engine,
                .sealed_env = parent.sealed_env,
                .forked_from = parent.id};
  child.spec.snapshot_id = step.snapshot_id();
  child.node_id = parent.node_id;  // A fork's snapshot exists only on the parent's node.
  if (auto& lease = child.spec.lease)
    lease->term = operation.arguments.lease_term.value_or(lease->term);
  step.core.egress.admit(records, child.org_id, child.spec.network_policy);
  child.spec.resources = store::referenced(records.snapshots.find(step.snapshot_id())).resources;
  step.core.quotas.require_room(records, child.org_id,
                                ResourceUsage::of(child) * operation.arguments.count);
  Outcome& outcome = operation.outcome.emplace();
  for (int64_t i = 0; i < operation.arguments.count; ++i) {
    child.id = SandboxId::generate();
    child.spec.name = name_for_fork(parent.spec.name, child.id);
    transitions::admit(records, step.core.clock, child);
    outcome.children.push_back({child.id});
  }
  records.operations.save(operation);
}

// Waits until a fork's child has booted, failed or been deleted.
Task<Child> until_started(Core& core, SandboxId child) {
  ChangeNotifier::Watch watch{core.changes, child};
  for (;;) {
    const auto found =
        co_await core.store.read([&](Records& records) { return records.sandboxes.find(child); });
    if (!found) co_return Child{child, SandboxState::deleted};
    if (found->state != SandboxState::creating && found->state != SandboxState::starting)
      co_return Child{child, found->state, found->failure};
    co_await watch.next();
  }
}

// Checks that a node can restore the rollback's snapshot, and only then commits the sandbox to it.
// Until that commit, the sandbox's present state is untouched.
Task<> commit_to_rollback(StepContext& step) {
  constexpr auto kPart = StepContext::SnapshotPart::memory_and_disk;
  Operation& operation = step.operation;
  Fleet& fleet = step.core.fleet;
  const Snapshot snapshot = co_await step.core.store.read([&](Records& records) {
    return transitions::find_snapshot(records, step.core.clock, step.sandbox,
                                      operation.arguments.checkpoint.value());
  });
  if (!step.is_node_lost) co_await step.place_for(snapshot.id, kPart);
  Location node = step.sandbox.node_id;
  // A lost node may come back with the sandbox's disk, so the move to another node is recorded only
  // in the commit below.
  if (step.is_node_lost)
    node = (co_await fleet.place(step.placement_for(snapshot, kPart))).location();
  co_await fleet.ask(node, node::CheckSnapshot{snapshot.id});
  // After this commit the sandbox counts as suspended on the snapshot, which keeps the snapshot
  // even if it expires before the next attempt.
  operation.outcome = {.snapshot_id = snapshot.id};
  operation.origin = SandboxState::suspended;
  co_await step.record_within_quota([&](Records& records, Sandbox& stored) {
    stored.snapshot_id =
        transitions::find_snapshot(records, step.core.clock, stored, snapshot.id.str()).id;
    resume_history(records, step.core.sealer, snapshot, stored);
    stored.last_rollback = {snapshot.id, step.core.clock.now()};
    stored.cpu_quota.reset();
    stored.held_memory_mib = snapshot.size(stored.spec).memory_mib;
    stored.clocks.suspension = step.core.clock.now();
    stored.node_id = node;
    records.operations.save(operation);
  });
  step.sandbox.node_id = node;
  step.is_node_lost = false;
}

Task<> restart_after_rollback(StepContext& step) {
  co_await step.restore(step.outcome.snapshot_id.value());
}

}  // namespace

Task<> suspend(StepContext& step) {
  step.outcome.snapshot_id = step.snapshot_id();
  if (!co_await on_failure_leave(step.plan.from, has_snapshot(step)))
    co_await take_snapshot(step, SnapshotPurpose::suspend, [&](Records&, Sandbox& stored) {
      stored.snapshot_id = step.snapshot_id();
    });
  co_await step.remove_machine(StepContext::Removal::temporary);
  co_await step.finish();
}

Task<> checkpoint(StepContext& step) {
  const SandboxState before = step.plan.from;
  step.outcome.snapshot_id = step.snapshot_id();
  if (co_await on_failure_leave(before, has_snapshot(step))) {
    co_await on_failure_leave(before, step.finish());
    co_return;
  }
  const SnapshotPurpose purpose = checkpoint_purpose(step.operation.arguments);
  co_await on_failure_leave(before, require_room_for(step, purpose));
  co_await take_snapshot(step, purpose, [&](Records& records, Sandbox& stored) {
    prune_periodic(records, step.core.clock, stored);
  });
  co_await step.finish();
}

Task<> fork(StepContext& step) {
  if (!step.operation.outcome)
    co_await take_snapshot(step, SnapshotPurpose::fork, [&](Records& records, Sandbox& parent) {
      add_children(records, step, parent);
    });
  const std::vector<Child>& children = step.operation.outcome.value().children;
  for (const Child& child : children) step.core.changes.publish_work(child.sandbox_id);
  for (const Child& child : children)
    step.outcome.children.push_back(co_await until_started(step.core, child.sandbox_id));
  co_await step.finish();
}

Task<> rollback(StepContext& step) {
  if (!step.operation.outcome) co_await on_failure_leave(step.plan.from, commit_to_rollback(step));
  step.outcome = step.operation.outcome.value();
  co_await step.remove_machine(StepContext::Removal::temporary);
  if (step.operation.arguments.auto_restart) {
    co_await on_failure_leave(SandboxState::suspended, restart_after_rollback(step));
    step.plan.to = SandboxState::running;
  }
  co_await step.finish();
}

}  // namespace space::control::steps
